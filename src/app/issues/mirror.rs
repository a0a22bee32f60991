//! Takes in what a tracker says, in any order and any number of times.

use std::cmp::Ordering;

use chrono::{DateTime, SubsecRound, Utc};

use super::texts::{self, Place, project_of, read_text, report_of};
use super::tracker_access::lock_with;
use super::{closing, versions};
use crate::app::alerts::announce::Audience;
use crate::app::ingest::new_report::NewReport;
use crate::app::jobs::task::Task;
use crate::app::{App, Result};
use crate::formats::redact::redact_in_place_with;
use crate::formats::stated::{release_in_title, stated_release};
use crate::model::{
    ClusterId, FileLink, IssueFacts, IssueId, IssueVersions, Mode, ProjectSet, StoredIssue, Tracker,
};
use crate::remote::trackers::issue::{Comment, Event, Issue};
use crate::store::ingest::groups;
use crate::store::issues::issue_files::Carrier;
use crate::store::issues::issue_texts::{self, BODY, ITSELF, StoredText};
use crate::store::issues::{self, issue_links};
use crate::store::triage::clusters;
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

    /// An import can be the first to see a text that was written after the tracker was connected.
    /// That is no history.
    fn of_text(self, tracker: &Tracker, written_at: DateTime<Utc>) -> Self {
        let is_recent = match tracker.imported_at {
            Some(_) => written_at >= tracker.answers_from.trunc_subsecs(0),
            None => written_at > tracker.answers_from,
        };
        if self == Self::Import && tracker.is_connected && is_recent {
            Self::Api
        } else {
            self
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

/// One version of a body, a comment or a file.
pub(super) struct Version {
    pub carrier: Carrier,
    pub file_id: i64,
    /// None for a deleted comment.
    pub hash: Option<Vec<u8>>,
    pub updated_at: DateTime<Utc>,
    pub report: Option<NewReport>,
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
    mirror_fetched_issue(app, tracker, issue, source, None).await
}

/// `asked_after` is the issue as it was stored before the tracker was asked for it. Only such an
/// answer is sure to be newer than a closing within the same second, or than a deletion.
pub(super) async fn mirror_fetched_issue(
    app: &App,
    tracker: &Tracker,
    mut issue: Issue,
    source: Source,
    asked_after: Option<&StoredIssue>,
) -> Result<()> {
    let (number, project) = (issue.facts.number, project_of(app, tracker).await?);
    let source = source.of_text(tracker, issue.facts.created_at);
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
    if let Some(known) = known.as_ref().filter(|_| source != Source::Created)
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
            if !is_sure && (source.is_webhook() || facts.updated_at <= gone_at) {
                return Ok(());
            }
        } else {
            let is_tie = facts.updated_at == before.facts.updated_at;
            let reopens = facts.state.is_open() && !before.facts.state.is_open();
            let is_doubtful = is_tie && reopens && !is_sure && tracker.is_connected;
            is_stale = is_doubtful || !source.supersedes(facts.updated_at, before.facts.updated_at);
            needs_fetch |= is_doubtful && source != Source::Created
                || is_tie
                    && matches!(source, Source::Changed | Source::Mentioned)
                    && !is_same(&mut db, before, &facts, (&hash, &files)).await?;
        }
    }
    if needs_fetch {
        Task::Refresh { number }.queue(&mut db, &tracker).await?;
    }
    if let Some(before) = before.as_ref().filter(|_| is_stale) {
        answer_if_created(&mut db, &tracker, before, BODY, source).await?;
    } else {
        let body = Body {
            version: Version {
                carrier: Carrier {
                    comment_id: BODY,
                    written_at: facts.created_at,
                    has_issues_release: true,
                    is_news: source.is_news(&tracker, facts.created_at),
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
        store_issue(&mut db, &tracker, before, &facts, body, source).await?;
    }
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

/// False if its issue is not known yet.
pub async fn mirror_comment(
    app: &App,
    tracker: &Tracker,
    mut comment: Comment,
    source: Source,
) -> Result<bool> {
    let (hash, files) = (
        texts::hash(&comment.text),
        std::mem::take(&mut comment.text.files),
    );
    let source = source.of_text(tracker, comment.created_at);
    let mut db = app.db().await?;
    let Some(issue) = issues::by_number(&mut db, tracker.id, comment.number).await? else {
        return Ok(false);
    };
    let stored = issue_texts::get(&mut db, issue.id, comment.id, ITSELF).await?;
    let is_same =
        |stored: &StoredText| stored.hash == hash && stored.updated_at == comment.updated_at;
    if source != Source::Created
        && stored.as_ref().is_some_and(is_same)
        && texts::has_these_files(&mut db, issue.id, comment.id, &files).await?
    {
        return Ok(true);
    }
    drop(db);
    let project = project_of(app, tracker).await?;
    if source != Source::Import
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
    let stored = issue_texts::get(&mut db, issue.id, comment.id, ITSELF).await?;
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
        carrier: Carrier {
            comment_id: comment.id,
            written_at: comment.created_at,
            has_issues_release,
            is_news: source.is_news(&tracker, comment.created_at),
        },
        file_id: ITSELF,
        hash,
        updated_at: comment.updated_at,
        report,
    };
    store_comment(&mut db, &tracker, &issue, (version, &files), source).await?;
    db.commit().await?;
    Ok(true)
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

/// A crash keeps the release that it was stored with, so a change has the issue read again.
async fn set_versions(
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
        store_comment(&mut db, &tracker, &issue, (version, &[]), Source::Api).await?;
    }
    db.commit().await?;
    Ok(())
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
    body: Body,
    source: Source,
) -> sqlx::Result<()> {
    let issue = issues::save(db, tracker.id, facts).await?;
    let clusters = issue_links::clusters_of(db, issue.id).await?;
    if is_hidden(db, tracker, facts).await? {
        texts::purge(db, issue.id).await?;
        return follow_up(db, tracker, issue.id, clusters, source).await;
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
        source,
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
        follow_up(db, tracker, issue.id, clusters, source).await?;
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

async fn store_comment(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    (version, files): (Version, &[FileLink]),
    source: Source,
) -> sqlx::Result<()> {
    let clusters = issue_links::clusters_of(db, issue.id).await?;
    let has_lost_file = store_files(db, tracker, issue, (version.carrier, files), source).await?;
    if store_text(db, tracker, issue, version).await? || has_lost_file {
        follow_up(db, tracker, issue.id, clusters, source).await?;
    }
    Ok(())
}

/// True if the text lost a file. Not every webhook lists attachments, so only the API can say so.
async fn store_files(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    files: (Carrier, &[FileLink]),
    source: Source,
) -> sqlx::Result<bool> {
    let changes = texts::set_files(db, issue.id, files, !source.is_webhook()).await?;
    if changes.has_new && source != Source::Import {
        Task::ReadFiles.queue(db, tracker).await?;
    }
    if changes.has_dropped && source.is_webhook() {
        Task::Refresh {
            number: issue.facts.number,
        }
        .queue(db, tracker)
        .await?;
    }
    Ok(changes.has_dropped)
}

/// True if the issue gained or lost a report.
pub(super) async fn store_text(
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
pub(super) async fn follow_up(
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
