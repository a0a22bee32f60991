//! Finds the events in a project's latest occurrences: new, regressed, and spikes.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::dispatch::dispatch;
use super::ignores;
use crate::app::jobs::task::Notice;
use crate::app::triage::advice::is_regression;
use crate::app::{App, Result};
use crate::model::alert::{AlertEvent, Pace};
use crate::model::{ProjectId, State, Status, Tally};
use crate::store::alerts::backlog::{self, Activity};
use crate::store::alerts::history;
use crate::store::ingest::groups;
use crate::store::triage::states;
use crate::store::{Locked, projects};

/// Few enough that arriving reports do not wait long for the lock.
const CLUSTERS_AT_A_TIME: usize = 20;

/// Says whether more is left.
pub async fn check_backlog(app: &App, project: ProjectId) -> Result<bool> {
    let mut db = app.lock.begin().await?;
    projects::hold(&mut db, project).await?;
    let mut is_more_left = true;
    for _ in 0..CLUSTERS_AT_A_TIME {
        let activity = backlog::take_cluster(&mut db, project).await?;
        let Some(first) = activity.first() else {
            backlog::end_job(&mut db, project).await?;
            is_more_left = false;
            break;
        };
        if let Some(group) = groups::by_id(&mut db, first.group_id).await?
            && let Some(state) = states::get(&mut db, group.cluster_id, project).await?
        {
            check_share(&mut db, &state, &activity).await?;
        }
    }
    db.commit().await?;
    Ok(is_more_left)
}

async fn check_share(db: &mut Locked, state: &State, activity: &[Activity]) -> sqlx::Result<()> {
    let mut by_environment = BTreeMap::<&str, Vec<&Activity>>::new();
    for it in activity {
        by_environment.entry(&it.environment).or_default().push(it);
    }
    let (mut has_spike, mut is_first_taken) = (false, false);
    for (environment, activity) in by_environment {
        let Some((cause, event, detail)) = event_in(db, state, environment, &activity).await?
        else {
            continue;
        };
        history::mark(db, cause.group_id, environment, event, Utc::now()).await?;
        has_spike |= event == AlertEvent::Spike;
        if state.status == Status::Ignored {
            continue;
        }
        let is_first_anywhere =
            !is_first_taken && (cause.is_first_in_project || cause.is_regression);
        is_first_taken |= is_first_anywhere;
        let known = |text: &str| Some(text.to_owned()).filter(|it| !it.is_empty());
        let notice = Notice {
            news: event,
            group: cause.group_id,
            release: known(&cause.release),
            occurred_at: cause.occurred_at,
            environment: known(environment),
            detail,
            occurrence_count: None,
        };
        dispatch(db, state, notice, is_first_anywhere).await?;
    }
    if state.status == Status::Ignored {
        let added = activity.iter().map(|it| it.occurrence_count).sum();
        ignores::reopen_if_over(db, state, added, has_spike).await?;
    }
    Ok(())
}

/// The most pressing thing that the new occurrences in one environment show, and which of them does.
async fn event_in<'a>(
    db: &mut Locked,
    state: &State,
    environment: &str,
    activity: &[&'a Activity],
) -> sqlx::Result<Option<(&'a Activity, AlertEvent, Option<String>)>> {
    let (share, latest) = (state.share(), activity[activity.len() - 1]);
    let marks = history::marks(db, share, environment).await?;
    let last = |event| marks.iter().find(|it| it.0 == event).map(|it| it.1);
    // A crash from nobody knows where is news only if it is the project's first or made it regress.
    let is_named = !environment.is_empty();

    let may_regress_here = is_named && last(AlertEvent::Regressed) < state.resolved_at;
    for &it in activity {
        let release = Some(it.release.as_str()).filter(|it| !it.is_empty());
        if it.is_regression
            || may_regress_here && is_regression(db, state, release, it.occurred_at).await?
        {
            return Ok(Some((it, AlertEvent::Regressed, None)));
        }
    }
    if let Some(first) = activity.iter().find(|it| it.is_first_in_project) {
        return Ok(Some((first, AlertEvent::New, None)));
    }
    let added: i64 = activity.iter().map(|it| it.occurrence_count).sum();
    if is_named && marks.is_empty() && history::count_in(db, share, environment).await? <= added {
        return Ok(Some((activity[0], AlertEvent::New, None)));
    }

    let last_told = last(AlertEvent::Spike).max(last(AlertEvent::Regressed));
    let detail = |Pace {
                      this_hour,
                      busiest_hour,
                  }| {
        format!(
            "It happened {this_hour} times in an hour. The busiest hour of the week before had {busiest_hour}."
        )
    };
    let spike = spike(db, state, environment, last_told).await?;
    Ok(spike.map(|pace| (latest, AlertEvent::Spike, Some(detail(pace)))))
}

/// In this hour or the one before, since crashes can arrive late.
async fn spike(
    db: &mut Locked,
    state: &State,
    environment: &str,
    last_told: Option<DateTime<Utc>>,
) -> sqlx::Result<Option<Pace>> {
    let now = Utc::now();
    for hour in [now, now - TimeDelta::hours(1)].map(Tally::hour_of) {
        let is_told = last_told.is_some_and(|at| {
            // Whoever ignores a cluster until a spike wants to hear of the next one, however soon.
            let is_ignored_since =
                state.status == Status::Ignored && Some(at) < state.status_changed_at;
            at > if is_ignored_since {
                hour
            } else {
                now - Pace::SETTLING
            }
        });
        if !is_told
            && let Some(pace) = history::pace(db, state.share(), environment, hour).await?
            && pace.is_spike()
        {
            return Ok(Some(pace));
        }
    }
    Ok(None)
}
