//! Notes arriving crashes for the alert rules, in the transaction that stores them.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use crate::app::jobs::task::Task;
use crate::model::{Group, State, Tally};
use crate::store::Locked;
use crate::store::alerts::backlog::{self, Activity};
use crate::store::issues::{issue_links, trackers};
use crate::store::projects;
use crate::store::triage::settle::settle;

/// Who hears of a crash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The crash is old, as in an import.
    Nobody,
    /// The project's alert channels, but no issue: the crash is confidential, or its own issue
    /// tells the fixed one.
    Project,
    Everyone,
}

/// A counted crash that has just been placed.
pub struct Arrived<'a> {
    pub group: &'a Group,
    pub is_first_in_project: bool,
    pub release: Option<&'a str>,
    pub occurred_at: DateTime<Utc>,
    /// Its new occurrences. `None` for one in no known environment.
    pub added: Option<&'a Tally>,
}

pub async fn arrivals(
    db: &mut Locked,
    crashes: &[Arrived<'_>],
    audience: Audience,
) -> sqlx::Result<()> {
    let mut regressed = settle(db).await?;
    let mut activity = Vec::new();
    for crash in crashes.iter().filter(|_| audience != Audience::Nobody) {
        let is_cause = |state: &State| {
            // A crash with no release shows a regression by the revisions that fit it.
            let is_from = |release| state.came_back_in.as_deref() == Some(release);
            state.share() == crash.group.share() && crash.release.is_none_or(is_from)
        };
        let is_regression = (regressed.iter().position(is_cause))
            .map(|place| regressed.swap_remove(place))
            .is_some();
        if is_regression || crash.is_first_in_project {
            projects::hold(db, crash.group.project_id).await?;
        }
        if is_regression && audience == Audience::Everyone && crash.release.is_some() {
            queue_answer(db, crash).await?;
        }
        activity.extend(
            by_environment(crash)
                .into_iter()
                .map(|(environment, count)| Activity {
                    project_id: crash.group.project_id,
                    group_id: crash.group.id,
                    environment: environment.to_owned(),
                    release: crash.release.unwrap_or_default().to_owned(),
                    occurrence_count: count,
                    occurred_at: crash.occurred_at,
                    is_first_in_project: crash.is_first_in_project,
                    is_regression,
                }),
        );
    }
    if activity.is_empty() {
        return Ok(());
    }
    backlog::add(db, &activity).await
}

fn by_environment<'a>(crash: &Arrived<'a>) -> BTreeMap<&'a str, i64> {
    let Some(added) = crash.added else {
        return BTreeMap::from([("", 1)]);
    };
    let mut counts = BTreeMap::new();
    for (environment, count) in added.hours.values().flatten() {
        *counts.entry(environment.as_str()).or_default() += count;
    }
    counts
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
