//! Turns an issue's texts into reports.

use chrono::{DateTime, Utc};

use super::quotations::recount;
use crate::app::access::secrets::hash_secret;
use crate::app::alerts::announce::{self, Arrived, Audience};
use crate::app::ingest::intake::Upload;
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::moving::{Successors, delete_crashes, delete_reports};
use crate::app::ingest::new_report::{Details, NewReport};
use crate::app::ingest::storing::{StoredReport, store_reports};
use crate::app::{App, Error, Result};
use crate::model::{IssueFacts, IssueId, ProjectId};
use crate::remote::trackers::issue::Text;
use crate::store::ingest::{crashes, reports};
use crate::store::issues::issue_texts::{self, IssueCrash, StoredText};
use crate::store::{Locked, issues, projects};

pub(super) fn hash(text: &Text) -> Option<Vec<u8>> {
    Some(hash_secret(&text.content).to_vec())
}

/// The report to make of a text, if it has a crash. `anchor` is a comment's.
pub(in crate::app) async fn read_text(
    app: &App,
    project: ProjectId,
    issue: &IssueFacts,
    text: Text,
    anchor: Option<&str>,
    written_at: DateTime<Utc>,
) -> Result<Option<NewReport>> {
    if text.is_own() || text.content.trim().is_empty() {
        return Ok(None);
    }
    let project = projects::by_id(&mut app.db().await?, project).await?;
    let project = project.ok_or(Error::NotFound("project"))?;
    let upload = Upload {
        bytes: text.content.into_bytes(),
        reservation: Reservation::default(),
    };
    let mut read = match app.intake.read(upload, &project).await {
        Ok(read) if read.reading.crashes.is_empty() => return Ok(None),
        Ok(read) => read,
        // One text past a limit must not stop a whole import.
        Err(Error::Malformed(why) | Error::Invalid(why) | Error::TooLarge(why)) => {
            tracing::warn!(issue = issue.number, "a text was skipped: {why}");
            return Ok(None);
        }
        Err(other) => return Err(other),
    };
    read.redactions.splice(0..0, text.redactions);
    let details = Details {
        title: Some(issue.title.clone()).filter(|title| !title.is_empty()),
        source_url: issue.url.as_ref().map(|url| match anchor {
            Some(anchor) => format!("{url}#{anchor}"),
            None => url.clone(),
        }),
        occurred_at: Some(written_at),
        ..Details::default()
    };
    let bytes = read.text.len();
    let make = || {
        let mut report = NewReport::new(project, details, read);
        // Stored uncounted. `recount` then counts those that quote none of the issue's other texts.
        report
            .crashes
            .iter_mut()
            .for_each(|crash| crash.is_counted = false);
        report
    };
    Ok(Some(app.intake.work(bytes, make).await?))
}

/// Puts `report` in the place of the text's earlier report, `text.report_id`.
pub(super) async fn replace(
    db: &mut Locked,
    mut text: StoredText,
    report: Option<&NewReport>,
    audience: Audience,
) -> sqlx::Result<()> {
    // The new report goes in first, so that its clusters never empty and lose their triage.
    let stored = match report {
        Some(report) => store_reports(db, &[report]).await?.pop().flatten(),
        None => None,
    };
    let replacement = stored.as_ref().map(|stored| stored.report_id);
    let earlier = std::mem::replace(&mut text.report_id, replacement);
    issue_texts::save(db, &text).await?;
    if let Some(earlier) = earlier {
        let lost = crashes::ids_of_reports(db, &[earlier]).await?;
        delete_crashes(db, &lost, &Successors::new()).await?;
        reports::replace(db, earlier, replacement).await?;
    }
    if earlier.or(replacement).is_some() {
        let crashes = recount(db, text.issue_id).await?;
        if let Some(stored) = stored {
            announce_own(db, &stored, &crashes, audience).await?;
        }
    }
    Ok(())
}

async fn announce_own(
    db: &mut Locked,
    stored: &StoredReport,
    crashes: &[IssueCrash],
    audience: Audience,
) -> sqlx::Result<()> {
    let own = crashes
        .iter()
        .filter(|crash| crash.report_id == stored.report_id);
    let counted = own.zip(&stored.placed).filter(|(crash, _)| crash.counted);
    let arrived = counted.filter_map(|(crash, placed)| {
        Some(Arrived {
            group: placed.group.as_ref()?,
            is_first_in_project: placed.is_first_in_project,
            release: crash.release.as_deref(),
            occurred_at: crash.occurred_at,
            added: None,
        })
    });
    let arrived: Vec<_> = arrived.collect();
    announce::arrivals(db, &arrived, audience).await
}

/// Deletes all that was made from an issue.
pub(super) async fn purge(db: &mut Locked, issue: IssueId) -> sqlx::Result<()> {
    let made = issue_texts::report_ids(db, issue).await?;
    delete_reports(db, &made).await?;
    issues::blank(db, issue).await
}

/// Deletes what confidential issues gave a project, in the transaction that makes it public.
pub async fn withdraw_confidential(db: &mut Locked, project: ProjectId) -> sqlx::Result<()> {
    for issue in issues::confidential(db, project).await? {
        purge(db, issue).await?;
    }
    Ok(())
}
