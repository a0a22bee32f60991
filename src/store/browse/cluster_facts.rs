//! What lists and pages show of clusters, read from the count tables.

use chrono::{DateTime, NaiveDate, Utc};
use sqlx::types::Json;

use crate::crash::{Crash, ReleaseOrigin};
use crate::go::Class;
use crate::go::import_path::readable;
use crate::model::Share;
use crate::model::{ClusterId, GroupId, ProjectId, ProjectSet, Site, Status};
use crate::store::Db;
use crate::store::ingest::stacks;
use crate::store::ingest::stacks::StackKey;

/// One project's share of a cluster.
pub struct ShareFacts {
    pub cluster_id: ClusterId,
    pub project_id: ProjectId,
    pub project_name: String,
    pub lead_group_id: GroupId,
    pub crash_count: i64,
    pub occurrence_count: i64,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    pub status: Status,
    pub fixed_in: Vec<String>,
    pub is_fixed_in_next_release: bool,
    pub needs_look: bool,
    pub assignee: Option<String>,
}

impl ShareFacts {
    pub fn share(&self) -> Share {
        Share {
            cluster_id: self.cluster_id,
            project_id: self.project_id,
        }
    }
}

pub async fn shares(
    db: &mut Db,
    clusters: &[ClusterId],
    projects: &ProjectSet,
) -> sqlx::Result<Vec<ShareFacts>> {
    sqlx::query_as!(ShareFacts, "SELECT cluster_id, project_id, name AS project_name, lead_group_id, crash_count, first_seen, last_seen,
             occurrence_count, status, fixed_in, is_fixed_in_next_release, needs_look,
             CASE WHEN assignee_id IS NOT NULL THEN (SELECT name FROM users WHERE id = assignee_id) END AS assignee
         FROM cluster_projects JOIN projects ON projects.id = project_id
         WHERE cluster_id = ANY ($1) AND passes(project_id, $2)", clusters as _, projects.listed() as _)
    .fetch_all(db)
    .await
}

/// What a group shows in a list.
pub struct Heading {
    pub cluster_id: ClusterId,
    pub cluster_public_id: String,
    pub class: Class,
    pub message: Option<String>,
    pub culprit_function: Option<String>,
    pub culprit_file: Option<String>,
    pub culprit_module: Option<String>,
    pub culprit_in_dependency: bool,
}

impl Heading {
    /// Such as "Nil dereference in cart.(*Cart).Total".
    pub fn name(&self) -> String {
        let function = self
            .culprit_function
            .as_deref()
            .and_then(|name| name.rsplit('/').next());
        let place = function.map(|name| {
            format!(
                " in {}",
                readable(name).chars().take(100).collect::<String>()
            )
        });
        self.class.title().to_owned() + &place.unwrap_or_default()
    }
}

pub async fn headings(db: &mut Db, groups: &[GroupId]) -> sqlx::Result<Vec<Heading>> {
    sqlx::query_as!(Heading, r#"SELECT cluster_id, (SELECT public_id FROM clusters WHERE id = g.cluster_id) AS "cluster_public_id!",
             class, message, culprit_function, culprit_file, culprit_module, culprit_in_dependency
         FROM groups g WHERE id = ANY ($1)"#, groups as _)
    .fetch_all(db)
    .await
}

pub struct DayTotals {
    pub cluster_id: ClusterId,
    pub day: NaiveDate,
    pub crash_count: i64,
    pub occurrence_count: i64,
}

/// Each cluster's days from `first_day` on.
pub async fn days(
    db: &mut Db,
    clusters: &[ClusterId],
    projects: &ProjectSet,
    first_day: NaiveDate,
) -> sqlx::Result<Vec<DayTotals>> {
    sqlx::query_as!(
        DayTotals,
        r#"SELECT cluster_id, day, sum(crash_count)::bigint AS "crash_count!",
               sum(occurrence_count)::bigint AS "occurrence_count!"
           FROM group_days WHERE cluster_id = ANY ($1) AND day >= $3 AND in_set(project_id, $2) GROUP BY 1, 2 ORDER BY 1, 2"#,
        clusters as _,
        projects.listed() as _,
        first_day
    )
    .fetch_all(db)
    .await
}

/// A cluster's occurrences in each hour and environment from `first_hour` on.
pub async fn hours(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
    first_hour: DateTime<Utc>,
) -> sqlx::Result<Vec<(DateTime<Utc>, String, i64)>> {
    sqlx::query!(
        r#"SELECT hour, environment, sum(occurrence_count)::bigint AS "count!" FROM group_hours
           WHERE cluster_id = $1 AND hour >= $3 AND passes(project_id, $2) GROUP BY 1, 2 ORDER BY 1, 2"#,
        cluster.0,
        projects.listed() as _,
        first_hour
    )
    .map(|row| (row.hour, row.environment, row.count))
    .fetch_all(db)
    .await
}

/// A cluster's occurrences by each label's key and value: for each key the `limit` commonest.
pub async fn facets(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<(String, String, i64)>> {
    // `OFFSET 0` makes this look up each group's labels. A join may read those of all groups.
    sqlx::query!(
        r#"SELECT key, value, count AS "count!" FROM (
               SELECT key, value, sum(occurrence_count)::bigint AS count,
                   row_number() OVER (PARTITION BY key ORDER BY sum(occurrence_count) DESC, value) AS place
               FROM groups g, LATERAL (SELECT * FROM group_facets WHERE group_id = g.id OFFSET 0) AS f
               WHERE g.cluster_id = $1 AND passes(g.project_id, $2) GROUP BY 1, 2
           ) AS counted WHERE place <= $3 ORDER BY key, place"#,
        cluster.0,
        projects.listed() as _,
        limit
    )
    .map(|row| (row.key, row.value, row.count))
    .fetch_all(db)
    .await
}

/// An unknown version is empty.
pub struct Versions {
    pub project_id: ProjectId,
    pub release: String,
    /// Set where the culprit is in a dependency.
    pub module: Option<String>,
    pub module_version: String,
    pub go_version: String,
    pub crash_count: i64,
    pub occurrence_count: i64,
}

pub async fn versions(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Versions>> {
    // `OFFSET 0` makes this look up each group's versions. A join may read those of all groups.
    sqlx::query_as!(Versions, r#"SELECT g.project_id, v.release, CASE WHEN g.culprit_in_dependency THEN g.culprit_module END AS module,
             v.module_version, v.go_version, sum(v.crash_count)::bigint AS "crash_count!",
             sum(v.occurrence_count)::bigint AS "occurrence_count!"
         FROM groups g, LATERAL (SELECT * FROM group_versions WHERE group_id = g.id OFFSET 0) AS v
         WHERE g.cluster_id = $1 AND passes(g.project_id, $2) GROUP BY 1, 2, 3, 4, 5"#, cluster.0, projects.listed() as _)
    .fetch_all(db)
    .await
}

pub struct Member {
    pub id: GroupId,
    pub public_id: String,
    pub project_id: ProjectId,
    pub fingerprint: String,
    pub site: Option<Json<Site>>,
    pub pinned: bool,
    pub sample: String,
    pub crash_count: i64,
    pub occurrence_count: i64,
    /// How many groups the cluster has in all, in the same projects.
    pub group_count: i64,
}

/// The group `first`, and then the largest.
pub async fn members(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
    first: GroupId,
    limit: i64,
) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as!(Member, r#"SELECT g.id, g.public_id, g.project_id, g.fingerprint, g.site, g.pinned, g.sample,
             largest.crash_count AS "crash_count!", largest.group_count AS "group_count!",
             (SELECT coalesce(sum(occurrence_count), 0)::bigint FROM group_versions WHERE group_id = g.id) AS "occurrence_count!"
         FROM (
             SELECT id, count(*) OVER () AS group_count,
                 (SELECT coalesce(sum(crash_count), 0)::bigint FROM group_versions WHERE group_id = m.id) AS crash_count
             FROM groups m WHERE cluster_id = $1 AND passes(project_id, $2)
             ORDER BY id = $3 DESC, 3 DESC, id LIMIT $4
         ) AS largest JOIN groups g USING (id)
         ORDER BY g.id = $3 DESC, largest.crash_count DESC, g.id"#, cluster.0, projects.listed() as _, first.0, limit)
    .fetch_all(db)
    .await
}

pub struct LatestCrash {
    pub key: StackKey,
    pub report_public_id: String,
    pub release: Option<String>,
    pub release_origin: Option<ReleaseOrigin>,
    /// By built-in rules alone.
    pub crash: Crash,
}

pub async fn latest_crash(db: &mut Db, group: GroupId) -> sqlx::Result<Option<LatestCrash>> {
    sqlx::query!(r#"SELECT (SELECT public_id FROM reports WHERE id = c.report_id) AS "report_public_id!",
             release, release_origin, detail, stack_hash, (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
         FROM crashes c WHERE group_id = $1 ORDER BY occurred_at DESC LIMIT 1"#, group.0).try_map(|row| Ok(LatestCrash { key: StackKey::new(group, &row.stack_hash, row.release.as_deref()), report_public_id: row.report_public_id, release: row.release, release_origin: row.release_origin, crash: stacks::unpack(&row.detail, &row.frames)? }))
    .fetch_optional(db)
    .await
}

/// The members of each of `projects`, by name.
pub async fn member_names(
    db: &mut Db,
    projects: &[ProjectId],
) -> sqlx::Result<Vec<(ProjectId, String)>> {
    sqlx::query!(
        "SELECT project_id, name FROM memberships JOIN users ON id = user_id WHERE project_id = ANY ($1)
         ORDER BY lower(name) LIMIT 2000",
        projects as _
    )
    .map(|row| (row.project_id, row.name))
    .fetch_all(db)
    .await
}

/// The heading of each cluster that has a group in `projects`.
pub async fn cluster_headings(
    db: &mut Db,
    clusters: &[ClusterId],
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Heading>> {
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let leads = sqlx::query_scalar!(
        r#"SELECT min(lead_group_id) AS "lead!: GroupId" FROM cluster_projects
           WHERE cluster_id = ANY ($1) AND passes(project_id, $2) GROUP BY cluster_id"#,
        clusters as _,
        projects.listed() as _
    )
    .fetch_all(&mut *db)
    .await?;
    headings(db, &leads).await
}
