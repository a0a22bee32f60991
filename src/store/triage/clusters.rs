//! Clusters, and where their old ids lead.

use crate::model::{
    Cluster, ClusterId, Decisions, GroupId, ProjectId, ProjectSet, Share, new_public_id,
};
use crate::store::{Db, Locked};

pub async fn create(db: &mut Locked) -> sqlx::Result<Cluster> {
    sqlx::query_as!(
        Cluster,
        "INSERT INTO clusters (public_id) VALUES ($1) RETURNING *",
        new_public_id()
    )
    .fetch_one(&mut **db)
    .await
}

pub async fn by_id(db: &mut Db, id: ClusterId) -> sqlx::Result<Cluster> {
    sqlx::query_as!(Cluster, "SELECT * FROM clusters WHERE id = $1", id.0)
        .fetch_one(db)
        .await
}

/// The cluster that an id stands for to someone who sees `projects`: itself while it has a member
/// there, else the one that those members were merged into.
pub async fn resolve(
    db: &mut Db,
    public_id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Option<Cluster>> {
    sqlx::query_as!(
        Cluster,
        "WITH RECURSIVE reached (id) AS (
             SELECT id FROM clusters WHERE public_id = $1
             UNION
             SELECT m.to_cluster_id FROM reached r
             JOIN cluster_moves m ON m.from_cluster_id = r.id AND in_set(m.project_id, $2)
             WHERE NOT EXISTS (SELECT FROM cluster_projects WHERE cluster_id = r.id AND in_set(project_id, $2))
         )
         SELECT k.* FROM reached JOIN clusters k USING (id)
         WHERE EXISTS (SELECT FROM cluster_projects WHERE cluster_id = k.id AND in_set(project_id, $2))
         ORDER BY k.id LIMIT 1",
        public_id,
        projects.listed() as _
    )
    .fetch_optional(db)
    .await
}

/// The projects in a cluster, each with its oldest group there.
pub async fn projects(db: &mut Db, cluster: ClusterId) -> sqlx::Result<Vec<(ProjectId, GroupId)>> {
    sqlx::query!(
        "SELECT project_id, lead_group_id FROM cluster_projects WHERE cluster_id = $1",
        cluster.0
    )
    .map(|row| (row.project_id, row.lead_group_id))
    .fetch_all(db)
    .await
}

/// Gives a project an empty share of `to`, unless it has one. Until it is settled, it stands
/// as `from` does.
pub async fn copy_share(db: &mut Locked, from: Share, to: ClusterId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH returned AS (DELETE FROM cluster_moves WHERE from_cluster_id = $3 AND project_id = $2)
         INSERT INTO cluster_projects AS t (cluster_id, project_id, lead_group_id, first_seen, last_seen, is_decided, status,
             status_changed_at, resolved_at, fixed_in, is_fixed_in_next_release, came_back_in, needs_look, assignee_id)
         SELECT $3, project_id, lead_group_id, first_seen, last_seen, is_decided, status,
             status_changed_at, resolved_at, fixed_in, is_fixed_in_next_release, came_back_in, needs_look, assignee_id
         FROM cluster_projects WHERE cluster_id = $1 AND project_id = $2
         ON CONFLICT (cluster_id, project_id) DO UPDATE SET is_decided = true WHERE excluded.is_decided AND NOT t.is_decided",
        from.cluster_id.0,
        from.project_id.0,
        to.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Notes where a share's last group went, so that its URL, notes and history follow.
pub async fn record_move(db: &mut Locked, from: Share, to: ClusterId) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO cluster_moves (from_cluster_id, project_id, to_cluster_id) VALUES ($1, $2, $3)
         ON CONFLICT (from_cluster_id, project_id) DO UPDATE SET to_cluster_id = excluded.to_cluster_id",
        from.cluster_id.0,
        from.project_id.0,
        to.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Whether a person has placed any of its groups.
pub async fn has_pinned_group(db: &mut Db, cluster: ClusterId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM groups WHERE cluster_id = $1 AND pinned) AS "it!""#,
        cluster.0
    )
    .fetch_one(db)
    .await
}

/// What people have decided about each cluster. `reviewed` is the share of a group that may move.
pub async fn decisions(
    db: &mut Db,
    clusters: &[ClusterId],
    reviewed: Option<Share>,
) -> sqlx::Result<Vec<Decisions>> {
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    // Each `OFFSET 0` keeps its test a lookup for one cluster. Without it, the planner may collect
    // all pinned groups, all triaged shares or all the project's shares beforehand.
    //
    // A side of a separation has a row for each of its groups. So `here` and `there` jump through
    // the indexes from one distinct value to the next, where `DISTINCT` would read every row. `here`
    // starts before the first decision. The zeros select the index `separations_by_cluster`.
    sqlx::query_as!(
        Decisions,
        r#"SELECT k.id AS "cluster!: ClusterId",
               EXISTS (SELECT FROM groups WHERE cluster_id = k.id AND pinned OFFSET 0)
               OR EXISTS (SELECT FROM cluster_projects WHERE cluster_id = k.id
                   AND (status <> 'open' OR assignee_id IS NOT NULL OR dependency_fixes <> '[]') OFFSET 0) AS "is_worked_on!",
               ARRAY(
                   WITH RECURSIVE here (decision, side) AS (
                       SELECT '' COLLATE "C", false
                       UNION ALL
                       SELECT next.decision, next.side FROM here, LATERAL (
                           SELECT cluster_id, decision, side FROM separations
                           WHERE (cluster_id + 0, decision, side) > (k.id, here.decision, here.side)
                           ORDER BY cluster_id + 0, decision, side LIMIT 1
                       ) AS next WHERE next.cluster_id = k.id
                   ), there (decision, side, cluster_id) AS (
                       SELECT decision, NOT side, 0::bigint FROM here
                       UNION ALL
                       SELECT next.* FROM there, LATERAL (
                           SELECT decision, side, cluster_id FROM separations
                           WHERE (decision, side) = (there.decision, there.side) AND cluster_id > there.cluster_id
                           ORDER BY cluster_id LIMIT 1
                       ) AS next
                   )
                   SELECT DISTINCT cluster_id FROM there WHERE cluster_id > 0
               ) AS "kept_apart_from!: Vec<ClusterId>",
               EXISTS (
                   SELECT FROM cluster_projects here, cluster_projects there
                   WHERE (here.cluster_id, here.project_id) = ($2, $3) AND (there.cluster_id, there.project_id) = (k.id, $3)
                     AND (here.status, here.fixed_in, here.assignee_id, here.dependency_fixes)
                         IS DISTINCT FROM (there.status, there.fixed_in, there.assignee_id, there.dependency_fixes)
                   OFFSET 0
               ) AS "is_triaged_differently!"
           FROM unnest($1::bigint[]) AS k (id)"#,
        clusters as _,
        reviewed.map(|share| share.cluster_id.0),
        reviewed.map(|share| share.project_id.0)
    )
    .fetch_all(db)
    .await
}
