//! What the reporter of one crash should be told. The server and `panicle answer` both ask here.

use chrono::{DateTime, Utc};

use super::closing::standing_fixes;
use crate::go::release::{Standing, Version};
use crate::model::code::SourceReading;
use crate::model::{Fix, IssueState, LinkedIssue, Revisions, Sighting, State, Status};

pub enum Verdict {
    /// The crash is from before the fix.
    Upgrade {
        to: String,
    },
    /// It is from the fix or later.
    Regression {
        fixed_in: Vec<String>,
        /// The issue whose closing claimed the fix.
        fixed_issue: Option<Box<LinkedIssue>>,
    },
    /// There is a fix, and the crash's version cannot be set against it.
    WhichVersion {
        fixed_in: Vec<String>,
    },
    /// There is a fix, and nobody has said which version has it.
    FixedOn(DateTime<Utc>),
    /// Other crashes have shown that the fix fell short.
    CameBack {
        fixed_in: Vec<String>,
    },
    LikelyFixed(Box<SourceReading>),
    /// No fix is known.
    Open,
}

pub struct Evidence<'a> {
    /// The issue that is answered.
    pub issue: &'a LinkedIssue,
    /// The project's other issues with this crash.
    pub others: &'a [LinkedIssue],
    /// What people have decided in panicle.
    pub state: Option<&'a State>,
    /// The project's crashes of this bug.
    pub seen: &'a [Sighting],
    pub release: Option<&'a str>,
    pub revisions: Option<&'a Revisions>,
    /// Left out where the source may not be shown.
    pub reading: Option<&'a SourceReading>,
}

struct Claim<'a> {
    at: DateTime<Utc>,
    versions: Vec<String>,
    issue: Option<&'a LinkedIssue>,
}

impl Verdict {
    /// Whether the crash is, or may yet prove to be, one that a fix should have ended.
    pub fn may_be_regression(&self) -> bool {
        matches!(
            self,
            Self::Regression { .. } | Self::WhichVersion { .. } | Self::FixedOn(_)
        )
    }
}

/// Only versions and the repository's history set a crash against a fix. A crash that merely came
/// later may be from a user who has no release with the fix yet.
pub fn judge(evidence: &Evidence<'_>) -> Verdict {
    let reading = evidence.reading.filter(|it| it.is_likely_fixed());
    let likely = reading.map(|it| Verdict::LikelyFixed(Box::new(it.clone())));
    let Some(Claim {
        at,
        versions,
        issue,
    }) = claim(evidence)
    else {
        return likely.unwrap_or(Verdict::Open);
    };
    let fix = Fix {
        at,
        releases: &versions,
        is_in_next_release: false,
    };
    let has_come_back = evidence.seen.iter().any(|it| {
        let standing = fix.standing_by_order(it.release.as_deref(), it.revisions.as_ref());
        it.last > at && standing == Some(Standing::Regression)
    });
    match fix.standing_by_order(evidence.release, evidence.revisions) {
        Some(Standing::Regression) if evidence.issue.reported_at >= at => Verdict::Regression {
            fixed_in: versions,
            fixed_issue: issue.cloned().map(Box::new),
        },
        // The fix was claimed with this report in sight, so its version is likely misstated.
        Some(Standing::Regression) => likely.unwrap_or(Verdict::Open),
        _ if has_come_back => likely.unwrap_or(Verdict::CameBack { fixed_in: versions }),
        Some(Standing::Fixed { upgrade_to }) if !is_series_of(evidence.release, &upgrade_to) => {
            Verdict::Upgrade { to: upgrade_to }
        }
        _ if versions.is_empty() => likely.unwrap_or(Verdict::FixedOn(at)),
        _ => Verdict::WhichVersion { fixed_in: versions },
    }
}

/// Whoever says "1.4" may have 1.4.2, or an earlier or a later one.
fn is_series_of(release: Option<&str>, fix: &str) -> bool {
    let series = |version| Some(Version::parse(version)?.series());
    release.is_some_and(|it| it.matches('.').count() == 1 && series(it) == series(fix))
}

/// The latest word on a fix: a closing, or a decision in panicle.
fn claim<'a>(evidence: &Evidence<'a>) -> Option<Claim<'a>> {
    let is_secret = |it: &LinkedIssue| it.is_confidential && it.state == IssueState::Completed;
    if evidence.others.iter().any(is_secret) {
        return None;
    }
    let closing = claim_by_closing(evidence);
    let Some(state) = evidence.state else {
        return closing;
    };
    let decided_at = state
        .fix()
        .and(state.resolved_at)
        .or(state.status_changed_at);
    match closing {
        _ if state.status == Status::Ignored => None,
        Some(closing) if Some(closing.at) > decided_at => Some(closing),
        closing => Some(Claim {
            // A closing is recorded at the end of its second, and issues are dated to the second.
            at: chrono::SubsecRound::trunc_subsecs(state.fix()?.at, 0),
            versions: state.fixed_in.clone(),
            issue: closing.and_then(|it| it.issue),
        }),
    }
}

/// People close duplicates as completed too. So a closing claims no fix while an earlier report is
/// open; with no version, not while any report from before the closing is.
fn claim_by_closing<'a>(evidence: &Evidence<'a>) -> Option<Claim<'a>> {
    let open = evidence.others.iter().filter(|it| it.state.is_open());
    let first_open = open.chain([evidence.issue]).map(LinkedIssue::order).min()?;
    let is_fix = |it: &&LinkedIssue| {
        let is_clear = match it.fix_version {
            Some(_) => it.order() < first_open,
            None => it.order() < first_open && it.closed_at <= Some(first_open.0),
        };
        it.state == IssueState::Completed && it.was_there_at_closing && is_clear
    };
    let fixes = Vec::from_iter(evidence.others.iter().filter(is_fix));
    let last = *fixes
        .iter()
        .max_by_key(|it| (it.fix_version.is_some(), it.closed_at))?;
    let at = last.closed_at?;
    let before = evidence.seen.iter().filter(|it| it.first < at);
    let crashed = Vec::from_iter(before.filter_map(|it| it.release.clone()));
    let fixes = Vec::from_iter(fixes.into_iter().cloned());
    Some(Claim {
        at,
        versions: standing_fixes(&fixes, last, &crashed),
        issue: Some(last),
    })
}
