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
             SELECT DISTINCT group_id, utc_day(occurred_at) AS day
             FROM crashes WHERE id = ANY ($1)
         ), days AS (
             DELETE FROM group_days WHERE crash_count = 0 AND (group_id, day) IN (SELECT * FROM touched)
         ), versions AS (
             DELETE FROM group_versions WHERE crash_count = 0 AND group_id IN (SELECT group_id FROM touched)
         ), totals AS (
             DELETE FROM class_days WHERE crash_count = 0 AND day IN (SELECT day FROM touched)
         )
         DELETE FROM project_days WHERE crash_count = 0
           AND (project_id, day) IN (SELECT project_id, day FROM touched JOIN groups ON id = group_id)",
    )
    .bind(crashes)
    .execute(db)
    .await?;
    Ok(())
}

/// The `WITH` clauses that count the rows of `changed`, each `sign` times.
macro_rules! count_changed {
    () => {
        "days AS (
             INSERT INTO group_days AS t
             SELECT group_id, utc_day(occurred_at), cluster_id, project_id, sum(sign) FROM changed GROUP BY 1, 2, 3, 4
             ON CONFLICT (group_id, day) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         ), versions AS (
             INSERT INTO group_versions AS t
             SELECT group_id, coalesce(release, ''), coalesce(module_version, ''), coalesce(go_version, ''), sum(sign)
             FROM changed GROUP BY 1, 2, 3, 4
             ON CONFLICT (group_id, release, module_version, go_version)
             DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         ), classes AS (
             INSERT INTO project_days AS t
             SELECT utc_day(occurred_at), project_id, class, sum(sign) FROM changed GROUP BY 1, 2, 3
             ON CONFLICT (day, project_id, class) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         ), totals AS (
             INSERT INTO class_days AS t SELECT utc_day(occurred_at), class, sum(sign) FROM changed GROUP BY 1, 2
             ON CONFLICT (day, class) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count
         ), shares AS (
             INSERT INTO cluster_projects AS t
                 (cluster_id, project_id, lead_group_id, crash_count, first_seen, last_seen, trend, trend_day)
             SELECT cluster_id, project_id, min(group_id), sum(sign), min(occurred_at), max(occurred_at),
                 coalesce(sum(sign * trend_weight(utc_day(occurred_at))), 0),
                 CASE WHEN trend_weight(utc_day(max(occurred_at))) IS NOT NULL THEN utc_day(now()) END
             FROM changed GROUP BY 1, 2
             ON CONFLICT (cluster_id, project_id) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                 first_seen = least(t.first_seen, excluded.first_seen),
                 last_seen = greatest(t.last_seen, excluded.last_seen),
                 trend = t.trend + excluded.trend, trend_day = least(t.trend_day, excluded.trend_day)
         )"
    };
}
pub(super) use count_changed;

async fn shift(db: &mut PgConnection, crashes: &[i64], sign: i32) -> sqlx::Result<()> {
    sqlx::query(concat!(
        "WITH changed AS (
             SELECT c.group_id, g.project_id, g.cluster_id, g.class, c.occurred_at, c.release, c.module_version,
                 c.go_version, $2 AS sign
             FROM crashes c JOIN groups g ON g.id = c.group_id WHERE c.id = ANY ($1) AND c.counted
         ), ",
        count_changed!(),
        " SELECT"
    ))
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
                 max((SELECT max(occurred_at) FROM crashes WHERE group_id = g.id AND counted)) AS last_seen,
                 sum((SELECT sum(crash_count * trend_weight(day)) FROM group_days WHERE group_id = g.id)) AS trend
             FROM groups g WHERE g.cluster_id = $1 AND g.project_id = $2
         ), emptied AS (
             DELETE FROM cluster_projects
             WHERE cluster_id = $1 AND project_id = $2 AND (SELECT lead_group_id IS NULL FROM total)
         ), updated AS (
             UPDATE cluster_projects p SET lead_group_id = t.lead_group_id, crash_count = t.crash_count,
                 first_seen = coalesce(t.first_seen, p.first_seen), last_seen = coalesce(t.last_seen, p.last_seen),
                 trend = coalesce(t.trend, 0), trend_day = CASE WHEN t.trend IS NOT NULL THEN utc_day(now()) END
             FROM total t WHERE p.cluster_id = $1 AND p.project_id = $2 AND t.lead_group_id IS NOT NULL
         )
         SELECT lead_group_id IS NOT NULL FROM total",
    )
    .bind(cluster)
    .bind(project)
    .fetch_one(db)
    .await
}

/// Brings up to `limit` trends from an earlier day up to date, in clusters from `first` on. Gives
/// the last of those clusters.
pub async fn advance_trends(
    db: &mut PgConnection,
    first: i64,
    limit: i64,
) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar(
        "WITH due AS (
             SELECT cluster_id, project_id, (
                 SELECT sum(crash_count * trend_weight(day)) FROM group_days
                 WHERE cluster_id = p.cluster_id AND project_id = p.project_id AND day > utc_day(now()) - 14
             ) AS trend
             FROM cluster_projects p WHERE cluster_id >= $1 AND trend_day < utc_day(now())
             ORDER BY cluster_id LIMIT $2
         ), advanced AS (
             UPDATE cluster_projects p SET trend = coalesce(t.trend, 0),
                 trend_day = CASE WHEN t.trend IS NOT NULL THEN utc_day(now()) END
             FROM due t WHERE (p.cluster_id, p.project_id) = (t.cluster_id, t.project_id)
         )
         SELECT max(cluster_id) FROM due",
    )
    .bind(first)
    .bind(limit)
    .fetch_one(db)
    .await
}
