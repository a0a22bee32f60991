//! Works out a project's status in a cluster from its decisions and the crashes that exist now.
//!
//! Each group has a log of decisions, which goes wherever the group goes. The groups of one share
//! have one log until a merge brings another; the most pressing outcome then stands.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use sqlx::types::Json;

use super::{
    Decided, DecisionId, DependencyFix, Fix, LoggedDecision, Share, Sighting, Sightings, State,
    Status,
};
use crate::go::release::{self, Standing};

/// A state, with what its history needs to explain it.
pub struct Outcome {
    pub state: State,
    /// The fixes that crashes were set against.
    pub fixes: Vec<DecisionId>,
    /// The one of them that a crash disproves, or puts in doubt.
    pub questioned: Option<DecisionId>,
}

/// Each log is oldest first. `published` are the other projects' fixes in dependencies.
pub fn work_out(
    share: Share,
    logs: &[Vec<LoggedDecision>],
    seen: &Sightings,
    published: &[DependencyFix],
) -> Outcome {
    let mut current: Vec<_> = logs.iter().flat_map(|log| in_force(log)).collect();
    current.sort_by_key(|decision| decision.id);
    current.dedup_by_key(|decision| decision.id);
    let dependency_fixes = dependency_fixes(&current);
    let all_fixes: Vec<_> = dependency_fixes.iter().chain(published).collect();

    let statuses: Vec<_> = logs
        .iter()
        .map(|log| status_of(log, seen, &all_fixes))
        .collect();
    let resolves = || statuses.iter().filter(|it| it.state.resolved_at.is_some());
    let winner = statuses
        .iter()
        .min_by_key(|it| (it.state.status.urgency(), Reverse(it.decision)));
    let mut state = winner.map(|it| it.state.clone()).unwrap_or_default();
    // Keep `resolved_at` even where an open log wins. Ingest reads it to know that a new crash can
    // change this status, by making the resolved log regress.
    state.resolved_at = state
        .resolved_at
        .or(resolves().filter_map(|it| it.state.resolved_at).max());

    let doubted_own = resolves()
        .find(|it| it.state.needs_look)
        .and_then(|it| it.decision);
    let doubted_dependency = all_fixes.iter().find(|fix| {
        let since = state
            .status_changed_at
            .map_or(fix.at, |changed| changed.max(fix.at));
        seen.all
            .iter()
            .any(|it| it.last > since && standing_against(fix, it) == Standing::Regression)
    });
    let doubted = match state.status {
        Status::Resolved => doubted_own.or(doubted_dependency.map(|fix| fix.decision)),
        Status::Open => doubted_dependency.map(|fix| fix.decision),
        Status::Regressed | Status::Ignored => None,
    };
    let disproved = winner
        .filter(|it| it.state.came_back_in.is_some())
        .and_then(|it| it.decision);
    let assignee = |decision: &&LoggedDecision| match decision.decided {
        Decided::Assignment(user) => user,
        _ => None,
    };
    Outcome {
        fixes: (resolves().filter_map(|it| it.decision))
            .chain(all_fixes.iter().map(|fix| fix.decision))
            .collect(),
        questioned: disproved.or(doubted),
        state: State {
            cluster_id: share.cluster_id,
            project_id: share.project_id,
            is_decided: !current.is_empty(),
            needs_look: doubted.is_some(),
            assignee_id: current.iter().rev().find_map(assignee),
            dependency_fixes: Json(dependency_fixes),
            ..state
        },
    }
}

/// The decisions of a log that no later one replaces.
fn in_force(log: &[LoggedDecision]) -> Vec<&LoggedDecision> {
    let mut latest: Vec<&LoggedDecision> = Vec::new();
    for decision in log {
        latest.retain(|earlier| !decision.decided.replaces(&earlier.decided));
        latest.push(decision);
    }
    latest
}

fn dependency_fixes(current: &[&LoggedDecision]) -> Vec<DependencyFix> {
    let fix = |decision: &&LoggedDecision| match &decision.decided {
        Decided::DependencyFix { module, versions } if !versions.is_empty() => {
            Some(DependencyFix {
                decision: decision.id,
                at: decision.at,
                module: module.clone(),
                versions: versions.clone(),
            })
        }
        _ => None,
    };
    current.iter().filter_map(fix).collect()
}

/// What one log says, once all the share's crashes are set against it.
#[derive(Default)]
struct LogStatus {
    decision: Option<DecisionId>,
    state: State,
}

fn status_of(
    log: &[LoggedDecision],
    seen: &Sightings,
    dependency_fixes: &[&DependencyFix],
) -> LogStatus {
    for &LoggedDecision {
        id,
        at,
        ref decided,
    } in log.iter().rev()
    {
        let &Decided::Status {
            status,
            ref fixed_in,
            is_in_next_release,
            claimed_at,
        } = decided
        else {
            continue;
        };
        let state = match status {
            Status::Resolved => after_fix(
                &Fix {
                    at: claimed_at.unwrap_or(at),
                    releases: fixed_in,
                    is_in_next_release,
                },
                at,
                seen,
                dependency_fixes,
            ),
            _ => State {
                status,
                status_changed_at: Some(at),
                ..State::default()
            },
        };
        return LogStatus {
            decision: Some(id),
            state,
        };
    }
    LogStatus::default()
}

/// Only crashes after `resolved_at` tell against the fix. A person has looked at the others.
fn after_fix(
    fix: &Fix<'_>,
    resolved_at: DateTime<Utc>,
    seen: &Sightings,
    dependency_fixes: &[&DependencyFix],
) -> State {
    // Where only a dependency has a fix, crashes in that dependency's older versions are expected.
    // They neither disprove the fix nor put it in doubt.
    let is_expected = |it: &Sighting| {
        let predates = |theirs: &&DependencyFix| {
            matches!(standing_against(theirs, it), Standing::Fixed { .. })
        };
        fix.releases.is_empty() && !fix.is_in_next_release && dependency_fixes.iter().any(predates)
    };
    let later = seen
        .all
        .iter()
        .filter(|it| it.last > resolved_at && !is_expected(it));
    let standings: Vec<_> = later
        .map(|it| {
            (
                it,
                fix.standing(it.release.as_deref(), it.revisions.as_ref(), it.first, seen),
            )
        })
        .collect();
    let regressions = standings
        .iter()
        .filter(|(_, standing)| *standing == Standing::Regression);
    let first = regressions
        .map(|(it, _)| it)
        .min_by_key(|it| (it.first <= resolved_at, it.first, &it.release));
    let came_back_at: Option<DateTime<Utc>> = first.map(|it| it.first.max(resolved_at));
    State {
        status: if first.is_some() {
            Status::Regressed
        } else {
            Status::Resolved
        },
        status_changed_at: came_back_at.or(Some(resolved_at)),
        resolved_at: Some(resolved_at),
        fix_claimed_at: Some(fix.at).filter(|&at| at != resolved_at),
        fixed_in: fix.releases.to_vec(),
        is_fixed_in_next_release: fix.is_in_next_release,
        came_back_in: first.and_then(|it| it.name()),
        needs_look: standings
            .iter()
            .any(|(_, standing)| *standing == Standing::Unknown),
        ..State::default()
    }
}

fn standing_against(fix: &DependencyFix, sighting: &Sighting) -> Standing {
    let version = sighting
        .module_version
        .as_deref()
        .filter(|_| sighting.module.as_ref() == Some(&fix.module));
    release::standing(version, &fix.versions)
}
