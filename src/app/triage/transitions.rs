//! Changes of a project's status in a cluster: by a decision, or by a crash that comes after a fix.

use chrono::{DateTime, Utc};

use super::advice;
use crate::go::release::Standing;
use crate::model::{EventKind, Share, State, Status, new_public_id};
use crate::store::Locked;
use crate::store::triage::events::{self, NewEvent};
use crate::store::triage::states;

/// Only crashes later than `at` can be regressions of a fix.
pub async fn set_status(
    db: &mut Locked,
    state: &mut State,
    status: Status,
    fixed_in: Vec<String>,
    actor: &str,
    at: DateTime<Utc>,
) -> sqlx::Result<()> {
    if state.status == status && state.fixed_in == fixed_in && !state.needs_look {
        return Ok(());
    }
    let text = match status {
        Status::Resolved if fixed_in.is_empty() => "Resolved.".to_owned(),
        Status::Resolved => format!("Resolved: fixed in {}.", fixed_in.join(", ")),
        Status::Open => "Reopened.".to_owned(),
        Status::Ignored => "Ignored.".to_owned(),
        Status::Regressed => "Marked as regressed.".to_owned(),
    };
    let resolved_at = (status == Status::Resolved).then_some(at);
    *state = State {
        status,
        fixed_in,
        status_changed_at: Some(at),
        resolved_at,
        needs_look: false,
        ..state.clone()
    };
    states::save(db, state).await?;
    record(db, state, actor, EventKind::Status, &text).await
}

/// Sets the crashes that are stored already, but later than the fix, against it.
pub async fn note_crashes_since_fix(db: &mut Locked, state: &State) -> sqlx::Result<()> {
    let Some(resolved_at) = state
        .resolved_at
        .filter(|_| state.status == Status::Resolved)
    else {
        return Ok(());
    };
    let share = Share {
        cluster_id: state.cluster_id,
        project_id: state.project_id,
    };
    for (release, occurred_at) in states::releases_after(db, state, resolved_at).await? {
        note_crash(db, share, release.as_deref(), occurred_at).await?;
    }
    Ok(())
}

/// Sets an arriving crash against its project's fix. True if it is a regression.
pub async fn note_crash(
    db: &mut Locked,
    share: Share,
    release: Option<&str>,
    occurred_at: DateTime<Utc>,
) -> sqlx::Result<bool> {
    let state = states::get(db, share.cluster_id, share.project_id).await?;
    let is_after_fix =
        |state: &State| state.status == Status::Resolved && state.resolved_at < Some(occurred_at);
    let Some(mut state) = state.filter(is_after_fix) else {
        return Ok(false);
    };
    match advice::standing(db, &state, release).await? {
        Standing::Regression => {
            state = State {
                status: Status::Regressed,
                status_changed_at: Some(occurred_at),
                needs_look: false,
                ..state
            };
            states::save(db, &state).await?;
            let text = format!("Came back in {}.", release.unwrap_or_default());
            record(db, &state, "panicle", EventKind::Regression, &text).await?;
            return Ok(true);
        }
        Standing::Unknown if !state.needs_look => {
            state.needs_look = true;
            states::save(db, &state).await?;
            let text =
                "Seen again, from a release that cannot be set against the fix. It needs a look.";
            record(db, &state, "panicle", EventKind::Status, text).await?;
        }
        Standing::Unknown | Standing::Fixed { .. } => {}
    }
    Ok(false)
}

pub(super) async fn record(
    db: &mut Locked,
    state: &State,
    actor: &str,
    kind: EventKind,
    text: &str,
) -> sqlx::Result<()> {
    let event = NewEvent {
        public_id: &new_public_id(),
        cluster_id: state.cluster_id,
        project_id: state.project_id,
        actor,
        kind,
        text,
        other_cluster_id: None,
        reversal: None,
    };
    events::record(db, &event).await
}
