//! Who may change alerts: a project's owners its own, and administrators those for all projects.

use crate::app::{Caller, Error, Result};
use crate::model::{Action, ProjectId};
use crate::store::Db;

/// The project of this name. With no name, `None` for all projects.
pub async fn named(
    db: &mut Db,
    caller: &Caller,
    project: Option<&str>,
) -> Result<Option<ProjectId>> {
    match project.filter(|name| !name.is_empty()) {
        Some(name) => Ok(Some(
            caller.project_named(db, name, Action::Manage).await?.id,
        )),
        None => caller.require_admin().map(|()| None),
    }
}

/// The same right over a channel or a rule, given the project of that `thing`.
pub fn require(caller: &Caller, project: Option<ProjectId>, thing: &'static str) -> Result<()> {
    let Some(project) = project else {
        return caller.require_admin();
    };
    caller
        .require(Action::Manage, project)
        .map_err(|error| match error {
            Error::NotFound(_) => Error::NotFound(thing),
            other => other,
        })
}
