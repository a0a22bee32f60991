//! Trackers' issues, as panicle keeps them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ClusterId, IssueId, TrackerId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum IssueState {
    Open,
    Completed,
    Duplicate,
    NotPlanned,
}

impl IssueState {
    pub fn is_open(self) -> bool {
        self == Self::Open
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Completed => "closed as completed",
            Self::Duplicate => "closed as a duplicate",
            Self::NotPlanned => "closed as not planned",
        }
    }
}

/// What a tracker says of an issue, but for its texts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueFacts {
    pub number: i64,
    pub title: String,
    pub url: Option<String>,
    pub state: IssueState,
    pub fix_version: Option<String>,
    pub is_confidential: bool,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
}

/// An issue, and the state of our comment on it.
pub struct StoredIssue {
    pub id: IssueId,
    pub facts: IssueFacts,
    pub gone_at: Option<DateTime<Utc>>,
    pub wants_answer: bool,
    pub came_back_in: Option<String>,
    pub draft: Option<String>,
    pub posted: Option<String>,
    pub marker: Option<String>,
    pub comment_id: Option<i64>,
    pub is_muted: bool,
    pub labelled: Vec<String>,
    pub versions: IssueVersions,
}

/// What an issue's author says of the program's version.
#[derive(Clone, Default, PartialEq)]
pub struct IssueVersions {
    pub author: Option<String>,
    /// In the body or the title.
    pub stated: Option<String>,
    /// In a comment that says nothing else.
    pub replied: Option<String>,
}

impl IssueVersions {
    pub fn release(&self) -> Option<&str> {
        self.stated.as_deref().or(self.replied.as_deref())
    }
}

/// An attachment, a gist or a snippet that a text carries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileLink {
    /// It may be relative.
    pub url: String,
    pub name: String,
    /// Whether the tracker lists it as the text's own, as against a link that anyone can write.
    pub is_listed: bool,
}

/// An issue that holds one of a cluster's crashes, or that a person linked to it.
#[derive(Clone, Serialize, ToSchema)]
pub struct LinkedIssue {
    /// The tracker's id.
    pub tracker: String,
    pub repository: String,
    pub number: i64,
    pub title: String,
    pub url: Option<String>,
    pub state: IssueState,
    /// Its milestone, where that is a version.
    pub fix_version: Option<String>,
    pub created_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
    /// When the crash was first reported in it. For a person's link, when it was opened.
    pub reported_at: DateTime<Utc>,
    /// Whether a person made the link, who can also undo it.
    pub is_linked_by_hand: bool,
    #[serde(skip)]
    pub id: IssueId,
    #[serde(skip)]
    pub cluster_id: ClusterId,
    #[serde(skip)]
    pub tracker_id: TrackerId,
    #[serde(skip)]
    pub is_in_private_repository: bool,
    #[serde(skip)]
    pub is_confidential: bool,
    /// Whether the issue held the crash when it was closed, so that its closing speaks of it.
    #[serde(skip)]
    pub was_there_at_closing: bool,
}

impl LinkedIssue {
    /// The first issue is the one in which the crash was reported first, however old the others are.
    pub fn order(&self) -> (DateTime<Utc>, i64) {
        (self.reported_at, self.number)
    }
}
