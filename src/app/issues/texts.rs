//! Turns an issue's texts into reports.

use chrono::{DateTime, Utc};

use super::quotations::recount;
use super::versions::give_release;
use crate::app::access::secrets::hash_secret;
use crate::app::alerts::announce::{self, Arrived, Audience};
use crate::app::ingest::intake::{ReadText, Upload};
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::moving::{Successors, delete_crashes, delete_reports};
use crate::app::ingest::new_report::{Details, NewReport};
use crate::app::ingest::storing::{StoredReport, store_reports};
use crate::app::{App, Error, Result};
use crate::model::{FileLink, IssueFacts, IssueId, Project, ProjectId, Tracker};
use crate::remote::trackers::issue::Text;
use crate::store::ingest::{crashes, reports};
use crate::store::issues::issue_files::{self, Carrier};
use crate::store::issues::issue_texts::{self, IssueCrash, StoredText};
use crate::store::{Db, Locked, issues, projects};

pub(super) fn hash(text: &Text) -> Option<Vec<u8>> {
    Some(hash_secret(&text.content).to_vec())
}

pub(super) async fn project_of(app: &App, tracker: &Tracker) -> Result<Project> {
    let project = projects::by_id(&mut app.db().await?, tracker.project_id).await?;
    project.ok_or(Error::NotFound("project"))
}

/// `None` for a text of our own, an empty one, and one past the limits on reports.
pub(super) async fn read_text(
    app: &App,
    project: &Project,
    number: i64,
    text: Text,
) -> Result<Option<ReadText>> {
    if text.is_own() || text.content.trim().is_empty() {
        return Ok(None);
    }
    let upload = Upload {
        bytes: text.content.into_bytes(),
        reservation: Reservation::default(),
    };
    match app.intake.read(upload, project).await {
        Ok(mut read) => {
            read.redactions.splice(0..0, text.redactions);
            Ok(Some(read))
        }
        // One text past a limit must not stop a whole import.
        Err(Error::Malformed(why) | Error::Invalid(why) | Error::TooLarge(why)) => {
            tracing::warn!(issue = number, "a text was skipped: {why}");
            Ok(None)
        }
        Err(other) => Err(other),
    }
}

/// Where a text or a file stands in its issue.
pub(super) struct Place<'a> {
    pub issue: &'a IssueFacts,
    /// A comment's.
    pub anchor: Option<&'a str>,
    pub written_at: DateTime<Utc>,
    /// For the crashes whose own text shows none.
    pub release: Option<&'a str>,
}

/// The report to make of a text, if it has a crash.
pub(super) async fn report_of(
    app: &App,
    project: Project,
    read: Option<ReadText>,
    place: Place<'_>,
) -> Result<Option<NewReport>> {
    let Some(mut read) = read.filter(|read| !read.reading.crashes.is_empty()) else {
        return Ok(None);
    };
    let Place {
        issue,
        anchor,
        written_at,
        release,
    } = place;
    give_release(&mut read.reading.crashes, release);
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

pub(super) async fn has_these_files(
    db: &mut Db,
    issue: IssueId,
    comment: i64,
    links: &[FileLink],
) -> sqlx::Result<bool> {
    let stored = issue_files::of_text(db, issue, comment).await?;
    Ok(stored.len() == links.len()
        && (stored.iter()).all(|(_, url)| links.iter().any(|it| it.url == *url)))
}

/// What became of a text's files.
#[derive(Default)]
pub(super) struct FileChanges {
    pub has_new: bool,
    pub has_dropped: bool,
}

/// Notes a text's new files. With `may_remove`, those that it has dropped go, with their reports.
pub(super) async fn set_files(
    db: &mut Locked,
    issue: IssueId,
    (carrier, links): (Carrier, &[FileLink]),
    may_remove: bool,
) -> sqlx::Result<FileChanges> {
    let stored = issue_files::of_text(db, issue, carrier.comment_id).await?;
    let mut changes = FileChanges::default();
    for link in links
        .iter()
        .filter(|it| stored.iter().all(|(_, url)| *url != it.url))
    {
        issue_files::add(db, issue, carrier, link).await?;
        changes.has_new = true;
    }
    for &(id, _) in stored
        .iter()
        .filter(|(_, url)| links.iter().all(|it| it.url != *url))
    {
        changes.has_dropped = true;
        if may_remove {
            if let Some(text) = issue_texts::get(db, issue, carrier.comment_id, id).await? {
                replace(db, text, None, Audience::Nobody).await?;
            }
            issue_files::remove(db, issue, id).await?;
        }
    }
    Ok(changes)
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
