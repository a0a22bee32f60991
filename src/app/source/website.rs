//! The pages of a project's repository, for links.

use crate::app::{App, Caller, Result};
use crate::model::{Action, Project, ProjectSet};
use crate::source::hosting::Website;
use crate::store::issues::trackers;
use crate::store::{Db, projects};

/// A tracker on the same host tells what kind of forge it is.
pub async fn of_project(db: &mut Db, project: &Project) -> Result<Option<Website>> {
    let Some(url) = &project.repository_url else {
        return Ok(None);
    };
    let host = |url: &str| url.split('/').nth(2).map(str::to_lowercase);
    let trackers = trackers::list(db, &ProjectSet::of([project.id])).await?;
    let beside = trackers.iter().find(|it| host(&it.git_url()) == host(url));
    Ok(Some(Website::new(url, beside.map(|tracker| tracker.kind))))
}

/// `None` also where the caller may not see the project.
pub async fn by_name(app: &App, caller: &Caller, project: &str) -> Result<Option<Website>> {
    let db = &mut app.db().await?;
    match projects::by_name(db, project).await? {
        Some(project) if caller.may(Action::Read, project.id) => of_project(db, &project).await,
        _ => Ok(None),
    }
}
