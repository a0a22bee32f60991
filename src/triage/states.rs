//! Triage of a cluster, project by project: status, assignee, fixes and notes.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::intake::redact_in_place;
use super::{Action, Caller, Error, Result, Triage, advice, validate};
use crate::go::release::Standing;
use crate::store::events::{self, EventKind, NewEvent};
use crate::store::groups::{self, Group};
use crate::store::states::{self, State, Status};
use crate::store::{self, ProjectSet, issue_links, lock, projects, users};

const MOST_CLUSTERS: usize = 500;
const LONGEST_NOTE: usize = 10_000;

/// A part that is left out stays as it is.
#[derive(Default, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StateChange {
    /// A project's name. Without it, each project in the cluster that the caller may triage.
    pub project: Option<String>,
    pub status: Option<Status>,
    /// With the status `resolved`: the releases that have the fix, one for each release line.
    #[serde(default)]
    pub fixed_in: Vec<String>,
    /// A user's name, or empty for nobody.
    pub assignee: Option<String>,
    pub dependency_fix: Option<NewDependencyFix>,
    /// Where both private and public projects are changed, only the private ones get it.
    pub note: Option<String>,
}

/// Told to every project in the cluster whose stack names the module. No versions withdraws it.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDependencyFix {
    pub module: String,
    pub versions: Vec<String>,
}

impl Triage {
    /// Changes all the clusters or none.
    pub async fn change_states(
        &self,
        caller: &Caller,
        clusters: &[String],
        change: &StateChange,
    ) -> Result<()> {
        caller.require_scope(Action::Triage)?;
        if !(1..=MOST_CLUSTERS).contains(&clusters.len()) {
            return Err(Error::invalid(format!(
                "Choose 1 to {MOST_CLUSTERS} clusters."
            )));
        }
        let mut db = lock::begin(&self.pool).await?;
        for id in clusters {
            let cluster = caller.cluster(&mut db, id).await?;
            let states =
                states_to_change(&mut db, caller, cluster.id, change.project.as_deref()).await?;
            let mut private = projects::list(
                &mut db,
                &ProjectSet::of(states.iter().map(|state| state.project_id)),
            )
            .await?;
            private.retain(|project| !project.is_public);
            for state in states {
                // A note may speak of a private project, so it is not published beside one.
                let takes_note = private.is_empty()
                    || private.iter().any(|project| project.id == state.project_id);
                let note = change.note.clone().filter(|_| takes_note);
                apply(
                    &mut db,
                    caller,
                    state,
                    &StateChange {
                        note,
                        ..change.clone()
                    },
                )
                .await?;
            }
        }
        Ok(db.commit().await?)
    }
}

async fn states_to_change(
    db: &mut PgConnection,
    caller: &Caller,
    cluster: i64,
    project: Option<&str>,
) -> Result<Vec<State>> {
    let Some(name) = project else {
        let own = states::of_cluster(db, cluster, &caller.projects_for(Action::Triage)).await?;
        return if own.is_empty() {
            Err(caller.refusal("This needs the role triager in one of the cluster's projects."))
        } else {
            Ok(own)
        };
    };
    let project = caller.project_named(db, name, Action::Triage).await?;
    let state = states::get(db, cluster, project.id).await?;
    Ok(vec![state.ok_or_else(|| {
        Error::invalid(format!("The project {name} has no crash in this cluster."))
    })?])
}

async fn apply(
    db: &mut PgConnection,
    caller: &Caller,
    mut state: State,
    change: &StateChange,
) -> Result<()> {
    if !change.fixed_in.is_empty() && change.status != Some(Status::Resolved) {
        return Err(Error::invalid(
            "Fix versions go only with the status `resolved`.",
        ));
    }
    if let Some(status) = change.status {
        set_status(
            db,
            &mut state,
            status,
            validate::versions(&change.fixed_in)?,
            caller.name(),
            Utc::now(),
        )
        .await?;
    }
    if let Some(name) = &change.assignee {
        assign(db, &mut state, name.trim(), caller.name()).await?;
    }
    if let Some(fix) = &change.dependency_fix {
        let module = validate::line("module", &fix.module, 300)?;
        state.fixed_module_in = validate::versions(&fix.versions)?;
        let text = match state.fixed_module_in.join(", ").as_str() {
            "" => format!("Withdrew the fix in {module}."),
            versions => format!("Recorded a fix in {module} {versions}."),
        };
        state.fixed_module = (!state.fixed_module_in.is_empty()).then_some(module);
        states::save(db, &state).await?;
        record(db, &state, caller.name(), EventKind::DependencyFix, &text).await?;
    }
    if let Some(note) = &change.note {
        let mut note = note.trim().replace("\r\n", "\n");
        if !(1..=LONGEST_NOTE).contains(&note.chars().count()) {
            return Err(Error::invalid(format!(
                "A note has 1 to {LONGEST_NOTE} characters."
            )));
        }
        redact_in_place(&mut note);
        record(db, &state, caller.name(), EventKind::Note, &note).await?;
    }
    Ok(())
}

/// Needs the lock. Only crashes later than `at` can be regressions of a fix.
pub(super) async fn set_status(
    db: &mut PgConnection,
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

async fn assign(db: &mut PgConnection, state: &mut State, name: &str, actor: &str) -> Result<()> {
    let mut assignee = None;
    if !name.is_empty() {
        let members = projects::members(db, state.project_id).await?;
        let user = users::by_name(db, name).await?;
        let user = user
            .filter(|user| user.is_admin || members.iter().any(|member| member.user_id == user.id));
        assignee =
            Some(user.ok_or_else(|| {
                Error::invalid(format!("The project has no member called {name}."))
            })?);
    }
    let assignee_id = assignee.as_ref().map(|user| user.id);
    if state.assignee_id != assignee_id {
        state.assignee_id = assignee_id;
        states::save(db, state).await?;
        let text = assignee.map_or("Unassigned.".to_owned(), |user| {
            format!("Assigned to {}.", user.name)
        });
        record(db, state, actor, EventKind::Assignment, &text).await?;
    }
    Ok(())
}

/// Sets the crashes that are stored already, but later than the fix, against it. Needs the lock.
pub(super) async fn note_crashes_since_fix(
    db: &mut PgConnection,
    state: &State,
) -> sqlx::Result<()> {
    let Some(resolved_at) = state
        .resolved_at
        .filter(|_| state.status == Status::Resolved)
    else {
        return Ok(());
    };
    for later in
        issue_links::sightings_after(db, state.cluster_id, state.project_id, resolved_at).await?
    {
        if let Some(group) = groups::by_id(db, later.group_id).await? {
            note_crash(db, &group, later.release.as_deref(), later.occurred_at).await?;
        }
    }
    Ok(())
}

/// Sets an arriving crash against its project's fix. True if it is a regression. Needs the lock.
pub(super) async fn note_crash(
    db: &mut PgConnection,
    group: &Group,
    release: Option<&str>,
    occurred_at: DateTime<Utc>,
) -> sqlx::Result<bool> {
    let state = states::get(db, group.cluster_id, group.project_id).await?;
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

async fn record(
    db: &mut PgConnection,
    state: &State,
    actor: &str,
    kind: EventKind,
    text: &str,
) -> sqlx::Result<()> {
    let event = NewEvent {
        public_id: &store::new_public_id(),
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
