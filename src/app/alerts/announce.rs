//! Queues word of a new or regressed cluster, in the transaction that makes it so.

use chrono::{DateTime, Utc};

use crate::app::jobs::task::{News, Notice, Task};
use crate::model::{Group, State};
use crate::store::alerts::project_webhooks;
use crate::store::issues::{issue_links, trackers};
use crate::store::triage::settle::settle;
use crate::store::{Locked, jobs, projects};

/// Who hears of a crash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The crash is old, as in an import.
    Nobody,
    /// The project's webhook, but no issue: the crash is confidential, or its own issue tells of it.
    Project,
    Everyone,
}

/// A counted crash that has just been placed.
pub struct Arrived<'a> {
    pub group: &'a Group,
    pub is_first_in_project: bool,
    pub release: Option<&'a str>,
    pub occurred_at: DateTime<Utc>,
}

/// Tells of the crashes that are their project's first in a cluster, or have made it regress. Known
/// crashes with no fix cost no query.
pub async fn arrivals(
    db: &mut Locked,
    crashes: &[Arrived<'_>],
    audience: Audience,
) -> sqlx::Result<()> {
    let mut regressed = settle(db).await?;
    for crash in crashes.iter().filter(|_| audience != Audience::Nobody) {
        let is_cause = |state: &State| {
            // A crash with no release shows a regression by the revisions that fit it.
            let is_from = |release| state.came_back_in.as_deref() == Some(release);
            state.share() == crash.group.share() && crash.release.is_none_or(is_from)
        };
        if let Some(place) = regressed.iter().position(is_cause) {
            regressed.swap_remove(place);
            queue_webhook(db, crash, News::Regressed).await?;
            if audience == Audience::Everyone && crash.release.is_some() {
                queue_answer(db, crash).await?;
            }
        } else if crash.is_first_in_project {
            queue_webhook(db, crash, News::New).await?;
        }
    }
    Ok(())
}

async fn queue_webhook(db: &mut Locked, crash: &Arrived<'_>, news: News) -> sqlx::Result<()> {
    let project = crash.group.project_id;
    projects::hold(db, project).await?;
    if project_webhooks::get(db, project).await?.is_none() {
        return Ok(());
    }
    let notice = Notice {
        news,
        group: crash.group.id,
        release: crash.release.map(str::to_owned),
        occurred_at: crash.occurred_at,
    };
    jobs::queue(db, &Task::Notify(notice).job(project, None)).await
}

async fn queue_answer(db: &mut Locked, crash: &Arrived<'_>) -> sqlx::Result<()> {
    let release = crash.release.unwrap_or_default();
    if let Some((tracker, number)) =
        issue_links::note_regression(db, crash.group.share(), release).await?
        && let Some(tracker) = trackers::by_id(db, tracker).await?
    {
        Task::Answer { number }.queue(db, &tracker).await?;
    }
    Ok(())
}
