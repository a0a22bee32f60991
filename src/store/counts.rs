//! The count tables. Call these with the lock held, in the transaction that changes the crashes.

use sqlx::PgConnection;

/// Counts crashes that were just stored or moved.
pub async fn add(db: &mut PgConnection, crashes: &[i64]) -> sqlx::Result<()> {
    shift(db, crashes, 1).await
}

/// Uncounts crashes that are about to be deleted or moved. Afterwards, `refresh` their clusters.
pub async fn remove(db: &mut PgConnection, crashes: &[i64]) -> sqlx::Result<()> {
    shift(db, crashes, -1).await?;
    sqlx::query(
        "WITH touched AS (
             SELECT DISTINCT group_id, (occurred_at AT TIME ZONE 'UTC')::date AS day
             FROM crashes WHERE id = ANY ($1)
         ), days AS (
             DELETE FROM group_days WHERE crash_count = 0 AND (group_id, day) IN (SELECT * FROM touched)
         ), versions AS (
             DELETE FROM group_versions WHERE crash_count = 0 AND group_id IN (SELECT group_id FROM touched)
         )
         DELETE FROM project_days WHERE crash_count = 0 AND day IN (SELECT day FROM touched)",
    )
    .bind(crashes)
    .execute(db)
    .await?;
    Ok(())
}

async fn shift(db: &mut PgConnection, crashes: &[i64], sign: i64) -> sqlx::Result<()> {
    sqlx::query(
        "WITH changed AS (
             SELECT c.group_id, g.project_id, g.cluster_id, g.class, c.occurred_at,
                    (c.occurred_at AT TIME ZONE 'UTC')::date AS day, coalesce(c.release, '') AS release,
                    coalesce(c.module_version, '') AS module_version, coalesce(c.go_version, '') AS go_version
             FROM crashes c JOIN groups g ON g.id = c.group_id WHERE c.id = ANY ($1) AND c.counted
         ), days AS (
             INSERT INTO group_days AS t SELECT group_id, day, $2 * count(*) FROM changed GROUP BY 1, 2
             ON CONFLICT (group_id, day) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         ), versions AS (
             INSERT INTO group_versions AS t
             SELECT group_id, release, module_version, go_version, $2 * count(*) FROM changed GROUP BY 1, 2, 3, 4
             ON CONFLICT (group_id, release, module_version, go_version)
             DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         ), classes AS (
             INSERT INTO project_days AS t SELECT day, project_id, class, $2 * count(*) FROM changed GROUP BY 1, 2, 3
             ON CONFLICT (day, project_id, class) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         )
         INSERT INTO cluster_projects AS t (cluster_id, project_id, lead_group_id, crash_count, first_seen, last_seen)
         SELECT cluster_id, project_id, min(group_id), $2 * count(*), min(occurred_at), max(occurred_at)
         FROM changed GROUP BY 1, 2
         ON CONFLICT (cluster_id, project_id) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
             first_seen = least(t.first_seen, excluded.first_seen),
             last_seen = greatest(t.last_seen, excluded.last_seen)",
    )
    .bind(crashes)
    .bind(sign)
    .execute(db)
    .await?;
    Ok(())
}

/// Makes one project's row in a cluster agree with its groups there. False if it has none left.
pub async fn refresh(db: &mut PgConnection, cluster: i64, project: i64) -> sqlx::Result<bool> {
    sqlx::query_scalar(
        "WITH total AS (
             SELECT min(g.id) AS lead_group_id,
                 coalesce(sum((SELECT sum(crash_count) FROM group_versions WHERE group_id = g.id)), 0) AS crash_count,
                 min((SELECT min(occurred_at) FROM crashes WHERE group_id = g.id AND counted)) AS first_seen,
                 max((SELECT max(occurred_at) FROM crashes WHERE group_id = g.id AND counted)) AS last_seen
             FROM groups g WHERE g.cluster_id = $1 AND g.project_id = $2
         ), emptied AS (
             DELETE FROM cluster_projects
             WHERE cluster_id = $1 AND project_id = $2 AND (SELECT lead_group_id IS NULL FROM total)
         ), updated AS (
             UPDATE cluster_projects p SET lead_group_id = t.lead_group_id, crash_count = t.crash_count,
                 first_seen = coalesce(t.first_seen, p.first_seen), last_seen = coalesce(t.last_seen, p.last_seen)
             FROM total t WHERE p.cluster_id = $1 AND p.project_id = $2 AND t.lead_group_id IS NOT NULL
         )
         SELECT lead_group_id IS NOT NULL FROM total",
    )
    .bind(cluster)
    .bind(project)
    .fetch_one(db)
    .await
}
