//! What lists and pages show of clusters, read from the count tables.

use chrono::{DateTime, NaiveDate, Utc};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};

use super::ProjectSet;
use super::groups::Site;
use super::states::Status;

/// One project's share of a cluster.
#[derive(FromRow)]
pub struct Share {
    pub cluster_id: i64,
    pub project_id: i64,
    pub project_name: String,
    pub lead_group_id: i64,
    pub crash_count: i64,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    pub status: Status,
    pub fixed_in: Vec<String>,
    pub needs_look: bool,
    pub assignee: Option<String>,
}

pub async fn shares(
    db: &mut PgConnection,
    clusters: &[i64],
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Share>> {
    sqlx::query_as(
        "SELECT cluster_id, project_id, name AS project_name, lead_group_id, crash_count, first_seen, last_seen,
             status, fixed_in, needs_look,
             CASE WHEN assignee_id IS NOT NULL THEN (SELECT name FROM users WHERE id = assignee_id) END AS assignee
         FROM cluster_projects JOIN projects ON projects.id = project_id + 0
         WHERE cluster_id = ANY ($1) AND in_set(project_id + 0, $2)",
    )
    .bind(clusters)
    .bind(projects)
    .fetch_all(db)
    .await
}

/// What a group shows in a list.
#[derive(FromRow)]
pub struct Heading {
    pub cluster_id: i64,
    pub cluster_public_id: String,
    pub class: String,
    pub message: Option<String>,
    pub culprit_function: Option<String>,
    pub culprit_file: Option<String>,
    pub culprit_module: Option<String>,
    pub culprit_in_dependency: bool,
}

pub async fn headings(db: &mut PgConnection, groups: &[i64]) -> sqlx::Result<Vec<Heading>> {
    sqlx::query_as(
        "SELECT cluster_id, (SELECT public_id FROM clusters WHERE id = g.cluster_id) AS cluster_public_id,
             class, message, culprit_function, culprit_file, culprit_module, culprit_in_dependency
         FROM groups g WHERE id = ANY ($1)",
    )
    .bind(groups)
    .fetch_all(db)
    .await
}

/// Each cluster's crashes on each day from `first_day` on.
pub async fn days(
    db: &mut PgConnection,
    clusters: &[i64],
    projects: &ProjectSet,
    first_day: NaiveDate,
) -> sqlx::Result<Vec<(i64, NaiveDate, i64)>> {
    sqlx::query_as(
        "SELECT cluster_id, day, sum(crash_count)::bigint FROM group_days
         WHERE cluster_id = ANY ($1) AND day >= $3 AND in_set(project_id, $2) GROUP BY 1, 2 ORDER BY 1, 2",
    )
    .bind(clusters)
    .bind(projects)
    .bind(first_day)
    .fetch_all(db)
    .await
}

/// An unknown version is empty.
#[derive(FromRow)]
pub struct Versions {
    pub project_id: i64,
    pub release: String,
    /// Set where the culprit is in a dependency.
    pub module: Option<String>,
    pub module_version: String,
    pub go_version: String,
    pub crash_count: i64,
}

pub async fn versions(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Versions>> {
    sqlx::query_as(
        "SELECT g.project_id, v.release, CASE WHEN g.culprit_in_dependency THEN g.culprit_module END AS module,
             v.module_version, v.go_version, sum(v.crash_count)::bigint AS crash_count
         FROM groups g, LATERAL (SELECT * FROM group_versions WHERE group_id = g.id OFFSET 0) AS v
         WHERE g.cluster_id = $1 AND in_set(g.project_id + 0, $2) GROUP BY 1, 2, 3, 4, 5",
    )
    .bind(cluster)
    .bind(projects)
    .fetch_all(db)
    .await
}

#[derive(FromRow)]
pub struct Member {
    pub id: i64,
    pub public_id: String,
    pub project_id: i64,
    pub fingerprint: String,
    pub site: Option<Json<Site>>,
    pub pinned: bool,
    pub sample: String,
    pub crash_count: i64,
    /// How many groups the cluster has in all, in the same projects.
    pub group_count: i64,
}

/// The group `first`, and then the largest.
pub async fn members(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
    first: i64,
    limit: i64,
) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as(
        "SELECT g.id, g.public_id, g.project_id, g.fingerprint, g.site, g.pinned, g.sample,
             largest.crash_count, largest.group_count
         FROM (
             SELECT id, count(*) OVER () AS group_count,
                 (SELECT coalesce(sum(crash_count), 0)::bigint FROM group_versions WHERE group_id = m.id) AS crash_count
             FROM groups m WHERE cluster_id = $1 AND in_set(project_id + 0, $2)
             ORDER BY id = $3 DESC, 3 DESC, id LIMIT $4
         ) AS largest JOIN groups g USING (id)
         ORDER BY g.id = $3 DESC, largest.crash_count DESC, g.id",
    )
    .bind(cluster)
    .bind(projects)
    .bind(first)
    .bind(limit)
    .fetch_all(db)
    .await
}

#[derive(FromRow)]
pub struct LatestCrash {
    pub report_public_id: String,
    pub release: Option<String>,
    pub release_origin: Option<String>,
    #[sqlx(flatten)]
    pub packed: super::stacks::Packed,
}

pub async fn latest_crash(db: &mut PgConnection, group: i64) -> sqlx::Result<Option<LatestCrash>> {
    sqlx::query_as(
        "SELECT (SELECT public_id FROM reports WHERE id = c.report_id) AS report_public_id,
             release, release_origin, detail, stack_hash, (SELECT frames FROM stacks WHERE hash = stack_hash)
         FROM crashes c WHERE group_id = $1 ORDER BY occurred_at DESC LIMIT 1",
    )
    .bind(group)
    .fetch_optional(db)
    .await
}

/// The names of the members of any of `projects`.
pub async fn member_names(db: &mut PgConnection, projects: &[i64]) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        "SELECT name FROM users WHERE id IN (SELECT user_id FROM memberships WHERE project_id = ANY ($1))
         ORDER BY lower(name) LIMIT 500",
    )
    .bind(projects)
    .fetch_all(db)
    .await
}
