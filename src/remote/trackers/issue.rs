//! Issues and comments in one form for every tracker. They are made fit to store as they are built.

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use crate::formats::redact::{Removal, redact_in_place};
use crate::go::release;
use crate::model::{IssueFacts, IssueState, web_address};

/// Begins each text that panicle posts.
pub const OWN_TEXT_MARK: &str = "<!-- panicle ";
const LONGEST_TITLE: usize = 300;

/// A body or a comment, redacted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Text {
    pub content: String,
    pub redactions: Vec<Removal>,
}

impl Text {
    pub fn new(content: Option<String>) -> Self {
        let mut content = content.unwrap_or_default();
        let redactions = redact_in_place(&mut content);
        Self {
            content,
            redactions,
        }
    }

    pub fn is_own(&self) -> bool {
        self.content.starts_with(OWN_TEXT_MARK)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Issue {
    pub facts: IssueFacts,
    pub body: Text,
    /// It has a milestone whose name only the API gives.
    pub has_unnamed_milestone: bool,
    pub may_have_comments: bool,
}

/// An issue as an adapter finds it.
#[derive(Default)]
pub struct RawIssue {
    pub number: i64,
    pub title: String,
    pub body: Option<String>,
    pub url: Option<String>,
    pub is_closed: bool,
    /// Why it was closed, if the tracker says.
    pub reason: Option<IssueState>,
    pub labels: Vec<String>,
    pub milestone: Option<String>,
    pub has_unnamed_milestone: bool,
    pub is_confidential: bool,
    pub comment_count: Option<u64>,
    pub created_at: Option<DateTime<Utc>>,
    pub updated_at: Option<DateTime<Utc>>,
    pub closed_at: Option<DateTime<Utc>>,
}

impl From<RawIssue> for Issue {
    fn from(raw: RawIssue) -> Self {
        let (created_at, updated_at) = dates(raw.created_at, raw.updated_at.or(raw.closed_at));
        let by_label = || raw.labels.iter().find_map(|label| reason_of_label(label));
        let closed = raw
            .reason
            .or_else(by_label)
            .unwrap_or(IssueState::Completed);
        let mut title = raw.title.replace(char::is_control, " ");
        redact_in_place(&mut title);
        Self {
            facts: IssueFacts {
                number: raw.number,
                title: title.trim().chars().take(LONGEST_TITLE).collect(),
                url: raw.url.as_deref().and_then(web_address),
                state: if raw.is_closed {
                    closed
                } else {
                    IssueState::Open
                },
                fix_version: raw.milestone.and_then(|name| version_of_milestone(&name)),
                is_confidential: raw.is_confidential,
                created_at,
                updated_at,
                closed_at: (raw.is_closed).then(|| raw.closed_at.map_or(updated_at, plausible)),
            },
            body: Text::new(raw.body),
            has_unnamed_milestone: raw.has_unnamed_milestone,
            may_have_comments: raw.comment_count != Some(0),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comment {
    /// Its issue's number.
    pub number: i64,
    pub id: i64,
    pub text: Text,
    /// What follows `#` in its address.
    pub anchor: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// What a webhook announces. A comment comes with its issue as that stood.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    IssueOpened(Issue),
    IssueChanged(Issue),
    /// Deleted, or moved to another repository.
    IssueRemoved {
        number: i64,
    },
    CommentCreated(Issue, Comment),
    CommentChanged(Issue, Comment),
    CommentRemoved(Issue, i64),
}

impl Event {
    pub fn number(&self) -> i64 {
        match self {
            Self::IssueRemoved { number } => *number,
            Self::IssueOpened(issue)
            | Self::IssueChanged(issue)
            | Self::CommentCreated(issue, _)
            | Self::CommentChanged(issue, _)
            | Self::CommentRemoved(issue, _) => issue.facts.number,
        }
    }
}

/// When a text was made and last changed.
pub fn dates(
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
) -> (DateTime<Utc>, DateTime<Utc>) {
    let created_at = plausible(created_at.or(updated_at).unwrap_or_else(Utc::now));
    (created_at, updated_at.map_or(created_at, plausible))
}

/// Whole seconds, since a tracker's webhooks and its API may differ below that.
fn plausible(moment: DateTime<Utc>) -> DateTime<Utc> {
    let latest = Utc::now() + chrono::Days::new(1);
    moment.clamp(DateTime::UNIX_EPOCH, latest).trunc_subsecs(0)
}

/// Goes by the last part of a scoped label, such as `Reviewed/Won't Fix` or `status: duplicate`.
fn reason_of_label(label: &str) -> Option<IssueState> {
    let name = label.rsplit(['/', ':']).next()?.to_ascii_lowercase();
    match name
        .replace(|letter: char| !letter.is_ascii_alphabetic(), "")
        .as_str()
    {
        "duplicate" | "duplicated" | "dup" | "dupe" => Some(IssueState::Duplicate),
        "wontfix" | "wontdo" | "notplanned" | "invalid" => Some(IssueState::NotPlanned),
        _ => None,
    }
}

/// A bare number is more likely a sprint or a year than a version.
fn version_of_milestone(name: &str) -> Option<String> {
    let name = name.trim().to_owned();
    (name.len() <= 100 && name.contains(['.', 'v']) && release::is_version(&name)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closed(reason: Option<IssueState>, label: &str) -> IssueState {
        let labels = vec!["bug".to_owned(), label.to_owned()];
        let raw = RawIssue {
            is_closed: true,
            reason,
            labels,
            ..RawIssue::default()
        };
        Issue::from(raw).facts.state
    }

    #[test]
    fn labels_give_the_reason_only_where_the_tracker_gives_none() {
        assert_eq!(closed(None, "Reviewed/Won't Fix"), IssueState::NotPlanned);
        assert_eq!(closed(None, "status: Duplicate"), IssueState::Duplicate);
        assert_eq!(closed(None, "possible-duplicate"), IssueState::Completed);
        assert_eq!(
            closed(Some(IssueState::Completed), "duplicate"),
            IssueState::Completed
        );
    }

    #[test]
    fn only_a_version_is_a_fix_version() {
        assert_eq!(version_of_milestone(" v1.4.0 ").as_deref(), Some("v1.4.0"));
        assert_eq!(version_of_milestone("2.1").as_deref(), Some("2.1"));
        for name in ["Backlog", "2024", "Sprint 1.2", ""] {
            assert_eq!(version_of_milestone(name), None, "{name}");
        }
    }
}
