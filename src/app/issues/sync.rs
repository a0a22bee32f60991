//! Imports and polls, one page at a step, so that either can stop anywhere and go on from there.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::closing::settle_import;
use super::mirror::{Source, mirror_comment, mirror_issue};
use super::post::review_answers;
use super::refresh::{mirror_thread, refresh};
use super::session::{close_session, open_session, save_findings};
use crate::app::App;
use crate::model::{Pass, PassKind, Stage, Tracker};
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::trackers::client::Client;
use crate::store::issues::{self, issue_texts, trackers};

/// A poll looks this far back, for clocks that differ and listings that lag.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);
const AUDIT_INTERVAL: TimeDelta = TimeDelta::days(7);
/// How many answers a poll checks for merges, splits and fixes. A full listing checks all.
const REVIEWED_BY_POLL: i64 = 100;

/// Gives the time until the next step.
pub(in crate::app) async fn sync(app: &App, tracker: &Tracker) -> Result<Duration> {
    let mut client = open_session(app, tracker).await?;
    let outcome = take_step(app, &mut client, tracker).await;
    close_session(app, client, outcome).await
}

async fn take_step(app: &App, client: &mut Client, tracker: &Tracker) -> Result<Duration> {
    let mut pass = match tracker.pass.as_deref() {
        Some(pass) if !tracker.import_wanted => pass.clone(),
        _ => begin_pass(app, client).await?,
    };
    let source = if pass.kind == PassKind::Import {
        Source::Import
    } else {
        Source::Api
    };
    let since = (tracker.polled_at.filter(|_| pass.kind == PassKind::Poll)).map(|at| at - OVERLAP);
    match (pass.threads.pop(), pass.stage) {
        (Some(number), _) => {
            pass.comments_read += read_thread(app, client, number, source, pass.stage).await?
        }
        (None, Stage::Issues) => read_issues(app, client, &mut pass, since, source).await?,
        (None, Stage::Comments) => read_comments(app, client, &mut pass, since, source).await?,
        (None, Stage::Missing) => {
            // Pages shift when something is deleted, so each absence is checked by itself.
            if pass.kind != PassKind::Poll {
                pass.threads =
                    issues::unseen(&mut app.db().await?, tracker.id, pass.started_at).await?;
            }
            pass.stage = Stage::End;
        }
        (None, Stage::End) => {
            end_pass(app, &client.tracker, &pass).await?;
            return Ok(app.poll_interval);
        }
    }
    trackers::save_pass(&mut app.db().await?, tracker.id, &pass).await?;
    Ok(client.rest)
}

async fn begin_pass(app: &App, client: &mut Client) -> Result<Pass> {
    let started_at = trackers::now(&mut app.db().await?).await?;
    let kind = match client.tracker.listed_at {
        Some(listed_at) if !client.tracker.import_wanted => {
            if started_at - listed_at > AUDIT_INTERVAL {
                PassKind::Audit
            } else {
                PassKind::Poll
            }
        }
        _ => PassKind::Import,
    };
    if kind != PassKind::Poll {
        // A token may reach the issues and not the repository. The listing will tell.
        match client.identify().await {
            Err(Failure::Missing(_) | Failure::Refused(_)) => {}
            other => other?,
        }
        save_findings(app, client).await?;
    }
    Ok(Pass {
        kind,
        started_at,
        stage: Stage::Issues,
        cursor: None,
        threads: Vec::new(),
        issues_read: 0,
        comments_read: 0,
    })
}

async fn read_issues(
    app: &App,
    client: &mut Client,
    pass: &mut Pass,
    since: Option<DateTime<Utc>>,
    source: Source,
) -> Result<()> {
    let page = client.issues(since, pass.cursor.take()).await?;
    let numbers: Vec<_> = page.items.iter().map(|issue| issue.facts.number).collect();
    for issue in page.items {
        if issue.may_have_comments && !client.lists_comments() {
            pass.threads.push(issue.facts.number);
        }
        mirror_issue(app, &client.tracker, issue, source).await?;
    }
    issues::mark_seen(&mut app.db().await?, client.tracker.id, &numbers).await?;
    pass.issues_read += numbers.len() as u64;
    pass.cursor = page.next;
    if pass.cursor.is_none() {
        pass.stage = Stage::Comments;
    }
    Ok(())
}

async fn read_comments(
    app: &App,
    client: &mut Client,
    pass: &mut Pass,
    since: Option<DateTime<Utc>>,
    source: Source,
) -> Result<()> {
    let page = client.comments(since, pass.cursor.take()).await?;
    let seen: Vec<_> = page
        .items
        .iter()
        .map(|comment| (comment.number, comment.id))
        .collect();
    for comment in page.items {
        let number = comment.number;
        let is_known = mirror_comment(app, &client.tracker, comment, source).await?;
        if !is_known && !pass.threads.contains(&number) {
            pass.threads.push(number);
        }
    }
    issue_texts::mark_seen(&mut app.db().await?, client.tracker.id, &seen).await?;
    pass.comments_read += seen.len() as u64;
    pass.cursor = page.next;
    if pass.cursor.is_none() {
        pass.stage = Stage::Missing;
    }
    Ok(())
}

/// Gives the number of comments that it adds to the pass.
async fn read_thread(
    app: &App,
    client: &mut Client,
    number: i64,
    source: Source,
    stage: Stage,
) -> Result<u64> {
    let was_just_listed = stage != Stage::End && !client.lists_comments();
    if was_just_listed
        && let Some(read) = unless_missing(mirror_thread(app, client, number, source).await)?
    {
        return Ok(read);
    }
    refresh(app, client, number, source).await?;
    Ok(0)
}

async fn end_pass(app: &App, tracker: &Tracker, pass: &Pass) -> Result<()> {
    if pass.kind == PassKind::Import {
        settle_import(app, tracker).await?;
    }
    review_answers(
        app,
        tracker,
        (pass.kind == PassKind::Poll).then_some(REVIEWED_BY_POLL),
    )
    .await?;
    Ok(trackers::end_pass(&mut app.db().await?, tracker.id, pass).await?)
}
