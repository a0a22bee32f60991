//! The kinds of background work. Each is safe to run twice.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::issues::model::Event;
use crate::store::jobs::{self, NewJob};
use crate::store::trackers::Tracker;
use crate::store::{self, new_public_id};

/// Stored in the queue, so an upgrade must still read the older forms.
#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Task {
    /// The next step of a tracker's import or poll. It never ends.
    Sync,
    Event(Box<Event>),
    /// Fetches one issue with its comments.
    Refresh {
        number: i64,
    },
    /// Brings our comment on an issue up to date.
    Answer {
        number: i64,
    },
    FileIssue {
        group: i64,
    },
    Notify(Notice),
}

#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub news: News,
    pub group: i64,
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum News {
    #[strum(serialize = "cluster.new")]
    New,
    #[strum(serialize = "cluster.regressed")]
    Regressed,
}

impl Task {
    /// Tasks with one key are one job.
    pub fn key(&self, tracker: i64) -> String {
        let kind: &str = self.into();
        match self {
            Self::Sync => format!("{kind}:{tracker}"),
            Self::Refresh { number: subject }
            | Self::Answer { number: subject }
            | Self::FileIssue { group: subject } => format!("{kind}:{tracker}:{subject}"),
            Self::Event(_) | Self::Notify(_) => new_public_id(),
        }
    }

    fn summary(&self, repository: &str) -> String {
        match self {
            Self::Sync => format!("Read {repository}"),
            Self::Event(event) => format!("Take in a change to {repository}#{}", event.number()),
            Self::Refresh { number } => format!("Read {repository}#{number}"),
            Self::Answer { number } => format!("Answer {repository}#{number}"),
            Self::FileIssue { .. } => format!("File an issue in {repository}"),
            Self::Notify(notice) => format!("Send the webhook for {}", <&str>::from(notice.news)),
        }
    }

    /// Queues work for a tracker, in the transaction that causes it.
    pub async fn queue(&self, db: &mut PgConnection, tracker: &Tracker) -> sqlx::Result<()> {
        if !tracker.is_connected {
            return Ok(());
        }
        jobs::queue(db, &self.job(tracker.project_id, Some(tracker))).await
    }

    pub(super) fn job(&self, project_id: i64, tracker: Option<&Tracker>) -> NewJob {
        NewJob {
            project_id,
            tracker_id: tracker.map(|tracker| tracker.id),
            kind: self.into(),
            key: self.key(tracker.map_or(0, |tracker| tracker.id)),
            summary: self.summary(tracker.map_or("", Tracker::name)),
            task: store::to_json(self),
        }
    }
}
