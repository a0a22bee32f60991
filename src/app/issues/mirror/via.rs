//! How an issue or a comment reached us, and what follows from that.

use std::cmp::Ordering;

use chrono::{DateTime, SubsecRound, Utc};

use crate::model::Tracker;

/// How an issue or a comment reached us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    Import,
    /// A poll, or a fetch of one issue.
    Api,
    /// A webhook says that it is new.
    Created,
    /// A webhook says that it changed.
    Changed,
    /// A webhook about one of the comments shows it in passing.
    Mentioned,
}

impl Via {
    pub fn is_webhook(self) -> bool {
        !matches!(self, Self::Import | Self::Api)
    }

    /// Whether a version dated `own` replaces the stored one. Trackers date changes to the second, so
    /// two can tie. The newcomer then wins, unless it is the first version or only shown in passing.
    pub fn supersedes(self, own: DateTime<Utc>, stored: DateTime<Utc>) -> bool {
        match own.cmp(&stored) {
            Ordering::Equal => !matches!(self, Self::Created | Self::Mentioned),
            order => order.is_gt(),
        }
    }

    /// An import can be the first to see a text that was written after the tracker was connected.
    /// That is no history.
    pub fn of_text(self, tracker: &Tracker, written_at: DateTime<Utc>) -> Self {
        let is_recent = match tracker.imported_at {
            Some(_) => written_at >= tracker.answers_from.trunc_subsecs(0),
            None => written_at > tracker.answers_from,
        };
        if self == Self::Import && tracker.is_connected && is_recent {
            Self::Api
        } else {
            self
        }
    }

    /// Whether a text is new enough to be announced and answered. Imported history is not.
    pub fn is_news(self, tracker: &Tracker, written_at: DateTime<Utc>) -> bool {
        let is_recent = written_at >= tracker.answers_from.trunc_subsecs(0);
        match self {
            Self::Import => false,
            Self::Created => true,
            Self::Changed => is_recent || tracker.imported_at.is_some(),
            Self::Api | Self::Mentioned => is_recent,
        }
    }
}
