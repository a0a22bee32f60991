//! Totals across clusters, by day and by dependency.

use chrono::NaiveDate;
use sqlx::{FromRow, PgConnection};

use super::ProjectSet;

/// The crashes of each day and class, from `first_day` on.
pub async fn by_day_and_class(
    db: &mut PgConnection,
    projects: &ProjectSet,
    first_day: NaiveDate,
) -> sqlx::Result<Vec<(NaiveDate, String, i64)>> {
    sqlx::query_as(
        "SELECT day, class, sum(crash_count)::bigint FROM project_days
         WHERE day >= $2 AND in_set(project_id, $1) GROUP BY 1, 2",
    )
    .bind(projects)
    .bind(first_day)
    .persistent(false)
    .fetch_all(db)
    .await
}

#[derive(FromRow)]
pub struct Dependency {
    pub module: String,
    pub cluster_count: i64,
    pub project_count: i64,
    pub crash_count: i64,
    pub versions: Vec<String>,
}

/// The dependencies that culprits are in, by projects and then clusters. `among` limits the
/// clusters that count.
pub async fn dependencies(
    db: &mut PgConnection,
    projects: &ProjectSet,
    among: Option<&[i64]>,
    limit: i64,
) -> sqlx::Result<Vec<Dependency>> {
    sqlx::query_as(
        "WITH blamed AS (
             SELECT id, culprit_module AS module, cluster_id, project_id FROM groups
             WHERE culprit_in_dependency AND culprit_module IS NOT NULL AND in_set(project_id, $1)
               AND ($2::bigint[] IS NULL OR cluster_id = ANY ($2))
         ), worst AS (
             SELECT module, count(DISTINCT cluster_id) AS cluster_count,
                 count(DISTINCT project_id) AS project_count, array_agg(id) AS groups
             FROM blamed GROUP BY 1 ORDER BY 3 DESC, 2 DESC, 1 LIMIT $3
         )
         SELECT module, cluster_count, project_count, seen.* FROM worst, LATERAL (
             SELECT coalesce(sum(crash_count), 0)::bigint AS crash_count,
                 array_remove(coalesce(array_agg(DISTINCT module_version), '{}'), '') AS versions
             FROM group_versions WHERE group_id = ANY (worst.groups)
         ) AS seen ORDER BY project_count DESC, cluster_count DESC, crash_count DESC, module",
    )
    .bind(projects)
    .bind(among)
    .bind(limit)
    .persistent(false)
    .fetch_all(db)
    .await
}
