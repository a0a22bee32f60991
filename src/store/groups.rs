//! Groups, and the index that finds similar ones.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, Postgres, Row};
use utoipa::ToSchema;

use super::{ProjectSet, new_public_id, search_words};
use crate::crash::{Crash, Role};
use crate::grouping::{GROUPS_PER_KEY, KeyHit, MEMBERS_PER_CLUSTER};

/// The part of a fingerprint's crashes that a person split off.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Site {
    /// The culprit's line in one release, or in crashes with no known release.
    Line { release: Option<String>, line: i32 },
    /// The function that called the culprit.
    Caller { caller: String },
    /// Crashes that a person placed before newer rules gave them another group's fingerprint.
    /// It takes no new crash.
    EarlierFingerprint { fingerprint: String },
}

impl Site {
    pub fn holds(&self, release: Option<&str>, line: Option<i32>, caller: Option<&str>) -> bool {
        match self {
            Self::Line {
                release: own_release,
                line: own_line,
            } => own_release.as_deref() == release && line == Some(*own_line),
            Self::Caller { caller: own } => caller == Some(own),
            Self::EarlierFingerprint { .. } => false,
        }
    }
}

#[derive(Debug, Clone, FromRow)]
pub struct Group {
    pub id: i64,
    pub public_id: String,
    pub project_id: i64,
    pub cluster_id: i64,
    pub cluster_public_id: String,
    pub fingerprint: String,
    pub site: Option<Json<Site>>,
    pub pinned: bool,
    /// Whether any project has recorded a fix of its cluster. Most have none, which saves a query.
    pub has_fix: bool,
}

#[derive(FromRow)]
pub struct SampledGroup {
    #[sqlx(flatten)]
    pub group: Group,
    sample: String,
}

impl SampledGroup {
    /// One of its crashes, by built-in rules alone.
    pub fn sample(&self) -> sqlx::Result<Crash> {
        super::from_json(&self.sample)
    }
}

macro_rules! select_groups {
    ($more_columns:literal, $rest:literal) => {
        concat!(
            "SELECT g.id, g.public_id, g.project_id, g.cluster_id, g.fingerprint, g.site, g.pinned,
                 (SELECT public_id FROM clusters WHERE id = g.cluster_id) AS cluster_public_id,
                 EXISTS (SELECT FROM cluster_projects WHERE cluster_id = g.cluster_id
                         AND (status IN ('resolved', 'regressed') OR fixed_module IS NOT NULL)) AS has_fix",
            $more_columns,
            " FROM groups g ",
            $rest
        )
    };
}

pub async fn by_id(db: &mut PgConnection, id: i64) -> sqlx::Result<Option<Group>> {
    sqlx::query_as(select_groups!("", "WHERE g.id = $1"))
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(
    db: &mut PgConnection,
    id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Option<SampledGroup>> {
    sqlx::query_as(select_groups!(
        ", g.sample",
        "WHERE g.public_id = $1 AND in_set(g.project_id, $2)"
    ))
    .bind(id)
    .bind(projects)
    .fetch_optional(db)
    .await
}

/// The groups of each project and fingerprint, newest first.
pub async fn with_fingerprints(
    db: &mut PgConnection,
    wanted: &[(i64, &str)],
) -> sqlx::Result<Vec<Group>> {
    sqlx::query_as(select_groups!(
        "",
        // Adding 0 rules out the index by project, which a plan made on a small table may choose.
        "WHERE g.fingerprint = ANY ($2)
           AND (g.project_id + 0, g.fingerprint || '') IN (SELECT unnest($1::bigint[]), unnest($2::text[]))
         ORDER BY g.id + 0 DESC"
    ))
    .bind(super::column(wanted, |pair| pair.0))
    .bind(super::column(wanted, |pair| pair.1))
    .fetch_all(db)
    .await
}

/// A few groups with one fingerprint, in any of `projects`.
pub async fn with_fingerprint_in(
    db: &mut PgConnection,
    fingerprint: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<SampledGroup>> {
    sqlx::query_as(select_groups!(
        ", g.sample",
        "WHERE g.fingerprint = $1 AND in_set(g.project_id, $2) ORDER BY g.id LIMIT 16"
    ))
    .bind(fingerprint)
    .bind(projects)
    .fetch_all(db)
    .await
}

/// Oldest first.
pub async fn of_cluster(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Group>> {
    sqlx::query_as(select_groups!(
        "",
        "WHERE g.cluster_id = $1 AND in_set(g.project_id, $2) ORDER BY g.id"
    ))
    .bind(cluster)
    .bind(projects)
    .fetch_all(db)
    .await
}

pub async fn after(
    db: &mut PgConnection,
    id: i64,
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<SampledGroup>> {
    sqlx::query_as(select_groups!(
        ", g.sample",
        "WHERE g.id > $1 AND in_set(g.project_id, $2) ORDER BY g.id LIMIT $3"
    ))
    .bind(id)
    .bind(projects)
    .bind(limit)
    .fetch_all(db)
    .await
}

/// The groups that hold each key: a bounded number from `projects`, and as many again from `own`.
pub async fn key_hits(
    db: &mut PgConnection,
    keys: &[i64],
    own: Option<i64>,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<KeyHit>> {
    let hits: Vec<(i64, i64)> = sqlx::query_as(
        "SELECT wanted.key, hit.group_id FROM unnest($1::bigint[]) AS wanted (key), LATERAL (
             (SELECT group_id FROM group_keys WHERE key = wanted.key AND in_set(project_id + 0, $3)
              ORDER BY project_id, group_id LIMIT $4)
             UNION
             (SELECT group_id FROM group_keys WHERE key = wanted.key AND project_id = $2 AND in_set($2, $3)
              ORDER BY group_id DESC LIMIT $4)
         ) AS hit",
    )
    .bind(keys)
    .bind(own)
    .bind(projects)
    .bind(GROUPS_PER_KEY as i64)
    .fetch_all(db)
    .await?;
    Ok(hits
        .into_iter()
        .map(|(key, group)| KeyHit { key, group })
        .collect())
}

/// The shortlisted groups and the oldest members of their clusters.
pub async fn with_fellows(
    db: &mut PgConnection,
    shortlist: &[i64],
    projects: &ProjectSet,
) -> sqlx::Result<Vec<SampledGroup>> {
    sqlx::query_as(select_groups!(
        ", g.sample",
        "WHERE g.id = ANY ($1::bigint[] || ARRAY(
             SELECT fellow.id FROM (SELECT DISTINCT cluster_id FROM groups WHERE id = ANY ($1)) AS k, LATERAL (
                 SELECT id FROM groups WHERE cluster_id = k.cluster_id AND in_set(project_id + 0, $2)
                 ORDER BY id + 0 LIMIT $3
             ) AS fellow
         )) AND in_set(g.project_id + 0, $2) ORDER BY g.id"
    ))
    .bind(shortlist)
    .bind(projects)
    .bind(MEMBERS_PER_CLUSTER as i64)
    .fetch_all(db)
    .await
}

/// What a group shows of its sample, and is found by.
pub struct Face<'a> {
    /// The sample as JSON, by built-in rules alone.
    pub sample: String,
    /// The sample under the project's rules.
    pub seen: &'a Crash,
    pub keys: Vec<i64>,
}

impl Face<'_> {
    /// As `$1` to `$8`.
    fn bind_to<'q>(
        &self,
        query: Query<'q, Postgres, PgArguments>,
    ) -> Query<'q, Postgres, PgArguments> {
        let culprit = self.seen.culprit.as_ref();
        let clipped = |text: Option<&String>, length| {
            text.map(|text| text.chars().take(length).collect::<String>())
        };
        query
            .bind(&self.sample)
            .bind(clipped(self.seen.message.as_ref(), 500))
            .bind(clipped(
                culprit.and_then(|frame| frame.function.as_ref()),
                1000,
            ))
            .bind(clipped(culprit.and_then(|frame| frame.file.as_ref()), 1000))
            .bind(clipped(
                culprit.and_then(|frame| frame.module.as_ref()),
                300,
            ))
            .bind(culprit.is_some_and(|frame| frame.role == Role::Dependency))
            .bind(search_words::of_crash(self.seen))
            .bind(&self.keys)
    }
}

pub struct NewGroup<'a> {
    pub project_id: i64,
    pub cluster_id: i64,
    pub site: Option<&'a Site>,
    pub pinned: bool,
    pub first_seen: DateTime<Utc>,
    pub face: Face<'a>,
}

/// Also gives the project a row in the cluster, whose counts the caller then fills.
pub async fn create(db: &mut PgConnection, group: &NewGroup<'_>) -> sqlx::Result<Group> {
    let query = sqlx::query(
        "WITH created AS (
             INSERT INTO groups (sample, message, culprit_function, culprit_file, culprit_module,
                 culprit_in_dependency, search, public_id, project_id, cluster_id, fingerprint, site, pinned, class)
             VALUES ($1, $2, $3, $4, $5, $6, array_to_tsvector($7::text[]), $9, $10, $11, $12, $13, $14, $15)
             RETURNING id
         ), indexed AS (
             INSERT INTO group_keys (key, project_id, group_id) SELECT unnest($8::bigint[]), $10, id FROM created
         ), returned AS (
             DELETE FROM cluster_moves WHERE from_cluster_id = $11 AND project_id = $10
         ), joined AS (
             INSERT INTO cluster_projects (cluster_id, project_id, lead_group_id, first_seen, last_seen)
             SELECT $11, $10, id, $16, $16 FROM created ON CONFLICT DO NOTHING
         )
         SELECT id FROM created",
    );
    let created = (group.face.bind_to(query))
        .bind(new_public_id())
        .bind(group.project_id)
        .bind(group.cluster_id)
        .bind(&group.face.seen.fingerprint)
        .bind(group.site.map(Json))
        .bind(group.pinned)
        .bind(group.face.seen.class.to_string())
        .bind(group.first_seen)
        .fetch_one(&mut *db)
        .await?;
    by_id(db, created.try_get(0)?)
        .await?
        .ok_or(sqlx::Error::RowNotFound)
}

/// Writes only what differs.
pub async fn set_face(db: &mut PgConnection, group: i64, face: &Face<'_>) -> sqlx::Result<()> {
    let query = sqlx::query(
        "WITH shown AS (
             UPDATE groups SET sample = $1, message = $2, culprit_function = $3, culprit_file = $4,
                 culprit_module = $5, culprit_in_dependency = $6, search = array_to_tsvector($7::text[])
             WHERE id = $9
               AND (sample, message, culprit_function, culprit_file, culprit_module, culprit_in_dependency, search)
                   IS DISTINCT FROM ($1, $2, $3, $4, $5, $6, array_to_tsvector($7::text[]))
         ), stale AS (
             DELETE FROM group_keys WHERE group_id = $9 AND key <> ALL ($8)
         )
         INSERT INTO group_keys (key, project_id, group_id)
         SELECT unnest($8::bigint[]), project_id, id FROM groups WHERE id = $9 ON CONFLICT DO NOTHING",
    );
    face.bind_to(query).bind(group).execute(db).await?;
    Ok(())
}

/// Gives `heir` what people have tied to `group`: its sides of "not the same", and linked issues.
pub async fn bequeath(db: &mut PgConnection, group: i64, heir: i64) -> sqlx::Result<()> {
    sqlx::query(
        "WITH sides AS (
             INSERT INTO separations (decision, side, group_id)
             SELECT decision, side, $2 FROM separations WHERE group_id = $1 ON CONFLICT DO NOTHING
         )
         INSERT INTO issue_links (issue_id, group_id)
         SELECT issue_id, $2 FROM issue_links WHERE group_id = $1 ON CONFLICT DO NOTHING",
    )
    .bind(group)
    .bind(heir)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_cluster(db: &mut PgConnection, groups: &[i64], cluster: i64) -> sqlx::Result<()> {
    sqlx::query("UPDATE groups SET cluster_id = $2 WHERE id = ANY ($1)")
        .bind(groups)
        .bind(cluster)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_pinned(db: &mut PgConnection, groups: &[i64], pinned: bool) -> sqlx::Result<()> {
    sqlx::query("UPDATE groups SET pinned = $2 WHERE id = ANY ($1)")
        .bind(groups)
        .bind(pinned)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_fingerprint(
    db: &mut PgConnection,
    group: i64,
    fingerprint: &str,
) -> sqlx::Result<()> {
    sqlx::query("UPDATE groups SET fingerprint = $2 WHERE id = $1")
        .bind(group)
        .bind(fingerprint)
        .execute(db)
        .await?;
    Ok(())
}

/// Deletes a group that has no crashes left.
pub async fn delete(db: &mut PgConnection, group: i64) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM groups WHERE id = $1")
        .bind(group)
        .execute(db)
        .await?;
    Ok(())
}
