//! Notes and history.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::ProjectSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum EventKind {
    Note,
    Status,
    Regression,
    Assignment,
    DependencyFix,
    Merge,
    Split,
    NotSame,
    Undo,
}

pub struct NewEvent<'a> {
    pub public_id: &'a str,
    pub cluster_id: i64,
    pub project_id: i64,
    pub actor: &'a str,
    pub kind: EventKind,
    /// Whoever sees the project reads this, so it tells of no other project.
    pub text: &'a str,
    pub other_cluster_id: Option<i64>,
    pub reversal: Option<serde_json::Value>,
}

pub async fn record(db: &mut PgConnection, event: &NewEvent<'_>) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO events (public_id, cluster_id, project_id, actor, kind, text, other_cluster_id, reversal)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
    )
    .bind(event.public_id)
    .bind(event.cluster_id)
    .bind(event.project_id)
    .bind(event.actor)
    .bind(event.kind)
    .bind(event.text)
    .bind(event.other_cluster_id)
    .bind(&event.reversal)
    .execute(db)
    .await?;
    Ok(())
}

#[derive(FromRow)]
pub struct Event {
    pub id: i64,
    pub public_id: String,
    pub cluster_id: i64,
    pub project_id: i64,
    pub project_name: String,
    pub actor: String,
    pub kind: EventKind,
    pub text: String,
    pub other_cluster_id: Option<i64>,
    /// Null unless the reader sees a member of the other cluster.
    pub other_cluster_public_id: Option<String>,
    pub reversal: Option<serde_json::Value>,
    pub undone: bool,
    pub at: DateTime<Utc>,
}

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "SELECT e.*, (SELECT name FROM projects WHERE id = e.project_id) AS project_name,
                 (SELECT k.public_id FROM clusters k WHERE k.id = e.other_cluster_id AND EXISTS (
                      SELECT FROM cluster_projects WHERE cluster_id = k.id AND in_set(project_id, $2)
                 )) AS other_cluster_public_id ",
            $rest
        )
    };
}

/// The newest events of a cluster, and of those merged into it, in `projects`.
pub async fn of_cluster(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Event>> {
    sqlx::query_as(select_events!(
        "FROM cluster_projects p, cluster_lineage(p.cluster_id, p.project_id) AS earlier (id), events e
         WHERE p.cluster_id = $1 AND in_set(p.project_id, $2)
           AND e.cluster_id = earlier.id AND e.project_id = p.project_id
         ORDER BY e.id DESC LIMIT 500"
    ))
    .bind(cluster)
    .bind(projects)
    .fetch_all(db)
    .await
}

pub async fn by_public_id(
    db: &mut PgConnection,
    id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Event>> {
    sqlx::query_as(select_events!(
        "FROM events e WHERE e.public_id = $1 AND in_set(e.project_id, $2) ORDER BY e.id"
    ))
    .bind(id)
    .bind(projects)
    .fetch_all(db)
    .await
}

pub async fn mark_undone(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query("UPDATE events SET undone = true WHERE id = $1")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}

/// Deletes a project's notes and history in a cluster that it has no crash in any more.
pub async fn delete_of_cluster(
    db: &mut PgConnection,
    cluster: i64,
    project: i64,
) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM events WHERE project_id = $2 AND cluster_id IN (SELECT cluster_lineage($1, $2))")
        .bind(cluster)
        .bind(project)
        .execute(db)
        .await?;
    Ok(())
}
