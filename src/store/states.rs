//! Each project's triage state in a cluster.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::ProjectSet;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    Resolved,
    Ignored,
    Regressed,
}

/// Also kept in the history of merges, to undo them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, FromRow)]
#[serde(default)]
pub struct State {
    pub cluster_id: i64,
    pub project_id: i64,
    pub status: Status,
    pub status_changed_at: Option<DateTime<Utc>>,
    pub resolved_at: Option<DateTime<Utc>>,
    pub fixed_in: Vec<String>,
    pub needs_look: bool,
    pub assignee_id: Option<i64>,
    pub fixed_module: Option<String>,
    pub fixed_module_in: Vec<String>,
}

pub async fn of_cluster(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<State>> {
    sqlx::query_as("SELECT * FROM cluster_projects WHERE cluster_id = $1 AND in_set(project_id + 0, $2) ORDER BY lead_group_id")
        .bind(cluster)
        .bind(projects)
        .fetch_all(db)
        .await
}

pub async fn get(db: &mut PgConnection, cluster: i64, project: i64) -> sqlx::Result<Option<State>> {
    sqlx::query_as("SELECT * FROM cluster_projects WHERE cluster_id = $1 AND project_id = $2")
        .bind(cluster)
        .bind(project)
        .fetch_optional(db)
        .await
}

pub async fn save(db: &mut PgConnection, state: &State) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE cluster_projects SET status = $3, status_changed_at = $4, fixed_in = $5, needs_look = $6,
             assignee_id = (SELECT id FROM users WHERE id = $7), fixed_module = $8, fixed_module_in = $9,
             resolved_at = $10
         WHERE cluster_id = $1 AND project_id = $2",
    )
    .bind(state.cluster_id)
    .bind(state.project_id)
    .bind(state.status)
    .bind(state.status_changed_at)
    .bind(&state.fixed_in)
    .bind(state.needs_look)
    .bind(state.assignee_id)
    .bind(&state.fixed_module)
    .bind(&state.fixed_module_in)
    .bind(state.resolved_at)
    .execute(db)
    .await?;
    Ok(())
}

/// A dependency's versions that fix a cluster.
#[derive(Debug, Clone, FromRow)]
pub struct DependencyFix {
    pub module: String,
    pub versions: Vec<String>,
}

/// Recording such a fix publishes it to the whole cluster, so no project filters these. Show one
/// only beside a stack that itself names the module.
pub async fn dependency_fixes(
    db: &mut PgConnection,
    cluster: i64,
) -> sqlx::Result<Vec<DependencyFix>> {
    sqlx::query_as(
        "SELECT fixed_module AS module, array_agg(DISTINCT version) AS versions
         FROM cluster_projects, unnest(fixed_module_in) AS version
         WHERE cluster_id = $1 AND fixed_module IS NOT NULL GROUP BY 1 ORDER BY 1",
    )
    .bind(cluster)
    .fetch_all(db)
    .await
}

/// The releases of a project that had a cluster's crashes before `moment`.
pub async fn releases_before(
    db: &mut PgConnection,
    state: &State,
    moment: DateTime<Utc>,
) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        "SELECT DISTINCT v.release FROM groups g JOIN group_versions v ON v.group_id = g.id
         WHERE g.cluster_id = $1 AND g.project_id = $2 AND v.release <> ''
           AND EXISTS (SELECT FROM crashes WHERE group_id = g.id AND release = v.release AND occurred_at <= $3)",
    )
    .bind(state.cluster_id)
    .bind(state.project_id)
    .bind(moment)
    .fetch_all(db)
    .await
}
