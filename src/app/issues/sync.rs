//! Imports and polls, one page at a step, so that either can stop anywhere and go on from there. A
//! full listing makes way for a poll whenever one is due.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::closing::settle_import;
use super::files::read_next_file;
use super::listing::{FAILURES_BORNE, Items, next_page};
use super::mirror::{Via, mirror_comment, mirror_issue};
use super::post::review_answers;
use super::refresh::{mirror_thread, refresh};
use super::session::{close_session, open_session};
use crate::app::App;
use crate::app::jobs::task::Task;
use crate::model::{Idle, Pass, PassKind, Stage, Tracker};
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::trackers::client::Client;
use crate::remote::trackers::issue::{Comment, Issue};
use crate::store::issues::{self, issue_files, issue_texts, trackers};

/// A poll looks this far back, for clocks that differ and listings that lag.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);
const AUDIT_INTERVAL: TimeDelta = TimeDelta::days(7);
/// A pass checks this often that the repository's name has not gone to another.
const CONFIRM_INTERVAL: TimeDelta = TimeDelta::seconds(30);
/// How many answers a poll checks for merges, splits and fixes. A full listing checks all.
const REVIEWED_BY_POLL: i64 = 100;
/// A poll leaves so many percent of the rate limit for answers, and a full listing more, for polls.
const LEFT_BY_POLL: i64 = 2;
const LEFT_BY_LISTING: i64 = 10;
/// Twice the requests of an idle poll, so that polls take half of a small rate limit.
const POLL_COST: u32 = 6;
/// More issues than this are not deleted on the word of one listing.
const MOST_VANISHED: usize = 10;

/// Gives the time until the next step.
pub(in crate::app) async fn sync(app: &App, tracker: &Tracker) -> Result<Duration> {
    let mut client = open_session(app, tracker).await?;
    let outcome = take_step(app, &mut client, tracker).await;
    close_session(app, client, outcome).await
}

async fn take_step(app: &App, client: &mut Client, tracker: &Tracker) -> Result<Duration> {
    let now = trackers::now(&mut app.db().await?).await?;
    let mut pass = match (tracker.poll.as_deref(), tracker.pass.as_deref()) {
        _ if tracker.import_wanted => begin_listing(app, tracker, PassKind::Import, now).await?,
        (Some(poll), _) => poll.clone(),
        (None, Some(listing)) if tracker.poll_due_at <= now => {
            new_poll(tracker, listing.started_at, now)
        }
        (None, Some(listing)) => match listing.rests_until.filter(|&until| until > now) {
            Some(until) => {
                return Ok((until.min(tracker.poll_due_at) - now)
                    .to_std()
                    .unwrap_or_default());
            }
            None => listing.clone(),
        },
        (None, None) => match tracker.listed_at {
            None => begin_listing(app, tracker, PassKind::Import, now).await?,
            Some(at) if now - at > AUDIT_INTERVAL => {
                begin_listing(app, tracker, PassKind::Audit, now).await?
            }
            Some(at) => new_poll(tracker, at, now),
        },
    };
    let before = pass.clone();
    match advance(app, client, &mut pass, now).await {
        Ok(Progress::Ended(wait)) => Ok(wait),
        Ok(Progress::Made) if pass.kind == PassKind::Poll => {
            trackers::save_pass(&mut app.db().await?, tracker.id, &pass).await?;
            Ok(client.rest(LEFT_BY_POLL))
        }
        Ok(Progress::Made) => {
            pass.rests_until = Some(now + client.rest(LEFT_BY_LISTING));
            trackers::save_pass(&mut app.db().await?, tracker.id, &pass).await?;
            Ok(Duration::ZERO)
        }
        Err(failure) => {
            let is_transient = matches!(failure, Failure::Transient { .. });
            let failed = Pass {
                failures: before.failures.saturating_add(is_transient.into()),
                confirmed_at: None,
                ..before
            };
            trackers::save_pass(&mut app.db().await?, tracker.id, &failed).await?;
            Err(failure)
        }
    }
}

async fn begin_listing(
    app: &App,
    tracker: &Tracker,
    kind: PassKind,
    now: DateTime<Utc>,
) -> Result<Pass> {
    let db = &mut app.db().await?;
    trackers::begin_listing(db, tracker.id).await?;
    trackers::poll_after(db, tracker.id, app.poll_interval).await?;
    if kind == PassKind::Import {
        issue_files::retry(db, tracker.id).await?;
    }
    Ok(Pass::new(kind, now))
}

/// `listed_at` is when the latest full listing began.
fn new_poll(tracker: &Tracker, listed_at: DateTime<Utc>, now: DateTime<Utc>) -> Pass {
    let idle = tracker.idle.as_deref().cloned().unwrap_or(Idle {
        since: tracker.polled_at.unwrap_or(listed_at) - OVERLAP,
        issues_etag: None,
        comments_etag: None,
    });
    Pass {
        since: Some(idle.since),
        idle: Some(idle),
        ..Pass::new(PassKind::Poll, now)
    }
}

enum Progress {
    Made,
    /// With the time until the next step.
    Ended(Duration),
}

async fn advance(
    app: &App,
    client: &mut Client,
    pass: &mut Pass,
    now: DateTime<Utc>,
) -> Result<Progress> {
    let is_poll = pass.kind == PassKind::Poll;
    match pass.confirmed_at {
        Some(at) if now - at < CONFIRM_INTERVAL => client.is_confirmed = true,
        None if !is_poll => client.try_to_identify().await?,
        _ => client.confirm().await?,
    }
    pass.confirmed_at = pass
        .confirmed_at
        .filter(|&at| now - at < CONFIRM_INTERVAL)
        .or(Some(now));
    let via = if pass.kind == PassKind::Import {
        Via::Import
    } else {
        Via::Api
    };
    match (pass.threads.pop(), pass.stage) {
        (Some(number), _) => read_thread(app, client, pass, number, via).await?,
        (None, Stage::Comments) if !client.lists_comments() => pass.stage = Stage::Missing,
        (None, Stage::Issues | Stage::Comments) => {
            let Some(page) = next_page(client, pass).await? else {
                return Ok(Progress::Made);
            };
            match page.items {
                Items::Issues(issues) => take_issues(app, client, pass, issues, via).await?,
                Items::Comments(comments) => {
                    take_comments(app, &client.tracker, pass, comments, via).await?
                }
            }
            if page.has_skipped {
                trackers::note_skipped(&mut app.db().await?, client.tracker.id).await?;
            }
        }
        (None, _) if is_poll => {}
        (None, Stage::Missing) => {
            pass.threads = missing(app, &client.tracker, pass).await?;
            pass.stage = Stage::End;
        }
        (None, Stage::End) => {
            // Statuses are settled from all issues at once, so the import waits for their files.
            let has_read_file =
                via == Via::Import && read_next_file(app, client).await? == Some(Duration::ZERO);
            if !has_read_file {
                return end_listing(app, &client.tracker, pass).await;
            }
        }
    }
    if is_poll && pass.threads.is_empty() && matches!(pass.stage, Stage::Missing | Stage::End) {
        return end_poll(app, client, pass).await;
    }
    Ok(Progress::Made)
}

async fn take_issues(
    app: &App,
    client: &Client,
    pass: &mut Pass,
    listed: Vec<Issue>,
    via: Via,
) -> Result<()> {
    let tracker = &client.tracker;
    let counts = Vec::from_iter(listed.iter().map(|it| (it.facts.number, it.comment_count)));
    let polled_until = tracker.polled_at.map(|at| at - OVERLAP);
    let (mut threads, mut old) = (Vec::new(), Vec::new());
    for issue in listed {
        if issue.may_have_comments && !client.lists_comments() && tracker.can_read_comments() {
            threads.push(issue.facts.number);
            if pass.kind == PassKind::Audit && Some(issue.facts.updated_at) < polled_until {
                old.push((issue.facts.number, issue.comment_count));
            }
        }
        mirror_issue(app, tracker, issue, via).await?;
    }
    let db = &mut app.db().await?;
    let mut unchanged = Vec::new();
    for known in issues::mark_seen(db, tracker.id, &counts).await? {
        if known.is_gone {
            // The page may be older than the deletion, so the issue is asked for by itself.
            threads.push(known.number);
        } else if known.comment_count.is_some()
            && old.contains(&(known.number, known.comment_count))
        {
            // Polls have read each change to its comments, but for a deletion, which the count shows.
            unchanged.push(known.number);
        }
    }
    issue_texts::mark_unchanged(db, tracker.id, &unchanged).await?;
    threads.sort_unstable();
    threads.dedup();
    pass.threads.extend(
        threads
            .into_iter()
            .filter(|number| !unchanged.contains(number)),
    );
    pass.issues_read += counts.len() as u64;
    Ok(())
}

async fn take_comments(
    app: &App,
    tracker: &Tracker,
    pass: &mut Pass,
    listed: Vec<Comment>,
    via: Via,
) -> Result<()> {
    let seen = Vec::from_iter(listed.iter().map(|it| (it.number, it.id)));
    for comment in listed {
        let number = comment.number;
        let is_known = mirror_comment(app, tracker, comment, via).await?;
        if !is_known && !pass.threads.contains(&number) {
            pass.threads.push(number);
        }
    }
    issue_texts::mark_seen(&mut app.db().await?, tracker.id, &seen).await?;
    pass.comments_read += seen.len() as u64;
    Ok(())
}

/// An issue that keeps failing gets a job of its own, so that the pass can go on.
async fn read_thread(
    app: &App,
    client: &mut Client,
    pass: &mut Pass,
    number: i64,
    via: Via,
) -> Result<()> {
    let stored = issues::by_number(&mut app.db().await?, client.tracker.id, number).await?;
    let was_just_listed = pass.stage != Stage::End
        && !client.lists_comments()
        && stored.is_some_and(|issue| issue.gone_at.is_none());
    let reading = async {
        if was_just_listed
            && let Some(read) = unless_missing(mirror_thread(app, client, number, via).await)?
        {
            return Ok(read);
        }
        refresh(app, client, number, via).await.map(|_| 0)
    };
    match reading.await {
        Ok(read) => pass.comments_read += read,
        Err(Failure::Transient { .. })
            if pass.failures >= FAILURES_BORNE && client.identify().await.is_ok() =>
        {
            Task::Refresh { number }
                .queue(&mut app.db().await?, &client.tracker)
                .await?;
        }
        Err(failure) => return Err(failure),
    }
    pass.failures = 0;
    Ok(())
}

/// The issues of which a full listing missed something. Pages shift when something is deleted, so
/// each is then asked for by itself. Where many have vanished at once, an owner is asked first.
async fn missing(app: &App, tracker: &Tracker, pass: &Pass) -> Result<Vec<i64>> {
    let db = &mut app.db().await?;
    let holdings = issues::holdings(db, tracker.id, pass.started_at).await?;
    let vanished = Vec::from_iter(
        holdings
            .iter()
            .filter(|it| it.is_unseen)
            .map(|it| it.number),
    );
    let is_most = vanished.len() > 2 && vanished.len() * 2 > holdings.len();
    let are_many = vanished.len() > MOST_VANISHED || is_most || pass.issues_read == 0;
    trackers::set_vanished(db, tracker.id, if are_many { &vanished[..] } else { &[] }).await?;
    let is_due = |it: &&issues::Holding| {
        if it.is_unseen {
            !are_many
        } else {
            it.has_unseen_comment
        }
    };
    Ok(holdings.iter().filter(is_due).map(|it| it.number).collect())
}

async fn end_listing(app: &App, tracker: &Tracker, pass: &Pass) -> Result<Progress> {
    if pass.kind == PassKind::Import {
        settle_import(app, tracker).await?;
    }
    review_answers(app, tracker, None).await?;
    let db = &mut app.db().await?;
    Task::ReadFiles.queue(db, tracker).await?;
    trackers::end_listing(db, tracker.id, pass).await?;
    Ok(Progress::Ended(app.poll_interval))
}

async fn end_poll(app: &App, client: &Client, poll: &Pass) -> Result<Progress> {
    let tracker = &client.tracker;
    review_answers(app, tracker, Some(REVIEWED_BY_POLL)).await?;
    let affordable = client.allowance.map(|it| it.interval_for(POLL_COST));
    let wait = app.poll_interval.max(affordable.unwrap_or_default());
    let db = &mut app.db().await?;
    trackers::poll_after(db, tracker.id, wait).await?;
    trackers::end_poll(db, tracker.id, poll).await?;
    Ok(Progress::Ended(if tracker.pass.is_some() {
        Duration::ZERO
    } else {
        wait
    }))
}
