//! Takes in what a tracker says, in any order and any number of times.

use std::cmp::Ordering;

use chrono::{DateTime, SubsecRound, Utc};

use super::closing;
use super::texts::{self, read_text};
use super::tracker_access::lock_with;
use crate::app::alerts::announce::Audience;
use crate::app::ingest::new_report::NewReport;
use crate::app::jobs::task::Task;
use crate::app::{App, Result};
use crate::formats::redact::redact_in_place_with;
use crate::model::{ClusterId, IssueFacts, IssueId, Mode, StoredIssue, Tracker};
use crate::remote::trackers::issue::{Comment, Event, Issue};
use crate::store::issues::issue_texts::{self, BODY, StoredText};
use crate::store::issues::{self, issue_links};
use crate::store::{Db, Locked, projects};

/// How an issue or a comment reached us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Import,
    /// A poll, or a fetch of one issue.
    Api,
    /// A webhook says that it is new.
    Created,
    /// A webhook says that it changed.
    Changed,
    /// A webhook about one of the issue's comments shows it in passing.
    Mentioned,
}

impl Source {
    fn is_webhook(self) -> bool {
        !matches!(self, Self::Import | Self::Api)
    }

    /// Whether a version dated `own` replaces the stored one. Trackers date changes to the second, so
    /// two can tie. The newcomer then wins, unless it is the first version or only shown in passing.
    fn supersedes(self, own: DateTime<Utc>, stored: DateTime<Utc>) -> bool {
        match own.cmp(&stored) {
            Ordering::Equal => !matches!(self, Self::Created | Self::Mentioned),
            order => order.is_gt(),
        }
    }

    /// Whether a text is new enough to be announced and answered. Imported history is not.
    fn is_news(self, tracker: &Tracker, written_at: DateTime<Utc>) -> bool {
        let is_recent = written_at >= tracker.answers_from.trunc_subsecs(0);
        match self {
            Self::Import => false,
            Self::Created => true,
            Self::Changed => is_recent || tracker.imported_at.is_some(),
            Self::Api | Self::Mentioned => is_recent,
        }
    }
}

/// One version of a body or a comment.
struct Version {
    comment_id: i64,
    /// None for a deleted comment.
    hash: Option<Vec<u8>>,
    written_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    report: Option<NewReport>,
}

pub async fn mirror_event(app: &App, tracker: &Tracker, event: Event) -> Result<()> {
    let number = event.number();
    let (issue, comment, source) = match event {
        Event::IssueOpened(issue) => {
            return mirror_issue(app, tracker, issue, Source::Created).await;
        }
        Event::IssueChanged(issue) => {
            return mirror_issue(app, tracker, issue, Source::Changed).await;
        }
        Event::IssueRemoved { .. } => return forget_issue(app, tracker, number).await,
        Event::CommentRemoved(issue, id) => {
            mirror_issue(app, tracker, issue, Source::Mentioned).await?;
            return forget_comment(app, tracker, number, id).await;
        }
        Event::CommentCreated(issue, comment) => (issue, comment, Source::Created),
        Event::CommentChanged(issue, comment) => (issue, comment, Source::Changed),
    };
    mirror_issue(app, tracker, issue, Source::Mentioned).await?;
    mirror_comment(app, tracker, comment, source).await?;
    Ok(())
}

pub async fn mirror_issue(
    app: &App,
    tracker: &Tracker,
    issue: Issue,
    source: Source,
) -> Result<()> {
    let Issue {
        mut facts,
        body,
        has_unnamed_milestone,
        ..
    } = issue;
    let project = projects::by_id(&mut app.db().await?, tracker.project_id).await?;
    if let Some(project) = &project {
        redact_in_place_with(&mut facts.title, &*app.intake.patterns.of(project)?);
    }
    let hash = texts::hash(&body);
    if source != Source::Created {
        let db = &mut app.db().await?;
        if let Some(stored) = issues::by_number(db, tracker.id, facts.number).await?
            && is_same(db, &stored, &facts, &hash).await?
        {
            return Ok(());
        }
    }
    let report = (read_text(
        app,
        tracker.project_id,
        &facts,
        body,
        None,
        facts.created_at,
    ))
    .await?;

    let (mut db, tracker) = lock_with(app, tracker).await?;
    let before = issues::by_number(&mut db, tracker.id, facts.number).await?;
    let mut needs_fetch = has_unnamed_milestone && facts.closed_at.is_some();
    if let Some(before) = &before {
        if has_unnamed_milestone {
            facts.fix_version.clone_from(&before.facts.fix_version);
        }
        if before
            .gone_at
            .is_some_and(|gone_at| source.is_webhook() || facts.updated_at <= gone_at)
        {
            return Ok(());
        }
        needs_fetch |= matches!(source, Source::Changed | Source::Mentioned)
            && facts.updated_at == before.facts.updated_at
            && !is_same(&mut db, before, &facts, &hash).await?;
    }
    if needs_fetch {
        Task::Refresh {
            number: facts.number,
        }
        .queue(&mut db, &tracker)
        .await?;
    }
    let version = Version {
        comment_id: BODY,
        hash,
        written_at: facts.created_at,
        updated_at: facts.updated_at,
        report,
    };
    match before {
        Some(before)
            if before.gone_at.is_none()
                && !source.supersedes(facts.updated_at, before.facts.updated_at) =>
        {
            answer_if_created(&mut db, &tracker, &before, BODY, source).await?;
        }
        before => store_issue(&mut db, &tracker, before, &facts, version, source).await?,
    }
    db.commit().await?;
    Ok(())
}

/// False if its issue is not known yet.
pub async fn mirror_comment(
    app: &App,
    tracker: &Tracker,
    comment: Comment,
    source: Source,
) -> Result<bool> {
    let hash = texts::hash(&comment.text);
    let mut db = app.db().await?;
    let Some(issue) = issues::by_number(&mut db, tracker.id, comment.number).await? else {
        return Ok(false);
    };
    let stored = issue_texts::get(&mut db, issue.id, comment.id).await?;
    drop(db);
    let is_same =
        |stored: &StoredText| stored.hash == hash && stored.updated_at == comment.updated_at;
    if source != Source::Created && stored.as_ref().is_some_and(is_same) {
        return Ok(true);
    }
    let anchor = Some(comment.anchor.as_str());
    let report = (read_text(
        app,
        tracker.project_id,
        &issue.facts,
        comment.text,
        anchor,
        comment.created_at,
    ))
    .await?;
    // Most comments hold no crash and need no row. An edited one gets a row even so, which keeps out
    // an earlier version that arrives late.
    if report.is_none()
        && stored.is_none()
        && comment.updated_at == comment.created_at
        && source != Source::Changed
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
    let stored = issue_texts::get(&mut db, issue.id, comment.id).await?;
    if let Some(stored) = &stored {
        if stored.hash.is_none() || !source.supersedes(comment.updated_at, stored.updated_at) {
            answer_if_created(&mut db, &tracker, &issue, comment.id, source).await?;
            db.commit().await?;
            return Ok(true);
        }
        if source.is_webhook() && stored.updated_at == comment.updated_at && stored.hash != hash {
            Task::Refresh {
                number: comment.number,
            }
            .queue(&mut db, &tracker)
            .await?;
        }
    }
    let version = Version {
        comment_id: comment.id,
        hash,
        written_at: comment.created_at,
        updated_at: comment.updated_at,
        report,
    };
    store_comment(&mut db, &tracker, &issue, version, source).await?;
    db.commit().await?;
    Ok(true)
}

pub async fn forget_issue(app: &App, tracker: &Tracker, number: i64) -> Result<()> {
    let (mut db, tracker) = lock_with(app, tracker).await?;
    let issue = issues::mark_gone(&mut db, tracker.id, number).await?;
    let clusters = issue_links::clusters_of(&mut db, issue).await?;
    texts::purge(&mut db, issue).await?;
    follow_up(&mut db, &tracker, issue, clusters, Source::Api).await?;
    db.commit().await?;
    Ok(())
}

pub async fn forget_comment(app: &App, tracker: &Tracker, number: i64, id: i64) -> Result<()> {
    let (mut db, tracker) = lock_with(app, tracker).await?;
    if let Some(issue) = issues::by_number(&mut db, tracker.id, number).await? {
        let now = Utc::now();
        let version = Version {
            comment_id: id,
            hash: None,
            written_at: now,
            updated_at: now,
            report: None,
        };
        store_comment(&mut db, &tracker, &issue, version, Source::Api).await?;
    }
    db.commit().await?;
    Ok(())
}

async fn is_same(
    db: &mut Db,
    stored: &StoredIssue,
    facts: &IssueFacts,
    hash: &Option<Vec<u8>>,
) -> sqlx::Result<bool> {
    Ok(stored.facts == *facts
        && (issue_texts::get(db, stored.id, BODY).await?).is_some_and(|body| body.hash == *hash))
}

/// Whether the issue is confidential and its project public, so that nothing of it may be kept.
pub(super) async fn is_hidden(
    db: &mut Db,
    tracker: &Tracker,
    issue: &IssueFacts,
) -> sqlx::Result<bool> {
    Ok(issue.is_confidential
        && (projects::by_id(db, tracker.project_id).await?).is_none_or(|project| project.is_public))
}

async fn store_issue(
    db: &mut Locked,
    tracker: &Tracker,
    before: Option<StoredIssue>,
    facts: &IssueFacts,
    body: Version,
    source: Source,
) -> sqlx::Result<()> {
    let issue = issues::save(db, tracker.id, facts).await?;
    let clusters = issue_links::clusters_of(db, issue.id).await?;
    if is_hidden(db, tracker, facts).await? {
        texts::purge(db, issue.id).await?;
        return follow_up(db, tracker, issue.id, clusters, source).await;
    }
    let mut has_changed = store_text(db, tracker, &issue, body, source).await?;
    if let Some(StoredIssue { facts: before, .. }) = &before {
        has_changed |= (before.state, &before.fix_version, before.is_confidential)
            != (facts.state, &facts.fix_version, facts.is_confidential);
        closing::follow(db, tracker, issue.id, before, facts).await?;
    }
    if has_changed {
        follow_up(db, tracker, issue.id, clusters, source).await?;
    }
    Ok(())
}

async fn store_comment(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    version: Version,
    source: Source,
) -> sqlx::Result<()> {
    let clusters = issue_links::clusters_of(db, issue.id).await?;
    if store_text(db, tracker, issue, version, source).await? {
        follow_up(db, tracker, issue.id, clusters, source).await?;
    }
    Ok(())
}

/// True if the issue gained or lost a report.
async fn store_text(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    version: Version,
    source: Source,
) -> sqlx::Result<bool> {
    let stored = issue_texts::get(db, issue.id, version.comment_id).await?;
    let text = StoredText {
        issue_id: issue.id,
        comment_id: version.comment_id,
        hash: version.hash,
        updated_at: version.updated_at,
        report_id: stored.as_ref().and_then(|stored| stored.report_id),
    };
    if stored.is_some_and(|stored| stored.hash == text.hash) {
        issue_texts::save(db, &text).await?;
        return Ok(false);
    }
    let had_report = text.report_id.is_some();
    let is_news = source.is_news(tracker, version.written_at);
    let audience = match (is_news, issue.facts.is_confidential) {
        (false, _) => Audience::Nobody,
        (true, true) => Audience::Project,
        (true, false) => Audience::Everyone,
    };
    texts::replace(db, text, version.report.as_ref(), audience).await?;
    if is_news && !had_report && tracker.mode != Mode::Read {
        issues::want_answer(db, issue.id, version.comment_id).await?;
    }
    Ok(had_report || version.report.is_some())
}

/// Answers a new text that is stored already: an import, which answers nothing, may have read it
/// just before its webhook came.
async fn answer_if_created(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    comment: i64,
    source: Source,
) -> sqlx::Result<()> {
    if source == Source::Created && tracker.mode != Mode::Read && !issue.wants_answer {
        issues::want_answer(db, issue.id, comment).await?;
        queue_answers(db, tracker, issue.id, &[]).await?;
    }
    Ok(())
}

/// Settles statuses and answers after an issue changed. `clusters` are those it had before. An
/// import does this once, at its end, when every issue is known.
async fn follow_up(
    db: &mut Locked,
    tracker: &Tracker,
    issue: IssueId,
    mut clusters: Vec<ClusterId>,
    source: Source,
) -> sqlx::Result<()> {
    if source == Source::Import {
        return Ok(());
    }
    clusters.extend(issue_links::clusters_of(db, issue).await?);
    clusters.sort_unstable();
    clusters.dedup();
    for &cluster in &clusters {
        closing::resolve_if_done(db, tracker.project_id, cluster, None).await?;
    }
    queue_answers(db, tracker, issue, &clusters).await
}

pub(super) async fn queue_answers(
    db: &mut Locked,
    tracker: &Tracker,
    issue: IssueId,
    clusters: &[ClusterId],
) -> sqlx::Result<()> {
    for number in issue_links::answers_touched(db, tracker.id, issue, clusters).await? {
        Task::Answer { number }.queue(db, tracker).await?;
    }
    Ok(())
}
