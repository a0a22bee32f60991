//! Takes in a comment, and the version that a reporter replies with.

use chrono::Utc;

use super::follow_up::{answer_if_created, follow_up};
use super::text::{Version, is_hidden, set_versions, store_files, store_text};
use super::via::Via;
use crate::app::issues::texts::{self, Place, project_of, read_text, report_of};
use crate::app::issues::tracker_access::lock_with;
use crate::app::issues::versions;
use crate::app::jobs::task::Task;
use crate::app::{App, Result};
use crate::model::{FileLink, IssueVersions, StoredIssue, Tracker};
use crate::remote::trackers::issue::Comment;
use crate::store::Locked;
use crate::store::issues::issue_files::Carrier;
use crate::store::issues::issue_texts::{self, ITSELF, StoredText};
use crate::store::issues::{self, issue_links};

/// False if its issue is not known yet.
pub async fn mirror_comment(
    app: &App,
    tracker: &Tracker,
    mut comment: Comment,
    via: Via,
) -> Result<bool> {
    let (hash, files) = (
        texts::hash(&comment.text),
        std::mem::take(&mut comment.text.files),
    );
    let via = via.of_text(tracker, comment.created_at);
    let mut db = app.db().await?;
    let Some(issue) = issues::by_number(&mut db, tracker.id, comment.number).await? else {
        return Ok(false);
    };
    let stored = issue_texts::get(&mut db, issue.id, comment.id, ITSELF).await?;
    let is_same =
        |stored: &StoredText| stored.hash == hash && stored.updated_at == comment.updated_at;
    if via != Via::Created
        && stored.as_ref().is_some_and(is_same)
        && texts::has_these_files(&mut db, issue.id, comment.id, &files).await?
    {
        return Ok(true);
    }
    drop(db);
    let project = project_of(app, tracker).await?;
    if via != Via::Import
        && issue.facts.state.is_open()
        && let Some(release) = versions::reply_of(&project, &issue.versions, &comment)
    {
        note_reply(app, tracker, comment.number, release).await?;
    }
    let has_issues_release =
        versions::continues_report(&issue.versions, issue.facts.created_at, &comment);
    let place = Place {
        issue: &issue.facts,
        anchor: Some(&comment.anchor),
        written_at: comment.created_at,
        release: issue.versions.release().filter(|_| has_issues_release),
    };
    let read = read_text(app, &project, comment.number, comment.text).await?;
    let report = report_of(app, project, read, place).await?;
    // Most comments hold no crash and need no row. An edited one gets a row even so, which keeps out
    // an earlier version that arrives late.
    if report.is_none()
        && files.is_empty()
        && stored.is_none()
        && comment.updated_at == comment.created_at
        && via != Via::Changed
    {
        return Ok(true);
    }

    let (mut db, tracker) = lock_with(app, tracker).await?;
    let Some(issue) = issues::by_number(&mut db, tracker.id, comment.number).await? else {
        return Ok(false);
    };
    if issue.gone_at.is_some() || is_hidden(&mut db, &tracker, &issue.facts).await? {
        return Ok(true);
    }
    let stored = issue_texts::get(&mut db, issue.id, comment.id, ITSELF).await?;
    if let Some(stored) = &stored {
        if stored.hash.is_none() || !via.supersedes(comment.updated_at, stored.updated_at) {
            answer_if_created(&mut db, &tracker, &issue, comment.id, via).await?;
            db.commit().await?;
            return Ok(true);
        }
        if via.is_webhook() && stored.updated_at == comment.updated_at && stored.hash != hash {
            Task::Refresh {
                number: comment.number,
            }
            .queue(&mut db, &tracker)
            .await?;
        }
    }
    let version = Version {
        carrier: Carrier {
            comment_id: comment.id,
            written_at: comment.created_at,
            has_issues_release,
            is_news: via.is_news(&tracker, comment.created_at),
        },
        file_id: ITSELF,
        hash,
        updated_at: comment.updated_at,
        report,
    };
    store_comment(&mut db, &tracker, &issue, (version, &files), via).await?;
    db.commit().await?;
    Ok(true)
}

pub async fn forget_comment(app: &App, tracker: &Tracker, number: i64, id: i64) -> Result<()> {
    let (mut db, tracker) = lock_with(app, tracker).await?;
    if let Some(issue) = issues::by_number(&mut db, tracker.id, number).await? {
        let now = Utc::now();
        let version = Version {
            carrier: Carrier {
                comment_id: id,
                written_at: now,
                has_issues_release: false,
                is_news: false,
            },
            file_id: ITSELF,
            hash: None,
            updated_at: now,
            report: None,
        };
        store_comment(&mut db, &tracker, &issue, (version, &[]), Via::Api).await?;
    }
    db.commit().await?;
    Ok(())
}

async fn note_reply(app: &App, tracker: &Tracker, number: i64, release: String) -> Result<()> {
    let (mut db, tracker) = lock_with(app, tracker).await?;
    let issue = issues::by_number(&mut db, tracker.id, number).await?;
    if let Some(issue) =
        issue.filter(|it| it.versions.author.is_some() && it.versions.release().is_none())
    {
        let versions = IssueVersions {
            replied: Some(release),
            ..issue.versions.clone()
        };
        set_versions(&mut db, &tracker, &issue, &versions).await?;
    }
    db.commit().await?;
    Ok(())
}

async fn store_comment(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    (version, files): (Version, &[FileLink]),
    via: Via,
) -> sqlx::Result<()> {
    let clusters = issue_links::clusters_of(db, issue.id).await?;
    let has_lost_file = store_files(db, tracker, issue, (version.carrier, files), via).await?;
    if store_text(db, tracker, issue, version).await? || has_lost_file {
        follow_up(db, tracker, issue.id, clusters, via).await?;
    }
    Ok(())
}
