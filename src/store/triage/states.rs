//! Each project's triage state in a cluster.

use chrono::{DateTime, Utc};

use crate::model::{ClusterId, ProjectId, ProjectSet, State, UserId};
use crate::store::{Db, Locked};

macro_rules! select_states {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            State,
            "SELECT cluster_id, project_id, status, status_changed_at, resolved_at, fixed_in, needs_look,
                 assignee_id, fixed_module, fixed_module_in FROM cluster_projects " + $rest,
            $($argument)*
        )
    };
}

pub async fn of_cluster(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<State>> {
    select_states!(
        "WHERE cluster_id = $1 AND passes(project_id, $2) ORDER BY lead_group_id",
        cluster.0,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

pub async fn get(
    db: &mut Db,
    cluster: ClusterId,
    project: ProjectId,
) -> sqlx::Result<Option<State>> {
    select_states!(
        "WHERE cluster_id = $1 AND project_id = $2",
        cluster.0,
        project.0
    )
    .fetch_optional(db)
    .await
}

/// An assignee whose account is gone becomes nobody.
pub async fn save(db: &mut Locked, state: &State) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE cluster_projects SET status = $3, status_changed_at = $4, fixed_in = $5, needs_look = $6,
             assignee_id = (SELECT id FROM users WHERE id = $7), fixed_module = $8, fixed_module_in = $9,
             resolved_at = $10
         WHERE cluster_id = $1 AND project_id = $2",
        state.cluster_id.0,
        state.project_id.0,
        state.status as _,
        state.status_changed_at,
        &state.fixed_in,
        state.needs_look,
        state.assignee_id as _,
        state.fixed_module,
        &state.fixed_module_in,
        state.resolved_at
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Withdraws a user's assignments without the lock. Outside a transaction this holds one row at a
/// time, so it cannot deadlock with the lock's holder.
pub async fn unassign(db: &mut Db, user: UserId, projects: &ProjectSet) -> sqlx::Result<()> {
    let assigned = sqlx::query!(
        "SELECT cluster_id, project_id FROM cluster_projects WHERE assignee_id = $1 AND in_set(project_id, $2)",
        user.0,
        projects.listed() as _
    );
    for share in assigned.fetch_all(&mut *db).await? {
        sqlx::query!(
            "UPDATE cluster_projects SET assignee_id = NULL WHERE cluster_id = $1 AND project_id = $2 AND assignee_id = $3",
            share.cluster_id.0,
            share.project_id.0,
            user.0
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

/// A dependency's versions that fix a cluster.
#[derive(Debug, Clone)]
pub struct DependencyFix {
    pub module: String,
    pub versions: Vec<String>,
}

/// Recording such a fix publishes it to the whole cluster, so no project filters these. Show one
/// only beside a stack that itself names the module.
pub async fn dependency_fixes(db: &mut Db, cluster: ClusterId) -> sqlx::Result<Vec<DependencyFix>> {
    sqlx::query_as!(
        DependencyFix,
        r#"SELECT fixed_module AS "module!", array_agg(DISTINCT version) AS "versions!"
           FROM cluster_projects, unnest(fixed_module_in) AS version
           WHERE cluster_id = $1 AND fixed_module IS NOT NULL GROUP BY 1 ORDER BY 1"#,
        cluster.0
    )
    .fetch_all(db)
    .await
}

/// The releases of a project that had a cluster's crashes before `moment`.
pub async fn releases_before(
    db: &mut Db,
    state: &State,
    moment: DateTime<Utc>,
) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!(
        "SELECT DISTINCT v.release FROM groups g JOIN group_versions v ON v.group_id = g.id
         WHERE g.cluster_id = $1 AND g.project_id = $2 AND v.release <> ''
           AND EXISTS (SELECT FROM crashes WHERE group_id = g.id AND release = v.release AND occurred_at <= $3)",
        state.cluster_id.0,
        state.project_id.0,
        moment
    )
    .fetch_all(db)
    .await
}

/// A project's first crash in a cluster from each release after `moment`, oldest first.
pub async fn releases_after(
    db: &mut Db,
    state: &State,
    moment: DateTime<Utc>,
) -> sqlx::Result<Vec<(Option<String>, DateTime<Utc>)>> {
    sqlx::query!(
        r#"SELECT c.release, min(c.occurred_at) AS "occurred_at!" FROM groups g JOIN crashes c ON c.group_id = g.id
           WHERE g.cluster_id = $1 AND g.project_id = $2 AND c.counted AND c.occurred_at > $3
           GROUP BY c.release ORDER BY 2"#,
        state.cluster_id.0,
        state.project_id.0,
        moment
    )
    .map(|row| (row.release, row.occurred_at))
    .fetch_all(db)
    .await
}
