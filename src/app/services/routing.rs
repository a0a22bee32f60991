//! Finds the project of a shipped log.

use crate::app::browse::report_view::Depth;
use crate::app::ingest::submit::project_to_submit_to;
use crate::app::{App, Caller, Error, Result, validate};
use crate::model::{Action, DropReason, Project, ProjectId};
use crate::store::services::made_projects;
use crate::store::{Locked, projects};

/// Whether a project exists. One that does not is made when its first crash is complete, so that a
/// service which never crashes gets none.
pub fn is_saved(project: &Project) -> bool {
    project.id != ProjectId::default()
}

/// The project of the whole batch, if the request or the token names one.
pub async fn named(app: &App, caller: &Caller, name: Option<&str>) -> Result<Option<Project>> {
    if let Some(name) = name.filter(|name| !name.trim().is_empty()) {
        let name = validate::project_name(name)?;
        let found = project_to_submit_to(app, caller, &name, Depth::Minimal).await?;
        return Ok(Some(found.unwrap_or_else(|| Project::unsaved(&name))));
    }
    let Some(id) = caller.only_project() else {
        return Ok(None);
    };
    caller.require(Action::Submit, id)?;
    let project = projects::by_id(&mut app.db().await?, id).await?;
    project.map(Some).ok_or(Error::NotFound("project"))
}

/// The project that has a service's name, or why its log is refused.
pub async fn of_service(
    app: &App,
    caller: &Caller,
    name: &str,
) -> Result<Result<Project, DropReason>> {
    if name.is_empty() {
        return Ok(Err(DropReason::NoService));
    }
    Ok(
        match project_to_submit_to(app, caller, name, Depth::Minimal).await {
            Ok(Some(project)) => Ok(project),
            Ok(None)
                if made_projects::count(&mut app.db().await?).await?
                    < app.limits.max_service_projects.into() =>
            {
                Ok(Project::unsaved(name))
            }
            Ok(None) => Err(DropReason::ProjectLimit),
            Err(Error::NotFound(_) | Error::Forbidden(_)) => Err(DropReason::NoProject),
            Err(other) => return Err(other),
        },
    )
}

/// Makes a project, unless it is there by now. None if that would be one too many for services.
pub async fn save(
    app: &App,
    db: &mut Locked,
    name: &str,
    is_for_service: bool,
) -> Result<Option<Project>> {
    if let Some(project) = projects::by_name(db, name).await? {
        return Ok(Some(project));
    }
    if is_for_service && made_projects::count(db).await? >= app.limits.max_service_projects.into() {
        return Ok(None);
    }
    let project = projects::find_or_create(db, name).await?;
    if let Some(project) = project.as_ref().filter(|_| is_for_service) {
        made_projects::add(db, project.id).await?;
    }
    Ok(project)
}
