//! Reads the attachments, gists and snippets of issues. Each with a crash is a report of its issue.

use std::time::Duration;

use super::mirror::{Version, Via, follow_up, queue_answers, store_text};
use super::session::{close_session, open_session};
use super::texts::{Place, project_of, report_of};
use super::tracker_access::lock_with;
use crate::app::access::secrets::hash_secret;
use crate::app::ingest::intake::{ReadText, Upload};
use crate::app::ingest::memory::Reservation;
use crate::app::{App, Error};
use crate::model::{FileLink, Project, Tracker, TrackerKind};
use crate::remote::failure::{Failure, Result};
use crate::remote::trackers::client::Client;
use crate::store::issues::issue_files::{self, DueFile};
use crate::store::issues::issue_texts::BODY;
use crate::store::issues::{self, issue_links};

/// The waits between them grow fourfold from two seconds, to about half an hour.
const MOST_ATTEMPTS: i32 = 7;

/// One step of the job. Gives the time until the next, if a file is left.
pub(in crate::app) async fn read_files(app: &App, tracker: &Tracker) -> Result<Option<Duration>> {
    if issue_files::next(&mut app.db().await?, tracker.id)
        .await?
        .is_none()
    {
        return Ok(None);
    }
    let client = open_session(app, tracker).await?;
    let outcome = read_next_file(app, &client).await;
    close_session(app, client, outcome).await
}

/// Gives zero if it tried a file, else the time until one is due, if any is. A file's failure is
/// stored with it, and holds up no other.
pub(super) async fn read_next_file(app: &App, client: &Client) -> Result<Option<Duration>> {
    let tracker = &client.tracker;
    let file = issue_files::next(&mut app.db().await?, tracker.id).await?;
    let Some(file) = file else { return Ok(None) };
    if !file.wait.is_zero() {
        return Ok(Some(file.wait));
    }
    let project = project_of(app, tracker).await?;
    match fetch(app, client, &project, &file.link).await {
        Ok(read) => store(app, tracker, project, &file, read).await?,
        Err(failure) => {
            let backoff = Duration::from_secs(2 << (2 * file.failures.clamp(0, MOST_ATTEMPTS)));
            let again = match &failure {
                Failure::Limited { after, .. } => Some(*after),
                Failure::Transient { after, .. } if file.failures + 1 < MOST_ATTEMPTS => {
                    Some(backoff.max(*after))
                }
                _ => None,
            };
            let (mut db, tracker) = lock_with(app, tracker).await?;
            issue_files::note_attempt(&mut db, file.id, Some(&failure.to_string()), again).await?;
            if let Some(issue) = issues::by_number(&mut db, tracker.id, file.number).await? {
                queue_answers(&mut db, &tracker, issue.id, &[]).await?;
            }
            db.commit().await?;
        }
    }
    Ok(Some(Duration::ZERO))
}

/// All parts together stay within the limit on a report, and within the memory for reports.
async fn fetch(app: &App, client: &Client, project: &Project, link: &FileLink) -> Result<ReadText> {
    let (files, mut room, mut uploads) =
        (client.files(), app.limits.max_report_bytes(), Vec::new());
    for part in files.parts(link).await? {
        let mut download = files.open(&part, room).await?;
        let mut reservation = Reservation::default();
        while download.read_on().await? {
            app.intake
                .memory
                .reserve(&mut reservation, download.bytes.len())
                .await?;
        }
        room -= download.bytes.len();
        uploads.push((
            part.name,
            Upload {
                bytes: download.bytes,
                reservation,
            },
        ));
    }
    let read = async {
        app.intake
            .read(app.intake.join(uploads).await?, project)
            .await
    };
    read.await.map_err(|error| match error {
        Error::Malformed(_) => Failure::Refused("It is empty.".into()),
        Error::TooLarge(_) => Failure::Refused(
            "Unpacked, it is larger than the limit on a report (PANICLE_MAX_REPORT_MIB).".into(),
        ),
        Error::Invalid(why) => Failure::Refused(why),
        other => other.into(),
    })
}

async fn store(
    app: &App,
    tracker: &Tracker,
    project: Project,
    file: &DueFile,
    read: ReadText,
) -> Result<()> {
    let Some(issue) = issues::by_number(&mut app.db().await?, tracker.id, file.number).await?
    else {
        return Ok(());
    };
    // A picture beside the crash in an archive is no loss.
    let is_loss = |kind: &str| {
        kind == "file_cut_off" || kind == "file_skipped" && read.reading.crashes.is_empty()
    };
    let loss = read
        .reading
        .notes
        .iter()
        .find(|note| is_loss(&note.kind))
        .map(|note| note.text.clone());
    let (carrier, versions) = (file.carrier, issue.versions);
    let prefix = if tracker.kind == TrackerKind::Gitlab {
        "note_"
    } else {
        "issuecomment-"
    };
    let anchor = format!("{prefix}{}", carrier.comment_id);
    let place = Place {
        issue: &issue.facts,
        anchor: (carrier.comment_id != BODY).then_some(&anchor),
        written_at: carrier.written_at,
        release: versions.release().filter(|_| carrier.has_issues_release),
    };
    let version = Version {
        carrier,
        file_id: file.id,
        hash: Some(hash_secret(&file.link.url).to_vec()),
        updated_at: carrier.written_at,
        report: report_of(app, project, Some(read), place).await?,
    };

    let (mut db, tracker) = lock_with(app, tracker).await?;
    let issue = issues::by_number(&mut db, tracker.id, file.number).await?;
    // If the issue's version has changed meanwhile, the file stays due.
    if let Some(issue) = issue.filter(|it| it.versions.release() == versions.release())
        && issue_files::note_attempt(&mut db, file.id, loss.as_deref(), None).await?
    {
        let clusters = issue_links::clusters_of(&mut db, issue.id).await?;
        store_text(&mut db, &tracker, &issue, version).await?;
        let is_history = !carrier.is_news && tracker.import_under_way().is_some();
        let via = if is_history { Via::Import } else { Via::Api };
        follow_up(&mut db, &tracker, issue.id, clusters, via).await?;
    }
    db.commit().await?;
    Ok(())
}
