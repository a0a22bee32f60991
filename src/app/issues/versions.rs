//! Which of an issue's crashes are from the version that the issue states.

use chrono::{DateTime, TimeDelta, Utc};

use crate::crash::{Crash, ReleaseHint, ReleaseOrigin};
use crate::formats::stated::{Program, replied_release};
use crate::model::{IssueVersions, Project};
use crate::remote::trackers::issue::Comment;

/// After this long, the issue's author may well have upgraded.
const SAME_VERSION_WITHIN: TimeDelta = TimeDelta::days(7);

pub fn program(project: &Project) -> Program<'_> {
    Program::new(&project.name, &project.rules.release_patterns)
}

/// Whether a comment goes on with the report: it is by the issue's author, and soon after.
pub fn continues_report(
    issue: &IssueVersions,
    opened_at: DateTime<Utc>,
    comment: &Comment,
) -> bool {
    issue.author.is_some()
        && issue.author == comment.text.author
        && comment.created_at - opened_at < SAME_VERSION_WITHIN
}

/// The version that a comment gives an issue which has none so far.
pub fn reply_of(project: &Project, issue: &IssueVersions, comment: &Comment) -> Option<String> {
    let is_by_author = issue.author.is_some() && issue.author == comment.text.author;
    (is_by_author && issue.release().is_none())
        .then(|| replied_release(comment.text.content.trim(), program(project)))?
}

/// A release that a crash's own text shows comes first.
pub fn give_release(crashes: &mut [Crash], release: Option<&str>) {
    for crash in crashes.iter_mut().filter(|it| it.release_hint.is_none()) {
        crash.release_hint = release.map(|version| ReleaseHint {
            version: version.to_owned(),
            origin: ReleaseOrigin::Issue,
        });
    }
}
