//! Totals across clusters, by day and by dependency.

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use crate::go::Class;
use crate::model::{ClusterId, ProjectSet};
use crate::store::Pool;

/// The counts of one day, for one class or one project.
pub struct DayTotals<Of> {
    pub of: Of,
    pub day: NaiveDate,
    pub crashes: i64,
    pub occurrences: i64,
}

/// From `first_day` on.
pub async fn by_day_and_class(
    pool: &Pool,
    projects: &ProjectSet,
    first_day: NaiveDate,
) -> sqlx::Result<Vec<DayTotals<Class>>> {
    sqlx::query_as!(
        DayTotals::<Class>,
        r#"SELECT day AS "day!", class AS "of!: Class", crash_count AS "crashes!", occurrence_count AS "occurrences!"
           FROM class_days WHERE day >= $2 AND $1::bigint[] IS NULL
         UNION ALL
         SELECT day, class, sum(crash_count)::bigint, sum(occurrence_count)::bigint FROM project_days
         WHERE day >= $2 AND project_id = ANY ($1) GROUP BY 1, 2"#,
        projects.listed() as _,
        first_day
    )
    .fetch_all(&mut pool.begin_planning_each_time().await?)
    .await
}

/// From `first_day` on, under each project's name.
pub async fn by_day_and_project(
    pool: &Pool,
    projects: &ProjectSet,
    first_day: NaiveDate,
) -> sqlx::Result<Vec<DayTotals<String>>> {
    sqlx::query_as!(
        DayTotals::<String>,
        r#"SELECT name AS "of!", day AS "day!", crashes AS "crashes!", occurrences AS "occurrences!"
           FROM projects p, LATERAL (
               SELECT day, sum(crash_count)::bigint AS crashes, sum(occurrence_count)::bigint AS occurrences
               FROM project_days WHERE project_id = p.id AND day >= $2 GROUP BY day
           ) AS days WHERE in_set(p.id, $1)"#,
        projects.listed() as _,
        first_day
    )
    .fetch_all(&mut pool.begin_planning_each_time().await?)
    .await
}

/// How many crashes from `first_day` on are in no cluster, counted up to `limit`.
pub async fn unplaced(
    pool: &Pool,
    projects: &ProjectSet,
    first_day: NaiveDate,
    limit: i64,
) -> sqlx::Result<i64> {
    sqlx::query_scalar!(
        r#"SELECT count(*) AS "crashes!" FROM (
               SELECT FROM crashes WHERE group_id IS NULL AND counted
                 AND occurred_at >= $2::date::timestamp AT TIME ZONE 'UTC'
                 AND passes((SELECT project_id FROM reports WHERE id = report_id), $1) LIMIT $3
           ) AS found"#,
        projects.listed() as _,
        first_day,
        limit
    )
    .fetch_one(&mut pool.begin_planning_each_time().await?)
    .await
}

/// A module that culprits are in.
#[derive(Serialize, ToSchema)]
pub struct DependencyTotals {
    pub module: String,
    pub cluster_count: i64,
    pub project_count: i64,
    pub crash_count: i64,
    pub occurrence_count: i64,
}

/// The dependencies of some clusters, by projects and then clusters. Each cluster counts whole.
pub async fn dependencies_among(
    pool: &Pool,
    clusters: &[ClusterId],
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<DependencyTotals>> {
    // `OFFSET 0` makes this look up each cluster's shares. A join may read those of all clusters.
    sqlx::query_as!(DependencyTotals, r#"SELECT module AS "module!", count(DISTINCT cluster_id) AS "cluster_count!",
             count(DISTINCT project_id) AS "project_count!", sum(crash_count)::bigint AS "crash_count!",
             sum(occurrence_count)::bigint AS "occurrence_count!"
         FROM unnest($1::bigint[]) AS k (cluster_id), LATERAL (
             SELECT culprit_module AS module FROM (
                 SELECT * FROM groups WHERE cluster_id = k.cluster_id ORDER BY project_id, id
             ) AS g WHERE culprit_in_dependency AND culprit_module IS NOT NULL AND passes(project_id, $2) LIMIT 1
         ) AS blamed, LATERAL (
             SELECT project_id, crash_count, occurrence_count FROM cluster_projects
             WHERE cluster_id = k.cluster_id AND passes(project_id, $2) OFFSET 0
         ) AS share GROUP BY 1 ORDER BY 3 DESC, 2 DESC, 4 DESC, 1 LIMIT $3"#, clusters as _, projects.listed() as _, limit)
    .fetch_all(&mut pool.begin_planning_each_time().await?)
    .await
}

#[derive(Serialize, ToSchema)]
pub struct Dependency {
    #[serde(flatten)]
    pub totals: DependencyTotals,
    pub versions: Vec<String>,
}

/// All dependencies that culprits are in, by projects and then clusters.
pub async fn dependencies(
    pool: &Pool,
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<Dependency>> {
    // Those who see every project get stored totals.
    sqlx::query!(
        r#"WITH blamed AS (
               SELECT id, culprit_module AS module, cluster_id, project_id FROM groups
               WHERE culprit_in_dependency AND culprit_module IS NOT NULL AND project_id + 0 = ANY ($1)
           ), reach AS (
               SELECT module, count(DISTINCT cluster_id) AS cluster_count, count(DISTINCT project_id) AS project_count
               FROM blamed GROUP BY 1
               UNION ALL SELECT * FROM dependency_totals WHERE $1 IS NULL
           ), by_version AS (
               SELECT module, module_version, sum(crash_count) AS crash_count, sum(occurrence_count) AS occurrence_count
               FROM blamed JOIN group_versions ON group_id = id GROUP BY 1, 2
               UNION ALL SELECT * FROM dependency_versions WHERE $1 IS NULL
           )
           SELECT module AS "module!", cluster_count AS "cluster_count!", project_count AS "project_count!",
               coalesce(sum(crash_count), 0)::bigint AS "crash_count!",
               coalesce(sum(occurrence_count), 0)::bigint AS "occurrence_count!",
               coalesce(array_agg(module_version) FILTER (WHERE module_version <> ''), '{}') AS "versions!"
           FROM reach LEFT JOIN by_version USING (module)
           GROUP BY 1, 2, 3 ORDER BY 3 DESC, 2 DESC, 4 DESC, 1 LIMIT $2"#,
        projects.listed() as _,
        limit
    )
    .map(|row| Dependency {
        totals: DependencyTotals {
            module: row.module,
            cluster_count: row.cluster_count,
            project_count: row.project_count,
            crash_count: row.crash_count,
            occurrence_count: row.occurrence_count,
        },
        versions: row.versions,
    })
    .fetch_all(&mut pool.begin_planning_each_time().await?)
    .await
}
