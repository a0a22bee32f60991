//! Issues and comments in one form for every tracker. They are made fit to store as they are built.

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::file_links;
use crate::formats::redact::{Removal, redact_in_place};
use crate::go::release;
use crate::model::{FileLink, IssueFacts, IssueState, web_address};

/// Begins each text that panicle posts.
pub const OWN_TEXT_MARK: &str = "<!-- panicle ";
const DRAFT_START: &str = "<!-- drafted by panicle for the cluster ";
const DRAFT_END: &str = "<!-- end of the draft -->";
const LONGEST_TITLE: usize = 300;

/// A body or a comment, redacted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Text {
    pub content: String,
    pub redactions: Vec<Removal>,
    pub author: Option<String>,
    pub files: Vec<FileLink>,
    /// The cluster whose draft of an issue the text held. That part is left out of `content`, since
    /// it only quotes a crash that is counted already.
    pub drafted_for: Option<String>,
}

/// A text as an adapter finds it.
#[derive(Default)]
pub struct RawText {
    pub content: Option<String>,
    pub author: Option<String>,
    /// The attachments that the tracker lists for it, each a name and a UUID.
    pub assets: Vec<(String, String)>,
}

impl From<RawText> for Text {
    fn from(raw: RawText) -> Self {
        let mut content = raw.content.unwrap_or_default();
        let drafted_for = cut_draft(&mut content);
        // Before redaction, which may take part of an address for a secret.
        let files = file_links::find(&content, &raw.assets);
        Self {
            redactions: redact_in_place(&mut content),
            author: raw.author.filter(|name| !name.contains(char::is_control)),
            content,
            files,
            drafted_for,
        }
    }
}

/// Marks the draft of an issue that a person is to file.
pub fn marked_as_draft(cluster: &str, body: &str) -> String {
    format!(
        "{DRAFT_START}{cluster} -->

{body}

{DRAFT_END}"
    )
}

fn cut_draft(content: &mut String) -> Option<String> {
    let (before, rest) = content.split_once(DRAFT_START)?;
    let (cluster, rest) = rest.split_once(" -->")?;
    let (_, after) = rest.split_once(DRAFT_END)?;
    if cluster.len() > 100 || !cluster.chars().all(|it| it.is_ascii_alphanumeric()) {
        return None;
    }
    let cluster = cluster.to_owned();
    *content = format!("{before}{after}");
    Some(cluster)
}

impl Text {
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
    pub comment_count: Option<i64>,
    /// The labels that give its state, where the tracker itself gives no more than "completed".
    #[serde(default)]
    pub closing_labels: Vec<String>,
}

impl Issue {
    /// A label that panicle added says that the crash is known, not why the issue was closed.
    pub fn ignore_labels(&mut self, own: &[String]) {
        if !self.closing_labels.is_empty() {
            let is_own = |label: &String| own.iter().any(|it| it.eq_ignore_ascii_case(label));
            self.closing_labels.retain(|label| !is_own(label));
            self.facts.state = state_by_labels(&self.closing_labels);
        }
    }
}

fn state_by_labels(labels: &[String]) -> IssueState {
    (labels.iter().find_map(|label| reason_of_label(label))).unwrap_or(IssueState::Completed)
}

/// An issue as an adapter finds it.
#[derive(Default)]
pub struct RawIssue {
    pub number: i64,
    pub title: String,
    pub body: RawText,
    pub url: Option<String>,
    pub is_closed: bool,
    /// Why it was closed, if the tracker says.
    pub reason: Option<IssueState>,
    pub labels: Vec<String>,
    pub milestone: Option<String>,
    pub has_unnamed_milestone: bool,
    pub is_confidential: bool,
    pub comment_count: Option<i64>,
    pub created_at: Option<DateTime<Utc>>,
    pub updated_at: Option<DateTime<Utc>>,
    pub closed_at: Option<DateTime<Utc>>,
}

impl From<RawIssue> for Issue {
    fn from(raw: RawIssue) -> Self {
        let (created_at, updated_at) = dates(raw.created_at, raw.updated_at.or(raw.closed_at));
        // "Completed" is GitHub's default, so a person's label says more.
        let reason = raw.reason.filter(|&it| it != IssueState::Completed);
        let mut closing_labels = raw.labels;
        closing_labels
            .retain(|it| raw.is_closed && reason.is_none() && reason_of_label(it).is_some());
        let closed = reason.unwrap_or_else(|| state_by_labels(&closing_labels));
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
            body: raw.body.into(),
            comment_count: raw.comment_count,
            closing_labels,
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
    fn labels_give_the_reason_unless_a_person_chose_one() {
        assert_eq!(closed(None, "Reviewed/Won't Fix"), IssueState::NotPlanned);
        assert_eq!(closed(None, "status: Duplicate"), IssueState::Duplicate);
        assert_eq!(closed(None, "possible-duplicate"), IssueState::Completed);
        assert_eq!(
            closed(Some(IssueState::Completed), "duplicate"),
            IssueState::Duplicate
        );
        assert_eq!(
            closed(Some(IssueState::NotPlanned), "duplicate"),
            IssueState::NotPlanned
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
