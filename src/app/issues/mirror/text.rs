//! Stores one version of a body, a comment or a file.

use chrono::{DateTime, Utc};

use super::via::Via;
use crate::app::alerts::announce::Audience;
use crate::app::ingest::new_report::NewReport;
use crate::app::issues::texts::{self};
use crate::app::jobs::task::Task;
use crate::model::{FileLink, IssueFacts, IssueVersions, Mode, StoredIssue, Tracker};
use crate::store::issues::issue_files::Carrier;
use crate::store::issues::issue_texts::{self, StoredText};
use crate::store::issues::{self};
use crate::store::{Db, Locked, projects};

/// One version of a body, a comment or a file.
pub(in crate::app::issues) struct Version {
    pub carrier: Carrier,
    pub file_id: i64,
    /// None for a deleted comment.
    pub hash: Option<Vec<u8>>,
    pub updated_at: DateTime<Utc>,
    pub report: Option<NewReport>,
}

/// True if the issue gained or lost a report.
pub(in crate::app::issues) async fn store_text(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    version: Version,
) -> sqlx::Result<bool> {
    let Carrier {
        comment_id,
        is_news,
        ..
    } = version.carrier;
    let stored = issue_texts::get(db, issue.id, comment_id, version.file_id).await?;
    let text = StoredText {
        issue_id: issue.id,
        comment_id,
        file_id: version.file_id,
        hash: version.hash,
        updated_at: version.updated_at,
        report_id: stored.as_ref().and_then(|stored| stored.report_id),
    };
    if stored.is_some_and(|stored| stored.hash == text.hash) {
        issue_texts::save(db, &text).await?;
        return Ok(false);
    }
    let had_report = text.report_id.is_some();
    // An open issue's own answer tells the fixed issue of a regression, once the source agrees.
    let audience = match (
        is_news,
        issue.facts.is_confidential || issue.facts.state.is_open(),
    ) {
        (false, _) => Audience::Nobody,
        (true, true) => Audience::Project,
        (true, false) => Audience::Everyone,
    };
    texts::replace(db, text, version.report.as_ref(), audience).await?;
    if is_news && !had_report && tracker.mode != Mode::Read {
        issues::want_answer(db, issue.id, comment_id).await?;
    }
    Ok(had_report || version.report.is_some())
}

/// True if the text lost a file. Not every webhook lists attachments, so only the API can say so.
pub(super) async fn store_files(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    files: (Carrier, &[FileLink]),
    via: Via,
) -> sqlx::Result<bool> {
    let changes = texts::set_files(db, issue.id, files, !via.is_webhook()).await?;
    if changes.has_new && via != Via::Import {
        Task::ReadFiles.queue(db, tracker).await?;
    }
    if changes.has_dropped && via.is_webhook() {
        Task::Refresh {
            number: issue.facts.number,
        }
        .queue(db, tracker)
        .await?;
    }
    Ok(changes.has_dropped)
}

/// A crash keeps the release that it was stored with, so a change has the issue read again.
pub(super) async fn set_versions(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    versions: &IssueVersions,
) -> sqlx::Result<()> {
    if *versions != issue.versions {
        issues::save_versions(db, issue.id, versions).await?;
    }
    if versions.release() != issue.versions.release() && issue_texts::outdate(db, issue.id).await? {
        Task::Refresh {
            number: issue.facts.number,
        }
        .queue(db, tracker)
        .await?;
        Task::ReadFiles.queue(db, tracker).await?;
    }
    Ok(())
}

/// Whether the issue is confidential and its project public, so that nothing of it may be kept.
pub(in crate::app::issues) async fn is_hidden(
    db: &mut Db,
    tracker: &Tracker,
    issue: &IssueFacts,
) -> sqlx::Result<bool> {
    Ok(issue.is_confidential
        && (projects::by_id(db, tracker.project_id).await?).is_none_or(|project| project.is_public))
}
