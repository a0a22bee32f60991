//! The index that finds the groups which are like a crash, in bounded number.

use sqlx::types::Json;

use crate::model::{ClusterId, GroupId, ProjectId, ProjectSet, Site};
use crate::store::Db;

/// For each key, the `limit` newest groups in `projects` that hold it, and as many from `own`.
pub async fn with_keys(
    db: &mut Db,
    keys: &[i64],
    own: ProjectId,
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<(i64, GroupId)>> {
    // `group_id <> 0` admits the index `group_keys_by_age` to the first half alone.
    sqlx::query!(
        r#"SELECT wanted.key AS "key!", hit.group_id AS "group_id!: GroupId"
           FROM unnest($1::bigint[]) AS wanted (key), LATERAL (
               (SELECT group_id FROM group_keys WHERE key = wanted.key AND group_id <> 0 AND passes(project_id, $3)
                ORDER BY group_id DESC LIMIT $4)
               UNION
               (SELECT group_id FROM group_keys WHERE key = wanted.key AND project_id = $2 AND in_set($2, $3)
                ORDER BY group_id DESC LIMIT $4)
           ) AS hit"#,
        keys,
        own.0,
        projects.listed() as _,
        limit
    )
    .map(|row| (row.key, row.group_id))
    .fetch_all(db)
    .await
}

pub struct CandidateRow {
    pub id: GroupId,
    pub project_id: ProjectId,
    pub cluster_id: ClusterId,
    pub fingerprint: String,
    pub site: Option<Json<Site>>,
    pub placed_by: i16,
}

/// The shortlisted groups and the `limit` oldest members of each of their clusters, oldest first.
pub async fn with_oldest_members(
    db: &mut Db,
    shortlist: &[GroupId],
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<CandidateRow>> {
    // The zeros select the index `groups_by_age`, which has each cluster's oldest groups first.
    sqlx::query_as!(
        CandidateRow,
        "SELECT id, project_id, cluster_id, fingerprint, site, placed_by FROM groups g WHERE id = ANY ($1::bigint[] || ARRAY(
             SELECT member.id FROM (SELECT DISTINCT cluster_id FROM groups WHERE id = ANY ($1)) AS k, LATERAL (
                 SELECT id FROM groups WHERE cluster_id + 0 = k.cluster_id AND passes(project_id, $2)
                 ORDER BY id + 0 LIMIT $3
             ) AS member
         )) AND passes(project_id, $2) ORDER BY id",
        shortlist as _,
        projects.listed() as _,
        limit
    )
    .fetch_all(db)
    .await
}
