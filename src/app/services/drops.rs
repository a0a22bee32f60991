//! What services sent that has become no crash in a cluster.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Caller, Result};
use crate::model::{Action, DropReason, ProjectSet};
use crate::store::services::drops::{self, DropCount};

#[derive(Serialize, ToSchema)]
#[schema(as = Drop)]
pub struct DropView {
    /// Null for a log that reached no project.
    pub project: Option<String>,
    /// The name that such a log gave.
    pub service: Option<String>,
    pub reason: DropReason,
    /// The reason as a sentence, with its remedy.
    pub detail: &'static str,
    pub count: i64,
    /// What is counted: `line`, `trace`, `event` or `item`.
    pub unit: &'static str,
    pub last_at: DateTime<Utc>,
}

/// Of the projects that the caller manages, or of the one with this id. An administrator also sees the
/// logs that reached no project.
pub async fn drops(app: &App, caller: &Caller, project: Option<&str>) -> Result<Vec<DropView>> {
    caller.require_scope(Action::Manage)?;
    let db = &mut app.db().await?;
    let projects = match project {
        Some(id) => ProjectSet::of([caller.project(db, id, Action::Manage).await?.id]),
        None => caller.projects_for(Action::Manage),
    };
    let view = |it: DropCount| DropView {
        project: it.project,
        service: Some(it.service).filter(|name| !name.is_empty()),
        reason: it.reason,
        detail: it.reason.explanation(),
        count: it.count,
        unit: it.reason.unit(),
        last_at: it.last_at,
    };
    Ok(drops::list(db, &projects)
        .await?
        .into_iter()
        .map(view)
        .collect())
}
