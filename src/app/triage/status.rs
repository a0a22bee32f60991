//! Triage of a cluster, project by project: status, assignee, fixes and notes.

use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;

use super::transitions::{record, set_status};
use crate::app::{App, Caller, Error, Result, validate};
use crate::formats::redact::redact_in_place_with;
use crate::model::{Action, ClusterId, EventKind, ProjectSet, State, Status};
use crate::store::access::users;
use crate::store::triage::states;
use crate::store::{Locked, projects};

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

/// Changes all the clusters or none.
pub async fn change_states(
    app: &App,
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
    let mut db = app.lock.begin().await?;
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
            let takes_note =
                private.is_empty() || private.iter().any(|project| project.id == state.project_id);
            let note = change.note.clone().filter(|_| takes_note);
            apply(
                app,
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
    db.commit().await?;
    Ok(())
}

async fn states_to_change(
    db: &mut Locked,
    caller: &Caller,
    cluster: ClusterId,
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
    app: &App,
    db: &mut Locked,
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
        let project = projects::by_id(db, state.project_id)
            .await?
            .ok_or(Error::NotFound("project"))?;
        redact_in_place_with(&mut note, &*app.intake.patterns.of(&project)?);
        record(db, &state, caller.name(), EventKind::Note, &note).await?;
    }
    Ok(())
}

async fn assign(db: &mut Locked, state: &mut State, name: &str, actor: &str) -> Result<()> {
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
