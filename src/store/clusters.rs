//! Clusters, where their old ids lead, and which ones people keep apart.

use sqlx::{FromRow, PgConnection};

use super::{ProjectSet, new_public_id};

#[derive(Debug, Clone, FromRow)]
pub struct Cluster {
    pub id: i64,
    pub public_id: String,
}

pub async fn create(db: &mut PgConnection) -> sqlx::Result<Cluster> {
    sqlx::query_as("INSERT INTO clusters (public_id) VALUES ($1) RETURNING *")
        .bind(new_public_id())
        .fetch_one(db)
        .await
}

pub async fn by_id(db: &mut PgConnection, id: i64) -> sqlx::Result<Cluster> {
    sqlx::query_as("SELECT * FROM clusters WHERE id = $1")
        .bind(id)
        .fetch_one(db)
        .await
}

/// The cluster that an id stands for to someone who sees `projects`: itself while it has a member
/// there, else the one that those members were merged into.
pub async fn resolve(
    db: &mut PgConnection,
    public_id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Option<Cluster>> {
    sqlx::query_as(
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
    )
    .bind(public_id)
    .bind(projects)
    .fetch_optional(db)
    .await
}

/// The projects with a group in the cluster, not counting `except_groups`.
pub async fn projects(
    db: &mut PgConnection,
    cluster: i64,
    except_groups: &[i64],
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT DISTINCT project_id FROM groups WHERE cluster_id = $1 AND id <> ALL ($2)",
    )
    .bind(cluster)
    .bind(except_groups)
    .fetch_all(db)
    .await
}

/// Gives a project a row in `to`, with the triage state that it has in `from`, unless it has one.
pub async fn carry_project(
    db: &mut PgConnection,
    project: i64,
    from: i64,
    to: i64,
) -> sqlx::Result<()> {
    sqlx::query(
        "WITH returned AS (DELETE FROM cluster_moves WHERE from_cluster_id = $3 AND project_id = $1)
         INSERT INTO cluster_projects (cluster_id, project_id, lead_group_id, first_seen, last_seen, status,
             status_changed_at, resolved_at, fixed_in, needs_look, assignee_id, fixed_module, fixed_module_in)
         SELECT $3, project_id, lead_group_id, first_seen, last_seen, status,
             status_changed_at, resolved_at, fixed_in, needs_look, assignee_id, fixed_module, fixed_module_in
         FROM cluster_projects WHERE cluster_id = $2 AND project_id = $1
         ON CONFLICT DO NOTHING",
    )
    .bind(project)
    .bind(from)
    .bind(to)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn record_move(
    db: &mut PgConnection,
    project: i64,
    from: i64,
    to: i64,
) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO cluster_moves (project_id, from_cluster_id, to_cluster_id) VALUES ($1, $2, $3)
         ON CONFLICT (from_cluster_id, project_id) DO UPDATE SET to_cluster_id = excluded.to_cluster_id",
    )
    .bind(project)
    .bind(from)
    .bind(to)
    .execute(db)
    .await?;
    Ok(())
}

/// Whether a person has placed any of its groups or triaged it in any project.
pub async fn is_touched(db: &mut PgConnection, cluster: i64) -> sqlx::Result<bool> {
    sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM groups WHERE cluster_id = $1 AND pinned)
             OR EXISTS (SELECT FROM cluster_projects WHERE cluster_id = $1
                        AND (status <> 'open' OR assignee_id IS NOT NULL OR fixed_module IS NOT NULL))",
    )
    .bind(cluster)
    .fetch_one(db)
    .await
}

pub async fn separate(
    db: &mut PgConnection,
    decision: &str,
    these: &[i64],
    those: &[i64],
) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO separations (decision, side, group_id)
         SELECT $1, true, unnest($2::bigint[]) UNION ALL SELECT $1, false, unnest($3::bigint[])",
    )
    .bind(decision)
    .bind(these)
    .bind(those)
    .execute(db)
    .await?;
    Ok(())
}

/// Takes one project off the side of the person who decided.
pub async fn unseparate(db: &mut PgConnection, decision: &str, project: i64) -> sqlx::Result<()> {
    sqlx::query(
        "DELETE FROM separations s USING groups g
         WHERE s.decision = $1 AND s.side AND g.id = s.group_id AND g.project_id = $2",
    )
    .bind(decision)
    .bind(project)
    .execute(db)
    .await?;
    Ok(())
}

/// The clusters that people have said are not the same as this one, going by groups in `projects`.
pub async fn kept_apart_from(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT DISTINCT other.cluster_id FROM (
             SELECT DISTINCT s.decision, s.side FROM groups own JOIN separations s ON s.group_id = own.id
             WHERE own.cluster_id = $1 AND in_set(own.project_id + 0, $2)
         ) AS here
         JOIN separations there ON there.decision = here.decision AND there.side <> here.side
         JOIN groups other ON other.id = there.group_id AND in_set(other.project_id + 0, $2)",
    )
    .bind(cluster)
    .bind(projects)
    .fetch_all(db)
    .await
}
