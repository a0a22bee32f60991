//! A project's job: it fetches the repository, queues stored crashes, reads what is due, and
//! groups again by what that showed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};

use super::fetching::{blocking, fetch, shelf};
use super::reader::Subject;
use crate::app::App;
use crate::app::alerts::announce::{self, Arrived, Audience};
use crate::app::ingest::search::Search;
use crate::app::issues::requeue::{doubt_release, queue_answers_near};
use crate::app::regroup::review::reconsider;
use crate::model::{Project, ProjectId, ProjectSet, Repository};
use crate::remote::failure::Result;
use crate::remote::git::is_mirror;
use crate::store::ingest::groups;
use crate::store::projects;
use crate::store::source::queue::{self, Due};
use crate::store::source::readings::{self, Findings};
use crate::store::source::repositories;

const WAIT_FOR_A_READER: Duration = Duration::from_millis(200);
/// Few enough that arriving reports do not wait long for the lock.
const GROUPS_AT_A_TIME: i64 = 50;
const STACKS_AT_A_TIME: i64 = 20;
/// After this long no further stack is begun, so that a new one soon gets its turn.
const STEP: Duration = Duration::from_secs(2);
/// A regression that a reading shows is news only if its crash is this recent.
const NEWS_WITHIN: TimeDelta = TimeDelta::days(1);

/// Takes one step, and gives the time until the next, if there is to be one.
pub async fn step(app: &App, project: ProjectId) -> Result<Option<Duration>> {
    let Ok(_permit) = app.source.jobs.try_acquire() else {
        return Ok(Some(WAIT_FOR_A_READER));
    };
    let Some(project) = projects::by_id(&mut app.db().await?, project).await? else {
        return Ok(None);
    };
    let backlog =
        queue::next_of_backlog(&mut app.db().await?, project.id, GROUPS_AT_A_TIME).await?;
    if let Some(step) = backlog {
        let mut db = app.lock.begin().await?;
        queue::take_step(&mut db, project.id, step).await?;
        db.commit().await?;
        return Ok(Some(Duration::ZERO));
    }
    let repository = repositories::of_project(&mut app.db().await?, project.id).await?;
    let mut next_fetch = None;
    if let Some(repository) = &repository
        && let Some(folder) = app.source.folder_of(repository)
    {
        let since = repository
            .tried_at
            .map(|at| (Utc::now() - at).to_std().unwrap_or_default());
        let wait = since.map_or(Duration::ZERO, |since| {
            app.poll_interval.saturating_sub(since)
        });
        let is_here = repository.is_local() || is_mirror(&folder);
        let has_failed = repository.error.is_some();
        // Another server may have made the last fetch, into a mirror of its own.
        let is_behind = !is_here || !app.source.has_fetched(repository);
        if wait.is_zero() || is_behind && !has_failed {
            fetch(app, repository, folder).await?;
            // What is due goes first, however long the fetch took.
            let fetched = repositories::of_project(&mut app.db().await?, project.id).await?;
            if let Some(fetched) = fetched.filter(|it| it.error.is_none()) {
                app.source.note_fetched(&fetched);
                let _ = read_due(app, &project, Some(&fetched)).await?
                    || review_next(app, project.id).await?;
            }
            return Ok(Some(WAIT_FOR_A_READER));
        }
        next_fetch = Some(wait);
        if !is_here || repository.head.is_none() {
            return Ok(next_fetch);
        }
    }
    let has_worked =
        read_due(app, &project, repository.as_ref()).await? || review_next(app, project.id).await?;
    Ok(if has_worked {
        Some(Duration::ZERO)
    } else {
        next_fetch
    })
}

enum Reached {
    End,
    /// The repository has moved on since it was last fetched, as one on the server does.
    AnotherHead,
}

/// Chooses the next group's cluster again. That waits until all is read, since a statement that was
/// read against an older branch may look like another. False if there is no such group.
async fn review_next(app: &App, project: ProjectId) -> Result<bool> {
    if !queue::is_review_due(&mut app.db().await?, project).await? {
        return Ok(false);
    }
    let mut db = app.lock.begin().await?;
    if let Some(group) = queue::take_to_review(&mut db, project).await? {
        // The group may change its cluster, and the issues of both may then get other answers.
        queue_answers_near(&mut db, group).await?;
        reconsider(&mut db, &mut Search::within(&ProjectSet::ALL), group).await?;
        queue_answers_near(&mut db, group).await?;
    }
    db.commit().await?;
    Ok(true)
}

/// False if nothing was due, or the repository cannot be opened.
async fn read_due(app: &App, project: &Project, repository: Option<&Repository>) -> Result<bool> {
    let (generation, mut due) =
        queue::next(&mut app.db().await?, project.id, STACKS_AT_A_TIME).await?;
    if due.is_empty() {
        return Ok(false);
    }
    for stack in &mut due {
        stack.crash = project.view(std::mem::take(&mut stack.crash));
    }
    let (shelf, due) = (shelf(app, project, repository).await?, Arc::new(due));
    let (sender, mut results) = tokio::sync::mpsc::unbounded_channel();
    let (stacks, head) = (due.clone(), repository.and_then(|it| it.head.clone()));
    let reading = blocking(move |is_wanted| {
        shelf.open(is_wanted, |reader| {
            // A statement's identity rests on the default branch, so all must be read against one.
            if reader.head() != head {
                return Reached::AnotherHead;
            }
            let start = Instant::now();
            for stack in stacks.iter().take_while(|_| start.elapsed() < STEP) {
                let found = reader.read(Subject {
                    crash: &stack.crash,
                    release: stack.key.release(),
                    seen_at: stack.last_seen,
                    fixed_in: &stack.fixed_in,
                });
                // After a failure git may be gone, so the next step starts it again.
                let has_failed = found.error.is_some();
                if sender.send(found).is_err() || has_failed {
                    break;
                }
            }
            Reached::End
        })
    });
    for stack in due.iter() {
        let Some(found) = results.recv().await else {
            break;
        };
        store(app, project, repository, stack, generation, &found).await?;
    }
    match (reading.await?, repository) {
        (Err(why), Some(repository)) => {
            repositories::note_failure(&mut app.db().await?, &repository.public_id, &why.0).await?;
            Ok(false)
        }
        (Ok(Reached::AnotherHead), Some(repository)) => {
            repositories::fetch_soon(&mut app.db().await?, &repository.public_id).await?;
            Ok(true)
        }
        _ => Ok(true),
    }
}

async fn store(
    app: &App,
    project: &Project,
    repository: Option<&Repository>,
    stack: &Due,
    generation: i64,
    found: &Findings,
) -> Result<()> {
    let mut db = app.lock.begin().await?;
    let now = repositories::of_project(&mut db, project.id).await?;
    if now.as_ref().map(|it| &it.public_id) != repository.map(|it| &it.public_id) {
        return Ok(());
    }
    readings::save(&mut db, stack, generation, found).await?;
    let is_withdrawn =
        found.reading.doubts_release() && doubt_release(&mut db, project, &stack.key).await?;
    queue_answers_near(&mut db, stack.key.group_id).await?;
    if let Some(occurred_at) = stack.last_seen.filter(|&at| Utc::now() - at < NEWS_WITHIN)
        && !is_withdrawn
        && let Some(group) = groups::by_id(&mut db, stack.key.group_id).await?
    {
        let crash = Arrived {
            group: &group,
            is_first_in_project: false,
            release: stack.key.release(),
            occurred_at,
            added: None,
        };
        announce::arrivals(&mut db, &[crash], Audience::Project).await?;
    }
    db.commit().await?;
    Ok(())
}
