//! Each project's state in a cluster, as it was last worked out.

use crate::model::{
    ClusterId, DependencyFix, ProjectId, ProjectSet, Share, State, UserId, sort_versions,
};
use crate::store::{Db, Locked};

macro_rules! select_states {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            State,
            "SELECT cluster_id, project_id, is_decided, status, status_changed_at, resolved_at, fix_claimed_at, fixed_in,
                 is_fixed_in_next_release, came_back_in, needs_look, assignee_id, dependency_fixes
             FROM cluster_projects " + $rest,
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

/// A share's state, if it still exists, and the fixes in dependencies that other projects recorded.
pub(super) async fn with_others_fixes(
    db: &mut Db,
    share: Share,
) -> sqlx::Result<(Option<State>, Vec<DependencyFix>)> {
    let found = select_states!(
        "WHERE cluster_id = $1 AND (project_id = $2 OR dependency_fixes <> '[]')",
        share.cluster_id.0,
        share.project_id.0
    );
    let (mut own, others): (Vec<_>, Vec<_>) = found
        .fetch_all(db)
        .await?
        .into_iter()
        .partition(|state| state.share() == share);
    Ok((
        own.pop(),
        others
            .into_iter()
            .flat_map(|state| state.dependency_fixes.0)
            .collect(),
    ))
}

pub(super) async fn shares_of(db: &mut Db, cluster: ClusterId) -> sqlx::Result<Vec<Share>> {
    Ok(of_cluster(db, cluster, &ProjectSet::ALL)
        .await?
        .iter()
        .map(State::share)
        .collect())
}

pub(super) async fn shares_needing_look(
    db: &mut Db,
    cluster: ClusterId,
) -> sqlx::Result<Vec<Share>> {
    sqlx::query_as!(
        Share,
        "SELECT cluster_id, project_id FROM cluster_projects WHERE cluster_id = $1 AND needs_look",
        cluster.0
    )
    .fetch_all(db)
    .await
}

/// An assignee whose account is gone becomes nobody.
pub(super) async fn save(db: &mut Locked, state: &State) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE cluster_projects SET is_decided = $3, status = $4, status_changed_at = $5, resolved_at = $6,
             fixed_in = $7, is_fixed_in_next_release = $8, came_back_in = $9, needs_look = $10,
             assignee_id = (SELECT id FROM users WHERE id = $11), dependency_fixes = $12, fix_claimed_at = $13
         WHERE cluster_id = $1 AND project_id = $2",
        state.cluster_id.0,
        state.project_id.0,
        state.is_decided,
        state.status as _,
        state.status_changed_at,
        state.resolved_at,
        &state.fixed_in,
        state.is_fixed_in_next_release,
        state.came_back_in,
        state.needs_look,
        state.assignee_id as _,
        &state.dependency_fixes as _,
        state.fix_claimed_at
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
    let decided = sqlx::query_scalar!(
        "SELECT id FROM decisions WHERE assignee_id = $1 AND in_set(project_id, $2)",
        user.0,
        projects.listed() as _
    );
    for decision in decided.fetch_all(&mut *db).await? {
        sqlx::query!(
            "UPDATE decisions SET assignee_id = NULL WHERE id = $1",
            decision.0
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

/// Each module with a fix, and its fixed versions, lowest first. Recording such a fix publishes it
/// to the whole cluster, so no project filters these. Show one only beside a stack that itself names
/// the module.
pub async fn dependency_fixes(
    db: &mut Db,
    cluster: ClusterId,
) -> sqlx::Result<Vec<(String, Vec<String>)>> {
    sqlx::query!(
        r#"SELECT fix ->> 'module' AS "module!", array_agg(DISTINCT version) AS "versions!"
           FROM cluster_projects, jsonb_array_elements(dependency_fixes) AS fix,
               jsonb_array_elements_text(fix -> 'versions') AS version
           WHERE cluster_id = $1 AND dependency_fixes <> '[]' GROUP BY 1 ORDER BY 1"#,
        cluster.0
    )
    .map(|mut row| {
        sort_versions(&mut row.versions);
        (row.module, row.versions)
    })
    .fetch_all(db)
    .await
}
