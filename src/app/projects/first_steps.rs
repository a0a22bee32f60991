//! What someone needs to know to connect a service to a project.

use crate::app::{App, Caller, Result};
use crate::model::{Action, ProjectSet};
use crate::store::browse::report_search::{self, Search};

pub struct FirstSteps {
    pub project: String,
    /// Set if the caller may change the project's settings.
    pub project_id: Option<String>,
    pub has_report: bool,
}

pub async fn first_steps(app: &App, caller: &Caller, project: &str) -> Result<FirstSteps> {
    caller.require_scope(Action::Read)?;
    let db = &mut app.db().await?;
    let project = caller.project_named(db, project, Action::Submit).await?;
    let any = Search {
        scope: &ProjectSet::of([project.id]),
        text: "",
        cluster: None,
        only_without_crash: false,
        only_unplaced: false,
        after: None,
        limit: 1,
    };
    Ok(FirstSteps {
        has_report: !report_search::find(db, &any).await?.is_empty(),
        project_id: caller
            .may(Action::Manage, project.id)
            .then_some(project.public_id),
        project: project.name,
    })
}
