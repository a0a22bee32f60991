//! Counts of what services sent in vain.

use chrono::{DateTime, Utc};

use crate::model::{DropReason, ProjectId, ProjectSet};
use crate::store::Db;

/// Services with no project that are listed by name. Further ones are counted together.
const MOST_SERVICES: i64 = 100;

pub struct DropCount {
    pub project: Option<String>,
    pub service: String,
    pub reason: DropReason,
    pub count: i64,
    pub last_at: DateTime<Utc>,
}

/// `service` is for a log that has no project, and is else empty.
pub async fn add(
    db: &mut Db,
    project: Option<ProjectId>,
    service: &str,
    reason: DropReason,
    count: i64,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO drops AS d (project_id, service, reason, count)
         SELECT $1, CASE WHEN $2 = '' OR (SELECT count(*) < $5 OR bool_or(service = $2) FROM drops WHERE project_id IS NULL)
             THEN $2 ELSE '(other)' END, $3, $4
         ON CONFLICT (coalesce(project_id, 0), service, reason) DO UPDATE SET count = d.count + excluded.count, last_at = now()",
        project as _,
        service,
        <&str>::from(reason),
        count,
        MOST_SERVICES
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Latest first. Those with no project are listed only among all projects.
pub async fn list(db: &mut Db, projects: &ProjectSet) -> sqlx::Result<Vec<DropCount>> {
    sqlx::query_as!(
        DropCount,
        "SELECT (SELECT name FROM projects WHERE id = project_id) AS project, service, reason, count, last_at
         FROM drops WHERE in_set(project_id, $1) ORDER BY last_at DESC",
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

/// Forgets a cause that has not recurred for 30 days.
pub async fn remove_expired(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM drops WHERE last_at < now() - interval '30 days'")
        .execute(db)
        .await?;
    Ok(())
}
