//! The kinds of background work. Each is safe to run twice.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::crash::ProjectRules;
use crate::model::alert::AlertEvent;
use crate::model::{GroupId, JobKind, ProjectId, Tracker, TrackerId, new_public_id};
use crate::remote::trackers::issue::Event;
use crate::store::alerts::backlog;
use crate::store::jobs::{self, NewJob};
use crate::store::source::queue;
use crate::store::{self, Db};

/// Stored in the queue, so an upgrade must still read the older forms.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// The next step of a tracker's import or poll. It never ends.
    Sync,
    Event(Box<Event>),
    /// Fetches one issue with its comments.
    Refresh {
        number: i64,
    },
    /// The next of the files that a tracker's issues carry.
    ReadFiles,
    /// Brings our comments on an issue up to date.
    Answer {
        number: i64,
    },
    FileIssue {
        group: GroupId,
    },
    Notify(Notice),
    /// The next clusters with occurrences that no alert rule has seen. The store queues it.
    CheckAlerts,
    /// The next groups after a change of a project's rules or name.
    ApplyRules(RulesChange),
    /// The next reports of a project that is being deleted.
    DeleteProject,
    /// The next step in reading a project's crashes against source. The store queues it.
    ReadSource,
}

/// The job brings groups up to the project as it is by then, so changes may overlap.
#[derive(Serialize, Deserialize)]
pub struct RulesChange {
    pub name_before: String,
    pub rules_before: ProjectRules,
    /// Whether groups may change cluster.
    pub may_move: bool,
    /// How far the job got.
    pub last_group: GroupId,
}

/// One alert. The job names its channel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub news: AlertEvent,
    pub group: GroupId,
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
    pub environment: Option<String>,
    /// One of our sentences, such as how large a spike is.
    pub detail: Option<String>,
    /// The project's in this cluster, when the alert was raised.
    pub occurrence_count: Option<i64>,
}

impl Task {
    fn kind(&self) -> JobKind {
        match self {
            Self::Sync => JobKind::Sync,
            Self::Event(_) => JobKind::Event,
            Self::Refresh { .. } => JobKind::Refresh,
            Self::ReadFiles => JobKind::ReadFiles,
            Self::Answer { .. } => JobKind::Answer,
            Self::FileIssue { .. } => JobKind::FileIssue,
            Self::Notify(_) => JobKind::Notify,
            Self::CheckAlerts => JobKind::CheckAlerts,
            Self::ApplyRules(_) => JobKind::ApplyRules,
            Self::DeleteProject => JobKind::DeleteProject,
            Self::ReadSource => JobKind::ReadSource,
        }
    }

    /// Tasks with one key are one job.
    pub fn key(&self, tracker: TrackerId) -> String {
        let (kind, tracker) = (self.kind(), tracker.0);
        match self {
            Self::Sync | Self::ReadFiles => format!("{kind}:{tracker}"),
            Self::Refresh { number: subject }
            | Self::Answer { number: subject }
            | Self::FileIssue {
                group: GroupId(subject),
            } => format!("{kind}:{tracker}:{subject}"),
            Self::Event(_)
            | Self::Notify(_)
            | Self::CheckAlerts
            | Self::ApplyRules(_)
            | Self::DeleteProject
            | Self::ReadSource => new_public_id(),
        }
    }

    fn summary(&self, repository: &str) -> String {
        match self {
            Self::Sync => format!("Read {repository}"),
            Self::Event(event) => format!("Take in a change to {repository}#{}", event.number()),
            Self::Refresh { number } => format!("Read {repository}#{number}"),
            Self::ReadFiles => format!("Read the files of issues in {repository}"),
            Self::Answer { number } => format!("Answer {repository}#{number}"),
            Self::FileIssue { .. } => format!("File an issue in {repository}"),
            Self::Notify(notice) => format!("Send an alert: {}", notice.news.title()),
            Self::CheckAlerts => backlog::JOB_SUMMARY.to_owned(),
            Self::ApplyRules(_) => "Apply the project's rules to its variants".to_owned(),
            Self::DeleteProject => "Delete the project".to_owned(),
            Self::ReadSource => queue::JOB_SUMMARY.to_owned(),
        }
    }

    /// Queues work for a tracker, in the transaction that causes it.
    pub async fn queue(&self, db: &mut Db, tracker: &Tracker) -> sqlx::Result<()> {
        if !tracker.is_connected {
            return Ok(());
        }
        jobs::queue(db, &self.job(tracker.project_id, Some(tracker))).await
    }

    pub fn job(&self, project_id: ProjectId, tracker: Option<&Tracker>) -> NewJob {
        NewJob {
            project_id,
            channel_id: None,
            tracker_id: tracker.map(|tracker| tracker.id),
            kind: self.kind(),
            key: self.key(tracker.map_or(TrackerId::default(), |tracker| tracker.id)),
            summary: self.summary(tracker.map_or("", Tracker::name)),
            task: store::to_json(self),
        }
    }
}
