//! Takes in an issue: its facts, its body and its files.

use super::follow_up::{answer_if_created, follow_up};
use super::text::{Version, is_hidden, set_versions, store_files, store_text};
use super::via::Via;
use crate::app::issues::texts::{self, Place, project_of, read_text, report_of};
use crate::app::issues::tracker_access::lock_with;
use crate::app::issues::{closing, versions};
use crate::app::jobs::task::Task;
use crate::app::{App, Result};
use crate::formats::redact::redact_in_place_with;
use crate::formats::stated::{release_in_title, stated_release};
use crate::model::{
    FileLink, IssueFacts, IssueId, IssueVersions, ProjectSet, StoredIssue, Tracker,
};
use crate::remote::trackers::issue::Issue;
use crate::store::ingest::groups;
use crate::store::issues::issue_files::Carrier;
use crate::store::issues::issue_texts::{self, BODY, ITSELF};
use crate::store::issues::{self, issue_links};
use crate::store::triage::clusters;
use crate::store::{Db, Locked};

pub async fn mirror_issue(app: &App, tracker: &Tracker, issue: Issue, via: Via) -> Result<()> {
    mirror_fetched_issue(app, tracker, issue, via, None).await
}

/// `asked_after` is the issue as it was stored before the tracker was asked for it. Only such an
/// answer is sure to be newer than a closing within the same second, or than a deletion.
pub(in crate::app::issues) async fn mirror_fetched_issue(
    app: &App,
    tracker: &Tracker,
    mut issue: Issue,
    via: Via,
    asked_after: Option<&StoredIssue>,
) -> Result<()> {
    let (number, project) = (issue.facts.number, project_of(app, tracker).await?);
    let via = via.of_text(tracker, issue.facts.created_at);
    let known = issues::by_number(&mut app.db().await?, tracker.id, number).await?;
    issue.ignore_labels(known.as_ref().map_or(&[], |it| &it.labelled));
    let Issue {
        mut facts,
        body: mut text,
        has_unnamed_milestone,
        ..
    } = issue;
    redact_in_place_with(&mut facts.title, &*app.intake.patterns.of(&project)?);
    let (hash, files) = (texts::hash(&text), std::mem::take(&mut text.files));
    if let Some(known) = known.as_ref().filter(|_| via != Via::Created)
        && is_same(&mut app.db().await?, known, &facts, (&hash, &files)).await?
    {
        return Ok(());
    }
    let (author, drafted_for) = (text.author.take(), text.drafted_for.take());
    let read = read_text(app, &project, number, text).await?;
    let program = versions::program(&project);
    let in_title = release_in_title(&facts.title, program);
    let in_body =
        (read.as_ref()).and_then(|it| stated_release(&it.text, &it.reading.crashes, program));
    let replied = known.and_then(|it| it.versions.replied);
    let place = Place {
        issue: &facts,
        anchor: None,
        written_at: facts.created_at,
        release: in_title.as_deref().or(replied.as_deref()),
    };
    let report = report_of(app, project, read, place).await?;

    let (mut db, tracker) = lock_with(app, tracker).await?;
    let before = issues::by_number(&mut db, tracker.id, number).await?;
    let mut needs_fetch = has_unnamed_milestone && facts.closed_at.is_some();
    let mut is_stale = false;
    if let Some(before) = &before {
        if has_unnamed_milestone {
            facts.fix_version.clone_from(&before.facts.fix_version);
        }
        let is_sure = asked_after.is_some_and(|it| {
            (it.gone_at, it.facts.closed_at) == (before.gone_at, before.facts.closed_at)
        });
        if let Some(gone_at) = before.gone_at {
            if !is_sure && (via.is_webhook() || facts.updated_at <= gone_at) {
                return Ok(());
            }
        } else {
            let is_tie = facts.updated_at == before.facts.updated_at;
            let reopens = facts.state.is_open() && !before.facts.state.is_open();
            let is_doubtful = is_tie && reopens && !is_sure && tracker.is_connected;
            is_stale = is_doubtful || !via.supersedes(facts.updated_at, before.facts.updated_at);
            needs_fetch |= is_doubtful && via != Via::Created
                || is_tie
                    && matches!(via, Via::Changed | Via::Mentioned)
                    && !is_same(&mut db, before, &facts, (&hash, &files)).await?;
        }
    }
    if needs_fetch {
        Task::Refresh { number }.queue(&mut db, &tracker).await?;
    }
    if let Some(before) = before.as_ref().filter(|_| is_stale) {
        answer_if_created(&mut db, &tracker, before, BODY, via).await?;
    } else {
        let body = Body {
            version: Version {
                carrier: Carrier {
                    comment_id: BODY,
                    written_at: facts.created_at,
                    has_issues_release: true,
                    is_news: via.is_news(&tracker, facts.created_at),
                },
                file_id: ITSELF,
                hash,
                updated_at: facts.updated_at,
                report,
            },
            files,
            author,
            stated_release: in_body.or(in_title),
            drafted_for,
        };
        store_issue(&mut db, &tracker, before, &facts, body, via).await?;
    }
    db.commit().await?;
    Ok(())
}

pub async fn forget_issue(app: &App, tracker: &Tracker, number: i64) -> Result<()> {
    let (mut db, tracker) = lock_with(app, tracker).await?;
    let issue = issues::mark_gone(&mut db, tracker.id, number).await?;
    let clusters = issue_links::clusters_of(&mut db, issue).await?;
    texts::purge(&mut db, issue).await?;
    follow_up(&mut db, &tracker, issue, clusters, Via::Api).await?;
    db.commit().await?;
    Ok(())
}

/// An issue's body, with what it says of the issue as a whole.
struct Body {
    version: Version,
    files: Vec<FileLink>,
    author: Option<String>,
    stated_release: Option<String>,
    drafted_for: Option<String>,
}

async fn is_same(
    db: &mut Db,
    stored: &StoredIssue,
    facts: &IssueFacts,
    (hash, files): (&Option<Vec<u8>>, &[FileLink]),
) -> sqlx::Result<bool> {
    Ok(stored.facts == *facts
        && (issue_texts::get(db, stored.id, BODY, ITSELF).await?)
            .is_some_and(|body| body.hash == *hash)
        && texts::has_these_files(db, stored.id, BODY, files).await?)
}

async fn store_issue(
    db: &mut Locked,
    tracker: &Tracker,
    before: Option<StoredIssue>,
    facts: &IssueFacts,
    body: Body,
    via: Via,
) -> sqlx::Result<()> {
    let issue = issues::save(db, tracker.id, facts).await?;
    let clusters = issue_links::clusters_of(db, issue.id).await?;
    if is_hidden(db, tracker, facts).await? {
        texts::purge(db, issue.id).await?;
        return follow_up(db, tracker, issue.id, clusters, via).await;
    }
    let versions = IssueVersions {
        author: body.author,
        stated: body.stated_release,
        replied: issue.versions.replied.clone(),
    };
    set_versions(db, tracker, &issue, &versions).await?;
    let mut has_changed = store_files(
        db,
        tracker,
        &issue,
        (body.version.carrier, &body.files),
        via,
    )
    .await?;
    has_changed |= store_text(db, tracker, &issue, body.version).await?;
    if let Some(cluster) = body.drafted_for.filter(|_| before.is_none()) {
        has_changed |= link_draft(db, tracker, issue.id, &cluster).await?;
    }
    if let Some(StoredIssue { facts: before, .. }) = &before {
        has_changed |= (before.state, &before.fix_version, before.is_confidential)
            != (facts.state, &facts.fix_version, facts.is_confidential);
        closing::follow(db, tracker, issue.id, before, facts).await?;
    }
    if has_changed {
        follow_up(db, tracker, issue.id, clusters, via).await?;
    }
    Ok(())
}

/// Links an issue to the cluster for which panicle drafted it. False if the project has none such.
async fn link_draft(
    db: &mut Locked,
    tracker: &Tracker,
    issue: IssueId,
    cluster: &str,
) -> sqlx::Result<bool> {
    let own = ProjectSet::of([tracker.project_id]);
    let Some(cluster) = clusters::resolve(db, cluster, &own).await? else {
        return Ok(false);
    };
    for group in groups::oldest_of_cluster(db, cluster.id, &own, 1).await? {
        issue_links::add(db, issue, group.id).await?;
    }
    Ok(true)
}
