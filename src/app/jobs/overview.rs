//! A project's unfinished jobs, as its owners see them.

use crate::app::{App, Caller, Error, Result};
use crate::model::Action;
use crate::store::jobs::{self, JobView};

pub async fn jobs(app: &App, caller: &Caller, project: &str) -> Result<Vec<JobView>> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    Ok(jobs::of_project(db, project.id).await?)
}

pub async fn retry_job(app: &App, caller: &Caller, id: &str) -> Result<()> {
    caller.require_scope(Action::Manage)?;
    let db = &mut app.db().await?;
    let project = jobs::project_of(db, id).await?;
    let project = project.filter(|&project| caller.may(Action::Read, project));
    caller.require(Action::Manage, project.ok_or(Error::NotFound("job"))?)?;
    Ok(jobs::retry(db, Some(id), None).await?)
}
