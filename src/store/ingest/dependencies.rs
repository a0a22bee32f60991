//! Keeps each dependency's totals in step with its groups. `counts` adds the crashes that come and go.

use crate::model::GroupId;
use crate::store::Locked;

/// Call it once groups are created, or have changed their cluster or module.
pub(super) async fn count_in(db: &mut Locked, groups: &[GroupId]) -> sqlx::Result<()> {
    add(db, groups, 1, None).await.map(drop)
}

/// Call it before they are deleted or so changed. Those that stay in the module `unless` are left in.
pub(super) async fn count_out(
    db: &mut Locked,
    groups: &[GroupId],
    unless: Option<&str>,
) -> sqlx::Result<()> {
    let modules = add(db, groups, -1, unless).await?;
    if !modules.is_empty() {
        sqlx::query!(
            "WITH totals AS (DELETE FROM dependency_totals WHERE module = ANY ($1) AND cluster_count = 0)
             DELETE FROM dependency_versions WHERE module = ANY ($1) AND crash_count = 0 AND occurrence_count = 0",
            &modules
        )
        .execute(&mut **db).await?;
    }
    Ok(())
}

/// A cluster or a project counts where no other group of it is in the module. Gives the modules.
async fn add(
    db: &mut Locked,
    groups: &[GroupId],
    sign: i64,
    unless: Option<&str>,
) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!(
        "WITH blamed AS (
             SELECT id, culprit_module AS module, cluster_id, project_id
             FROM unnest($1::bigint[]) AS wanted, LATERAL (SELECT * FROM groups WHERE id = wanted OFFSET 0) AS g
             WHERE culprit_in_dependency AND culprit_module IS NOT NULL AND culprit_module IS DISTINCT FROM $3
         ), versions AS (
             INSERT INTO dependency_versions AS t
             SELECT module, module_version, $2::bigint * sum(crash_count), $2 * sum(occurrence_count)
             FROM blamed, LATERAL (SELECT * FROM group_versions WHERE group_id = id OFFSET 0) AS v GROUP BY 1, 2
             ON CONFLICT (module, module_version) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                 occurrence_count = t.occurrence_count + excluded.occurrence_count
         ), clusters AS (
             SELECT module, count(*) FILTER (WHERE own = (SELECT count(*) FROM (
                 SELECT FROM groups WHERE culprit_in_dependency AND (culprit_module, cluster_id) = (module, b.cluster_id)
                 ORDER BY project_id, id LIMIT own + 1) AS all_there))
             FROM (SELECT module, cluster_id, count(*) AS own FROM blamed GROUP BY 1, 2) AS b GROUP BY 1
         ), projects AS (
             SELECT module, count(*) FILTER (WHERE own = (SELECT count(*) FROM (
                 SELECT FROM groups WHERE culprit_in_dependency AND (project_id + 0, culprit_module) = (b.project_id, module)
                 LIMIT own + 1) AS all_there))
             FROM (SELECT module, project_id, count(*) AS own FROM blamed GROUP BY 1, 2) AS b GROUP BY 1
         )
         INSERT INTO dependency_totals AS t SELECT module, $2 * clusters.count, $2 * projects.count FROM clusters JOIN projects USING (module)
         ON CONFLICT (module) DO UPDATE SET cluster_count = t.cluster_count + excluded.cluster_count,
             project_count = t.project_count + excluded.project_count
         RETURNING module",
        groups as _,
        sign,
        unless
    )
    .fetch_all(&mut **db).await
}
