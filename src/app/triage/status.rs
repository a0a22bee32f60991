//! Triage of a cluster, project by project: status, assignee, fixes and notes.

use chrono::Utc;
use serde::Deserialize;
use utoipa::ToSchema;

use super::decider::Decider;
use super::notes::add_note;
use crate::app::alerts::dispatch;
use crate::app::{App, Caller, Error, Result, validate};
use crate::model::alert::{AlertEvent, IgnoreUntil};
use crate::model::{Action, ClusterId, Decided, ProjectSet, State, Status};
use crate::store::access::users;
use crate::store::triage::states;
use crate::store::{Locked, projects};

const MOST_CLUSTERS: usize = 500;

/// A part that is left out stays as it is.
#[derive(Default, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StateChange {
    /// A project's name. Without it, each project in the cluster that the caller may triage.
    pub project: Option<String>,
    pub status: Option<Status>,
    /// With the status `resolved`: the releases that have the fix, one for each release line. A
    /// name that is no version, such as a commit, is ordered by when it was first seen.
    #[serde(default)]
    pub fixed_in: Vec<String>,
    /// With the status `resolved`: every release that is first seen from now on has the fix.
    #[serde(default)]
    pub fixed_in_next_release: bool,
    /// With the status `ignored`: what reopens it. Without this, it is ignored for good.
    pub ignore_until: Option<IgnoreUntil>,
    /// Refuses to give `fixed_in` to several projects, whose versions have nothing in common.
    #[serde(skip)]
    pub is_for_one_project: bool,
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
    let names_fix = !change.fixed_in.is_empty() || change.fixed_in_next_release;
    if names_fix && change.status != Some(Status::Resolved) {
        return Err(Error::invalid(
            "Fix versions go only with the status `resolved`.",
        ));
    }
    if !change.fixed_in.is_empty() && change.fixed_in_next_release {
        return Err(Error::invalid(
            "Give the releases with the fix, or choose the next release, but not both.",
        ));
    }
    if let Some(until) = change.ignore_until {
        check_end(until, change.status)?;
    }
    let mut db = app.lock.begin().await?;
    let decider = Decider::now(caller.name());
    for id in clusters {
        let cluster = caller.cluster(&mut db, id).await?;
        let states =
            states_to_change(&mut db, caller, cluster.id, change.project.as_deref()).await?;
        if change.is_for_one_project && !change.fixed_in.is_empty() && states.len() > 1 {
            return Err(Error::invalid(
                "Several projects have this crash. Say whose version has the fix: a project's, or a dependency's.",
            ));
        }
        let mut private = projects::list(
            &mut db,
            &ProjectSet::of(states.iter().map(|state| state.project_id)),
        )
        .await?;
        private.retain(|project| !project.is_public);
        for state in states {
            apply(&mut db, &decider, &state, change).await?;
            // A note may speak of a private project. So where the change includes any, public
            // projects do not get the note.
            let takes_note =
                private.is_empty() || private.iter().any(|project| project.id == state.project_id);
            if takes_note && let Some(note) = &change.note {
                add_note(app, &mut db, &decider, state.share(), note).await?;
            }
        }
    }
    db.commit().await?;
    Ok(())
}

fn check_end(until: IgnoreUntil, status: Option<Status>) -> Result<()> {
    const MOST_OCCURRENCES: i64 = 1_000_000_000;
    let problem = if status != Some(Status::Ignored) {
        "`ignore_until` goes only with the status `ignored`."
    } else if until == IgnoreUntil::default() {
        "Choose a time, a number of occurrences or a spike to wait for."
    } else if until.time.is_some_and(|time| time <= Utc::now()) {
        "The time to ignore it until has passed."
    } else if until
        .occurrences
        .is_some_and(|count| !(1..=MOST_OCCURRENCES).contains(&count))
    {
        "The number of occurrences is from 1 to 1,000,000,000."
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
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

/// Applies all of `change` but its note.
async fn apply(
    db: &mut Locked,
    decider: &Decider<'_>,
    state: &State,
    change: &StateChange,
) -> Result<()> {
    if let Some(fix) = &change.dependency_fix {
        record_dependency_fix(db, decider, state, fix).await?;
    }
    if change.status == Some(Status::Ignored) {
        decider
            .ignore(db, state, change.ignore_until.unwrap_or_default())
            .await?;
    } else if let Some(status) = change.status {
        let fixed_in = validate::releases(&change.fixed_in)?;
        decider
            .set_status(db, state, status, fixed_in, change.fixed_in_next_release)
            .await?;
    }
    if let Some(name) = &change.assignee {
        assign(db, decider, state, name.trim()).await?;
    }
    Ok(())
}

async fn record_dependency_fix(
    db: &mut Locked,
    decider: &Decider<'_>,
    state: &State,
    fix: &NewDependencyFix,
) -> Result<()> {
    let module = validate::line("module", &fix.module, 300)?;
    let versions = validate::versions(&fix.versions)?;
    let is_recorded = state
        .dependency_fixes
        .iter()
        .any(|own| own.module == module);
    let text = match versions.join(", ").as_str() {
        "" if !is_recorded => return Ok(()),
        "" => format!("Withdrew the fix in {module}."),
        listed => format!("Recorded a fix in {module} {listed}."),
    };
    Ok(decider
        .decide(
            db,
            state.share(),
            &Decided::DependencyFix { module, versions },
            &text,
        )
        .await?)
}

async fn assign(db: &mut Locked, decider: &Decider<'_>, state: &State, name: &str) -> Result<()> {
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
    let id = assignee.as_ref().map(|user| user.id);
    if state.assignee_id != id {
        let text = assignee.map_or("Unassigned.".to_owned(), |user| {
            format!("Assigned to {}.", user.name)
        });
        decider
            .decide(db, state.share(), &Decided::Assignment(id), &text)
            .await?;
        if id.is_some() {
            dispatch::about_share(db, state.share(), AlertEvent::Assigned, text).await?;
        }
    }
    Ok(())
}
