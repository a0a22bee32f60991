//! The count tables. Every change to them is a set of [`Changes`], which `crashes` and `groups`
//! apply in the transaction that changes the crashes.

use chrono::{DateTime, Utc};

use super::delta::Changes;
use super::releases;
use crate::model::{ClusterId, Share};
use crate::store::{Locked, column};

/// A share that needs more than adding to: for its first and last moments, or for its status.
struct Unsettled {
    share: Share,
    /// The span of the crashes that it lost.
    lost_from: Option<DateTime<Utc>>,
    lost_to: Option<DateTime<Utc>>,
    /// It is shared, and had no crash before.
    was_empty: bool,
}

/// Call it once the crashes and groups themselves have changed, and before a group is deleted.
pub(super) async fn apply(db: &mut Locked, changes: &Changes) -> sqlx::Result<()> {
    let deltas = &changes.deltas;
    if deltas.is_empty() {
        return Ok(());
    }
    let mut unsettled = add(db, changes).await?;
    db.unsettled.extend(unsettled.iter().map(|it| it.share));
    unsettled.retain(|it| it.lost_from.is_some() || it.was_empty);
    if deltas.iter().any(|delta| delta.crashes < 0) {
        delete_zeros(db, changes).await?;
        narrow_dates(db, &unsettled).await?;
    }
    releases::note(db, deltas).await?;
    add_up(db, &column(&unsettled, |it| it.share.cluster_id)).await
}

/// Adds to every table. Gives the shares that lost crashes or have a fix, and shared ones that had
/// no crash.
async fn add(db: &mut Locked, changes: &Changes) -> sqlx::Result<Vec<Unsettled>> {
    let deltas = &changes.deltas;
    let hours = Vec::from_iter(changes.hours.iter().filter(|(_, count)| **count != 0));
    let facets = Vec::from_iter(changes.facets.iter().filter(|(_, count)| **count != 0));
    sqlx::query!(
        r#"WITH delta AS (
               SELECT d.*, g.project_id, g.class, g.cluster_id, CASE WHEN culprit_in_dependency THEN culprit_module END AS module
               FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::date[], $5::timestamptz[],
                       $6::timestamptz[], $7::text[], $8::text[], $9::text[], $10::bigint[])
                   AS d (group_id, former_cluster_id, crashes, day, earliest, latest, release, module_version, go_version,
                       occurrences)
               JOIN groups g ON g.id = d.group_id
           ), days AS (
               INSERT INTO group_days AS t SELECT group_id, day, cluster_id, project_id, sum(crashes), sum(occurrences)
               FROM delta GROUP BY 1, 2, 3, 4 HAVING (sum(crashes), sum(occurrences)) <> (0, 0)
               ON CONFLICT (group_id, day) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                   occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), versions AS (
               INSERT INTO group_versions AS t
               SELECT group_id, coalesce(release, ''), coalesce(module_version, ''), coalesce(go_version, ''),
                   sum(crashes), sum(occurrences)
               FROM delta GROUP BY 1, 2, 3, 4 HAVING (sum(crashes), sum(occurrences)) <> (0, 0)
               ON CONFLICT (group_id, release, module_version, go_version)
               DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                   occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), dependencies AS (
               INSERT INTO dependency_versions AS t SELECT module, coalesce(module_version, ''), sum(crashes), sum(occurrences)
               FROM delta WHERE module IS NOT NULL GROUP BY 1, 2 HAVING (sum(crashes), sum(occurrences)) <> (0, 0)
               ON CONFLICT (module, module_version) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                   occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), project_classes AS (
               INSERT INTO project_days AS t SELECT day, project_id, class, sum(crashes), sum(occurrences)
               FROM delta GROUP BY 1, 2, 3 HAVING (sum(crashes), sum(occurrences)) <> (0, 0)
               ON CONFLICT (day, project_id, class) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                   occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), classes AS (
               INSERT INTO class_days AS t SELECT day, class, sum(crashes), sum(occurrences)
               FROM delta GROUP BY 1, 2 HAVING (sum(crashes), sum(occurrences)) <> (0, 0)
               ON CONFLICT (day, class) DO UPDATE SET crash_count = t.crash_count + excluded.crash_count,
                   occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), hours AS (
               INSERT INTO group_hours AS t SELECT group_id, hour, environment, g.cluster_id, g.project_id, occurrences
               FROM unnest($11::bigint[], $12::timestamptz[], $13::text[], $14::bigint[])
                   AS h (group_id, hour, environment, occurrences)
               JOIN groups g ON g.id = h.group_id
               ON CONFLICT (group_id, hour, environment)
               DO UPDATE SET occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), facets AS (
               INSERT INTO group_facets AS t SELECT * FROM unnest($15::bigint[], $16::text[], $17::text[], $18::bigint[])
               ON CONFLICT (group_id, key, value)
               DO UPDATE SET occurrence_count = t.occurrence_count + excluded.occurrence_count
           ), by_share AS (
               SELECT coalesce(former_cluster_id, cluster_id) AS cluster_id, project_id,
                   sum(crashes)::bigint AS crashes, sum(occurrences)::bigint AS occurrences,
                   sum(crashes * trend_weight(day))::bigint AS trend,
                   min(earliest) FILTER (WHERE crashes > 0) AS won_from, max(latest) FILTER (WHERE crashes > 0) AS won_to,
                   min(earliest) FILTER (WHERE crashes < 0) AS lost_from, max(latest) FILTER (WHERE crashes < 0) AS lost_to
               FROM delta GROUP BY 1, 2
           ), shares AS (
               UPDATE cluster_projects p SET crash_count = crash_count + d.crashes, trend = p.trend + coalesce(d.trend, 0),
                   occurrence_count = occurrence_count + d.occurrences,
                   trend_day = coalesce(trend_day, CASE WHEN d.trend IS NOT NULL THEN utc_day(now()) END),
                   first_seen = CASE WHEN crash_count = 0 THEN won_from ELSE least(first_seen, won_from) END,
                   last_seen = CASE WHEN crash_count = 0 THEN won_to ELSE greatest(last_seen, won_to) END
               FROM by_share d WHERE p.cluster_id = d.cluster_id AND p.project_id = d.project_id
               RETURNING p.cluster_id, p.project_id, p.shared, p.shared AND p.crash_count = d.crashes AS was_empty,
                   p.resolved_at IS NOT NULL OR EXISTS (
                       SELECT FROM cluster_projects WHERE cluster_id = p.cluster_id AND dependency_fixes <> '[]'
                   ) AS has_fix,
                   d.crashes, d.occurrences, d.trend, won_from, won_to, lost_from, lost_to
           ), shared_totals AS (
               UPDATE shared_clusters k SET crash_count = crash_count + d.crashes, spread = spread + d.crashes,
                   trend = k.trend + coalesce(d.trend, 0), occurrence_count = occurrence_count + d.occurrences,
                   first_seen = least(first_seen, won_from), last_seen = greatest(last_seen, won_to)
               FROM (
                   SELECT cluster_id, sum(crashes) AS crashes, sum(trend) AS trend, min(won_from) AS won_from,
                       max(won_to) AS won_to, sum(occurrences) AS occurrences
                   FROM shares WHERE shared GROUP BY 1
               ) AS d WHERE k.cluster_id = d.cluster_id
           )
           SELECT cluster_id AS "cluster_id!: ClusterId", project_id AS "project_id!: crate::model::ProjectId",
               lost_from, lost_to, was_empty AS "was_empty!"
           FROM shares WHERE lost_from IS NOT NULL OR was_empty OR has_fix"#,
        column(deltas, |delta| delta.group_id) as _,
        column(deltas, |delta| delta.former_cluster_id) as _,
        &column(deltas, |delta| delta.crashes),
        &column(deltas, |delta| delta.day),
        &column(deltas, |delta| delta.earliest),
        &column(deltas, |delta| delta.latest),
        column(deltas, |delta| delta.release.as_deref()) as _,
        column(deltas, |delta| delta.module_version.as_deref()) as _,
        column(deltas, |delta| delta.go_version.as_deref()) as _,
        &column(deltas, |delta| delta.occurrences),
        column(&hours, |((group, ..), _)| *group) as _,
        &column(&hours, |((_, hour, _), _)| *hour),
        column(&hours, |((.., environment), _)| environment.as_str()) as _,
        &column(&hours, |(_, count)| **count),
        column(&facets, |((group, ..), _)| *group) as _,
        column(&facets, |((_, key, _), _)| key.as_str()) as _,
        column(&facets, |((.., value), _)| value.as_str()) as _,
        &column(&facets, |(_, count)| **count),
    )
    .map(|row| Unsettled {
        share: Share { cluster_id: row.cluster_id, project_id: row.project_id },
        lost_from: row.lost_from,
        lost_to: row.lost_to,
        was_empty: row.was_empty,
    })
    .fetch_all(&mut **db)
    .await
}

async fn delete_zeros(db: &mut Locked, changes: &Changes) -> sqlx::Result<()> {
    let (deltas, hours) = (&changes.deltas, Vec::from_iter(changes.hours.keys()));
    sqlx::query!(
        "WITH touched AS (
             SELECT DISTINCT day, project_id, class, culprit_module
             FROM unnest($1::bigint[], $2::date[]) AS d (group_id, day) JOIN groups g ON g.id = group_id
         ), days AS (
             DELETE FROM group_days WHERE crash_count = 0 AND occurrence_count = 0
               AND group_id = ANY ($1) AND day = ANY ($2)
         ), hours AS (
             DELETE FROM group_hours WHERE occurrence_count = 0 AND group_id = ANY ($1) AND hour = ANY ($3)
         ), facets AS (
             DELETE FROM group_facets WHERE occurrence_count = 0 AND group_id = ANY ($1)
         ), versions AS (
             DELETE FROM group_versions WHERE crash_count = 0 AND occurrence_count = 0
               AND group_id = ANY ($1)
         ), dependencies AS (
             DELETE FROM dependency_versions WHERE crash_count = 0 AND occurrence_count = 0
               AND module IN (SELECT culprit_module FROM touched)
         ), classes AS (
             DELETE FROM class_days WHERE crash_count = 0 AND occurrence_count = 0
               AND (day, class) IN (SELECT day, class FROM touched)
         )
         DELETE FROM project_days
         WHERE crash_count = 0 AND occurrence_count = 0
               AND (project_id, day, class) IN (SELECT project_id, day, class FROM touched)",
        column(deltas, |delta| delta.group_id) as _,
        &column(deltas, |delta| delta.day),
        &column(&hours, |(_, hour, _)| *hour),
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Finds a share's first or last crash again if that very moment was lost. If no group still has a
/// crash at that moment, this reads the groups of the share's first or last day. It skips a project
/// that is being deleted, which loses its first crash at every step.
async fn narrow_dates(db: &mut Locked, shares: &[Unsettled]) -> sqlx::Result<()> {
    // `day > '-infinity'` implies the condition of the index `group_days_by_cluster`.
    sqlx::query!(
        "UPDATE cluster_projects p SET (first_seen, last_seen, trend, trend_day) = (
             SELECT first, last, CASE WHEN is_recent THEN p.trend ELSE 0 END, CASE WHEN is_recent THEN p.trend_day END
             FROM (SELECT
                 coalesce(CASE WHEN lost_from <= p.first_seen THEN coalesce((
                     SELECT p.first_seen FROM group_days d
                     WHERE (cluster_id, project_id, day) = (p.cluster_id, p.project_id, utc_day(p.first_seen))
                       AND (SELECT min(occurred_at) FROM crashes WHERE group_id = d.group_id AND counted) = p.first_seen
                     ORDER BY group_id LIMIT 1
                 ), (
                     SELECT min((SELECT min(occurred_at) FROM crashes WHERE group_id = d.group_id AND counted))
                     FROM group_days d WHERE (cluster_id, project_id, day) = (p.cluster_id, p.project_id,
                         (SELECT day FROM group_days
                          WHERE cluster_id = p.cluster_id AND project_id = p.project_id AND day > '-infinity'
                          ORDER BY day LIMIT 1))
                 )) END, p.first_seen) AS first,
                 coalesce(CASE WHEN lost_to >= p.last_seen THEN coalesce((
                     SELECT p.last_seen FROM group_days d
                     WHERE (cluster_id, project_id, day) = (p.cluster_id, p.project_id, utc_day(p.last_seen))
                       AND last_occurrence(d.group_id) = p.last_seen
                     ORDER BY group_id DESC LIMIT 1
                 ), (
                     SELECT max(last_occurrence(d.group_id))
                     FROM group_days d WHERE (cluster_id, project_id, day) = (p.cluster_id, p.project_id,
                         (SELECT day FROM group_days
                          WHERE cluster_id = p.cluster_id AND project_id = p.project_id AND day > '-infinity'
                          ORDER BY day DESC LIMIT 1))
                 )) END, p.last_seen) AS last
             ) AS seen, LATERAL (SELECT p.crash_count > 0 AND trend_weight(utc_day(last)) IS NOT NULL) AS t (is_recent)
         )
         FROM unnest($1::bigint[], $2::bigint[], $3::timestamptz[], $4::timestamptz[])
             AS lost (cluster_id, project_id, lost_from, lost_to)
         WHERE p.cluster_id = lost.cluster_id AND p.project_id = lost.project_id
           AND (lost_from <= p.first_seen OR lost_to >= p.last_seen)
           AND NOT (SELECT is_being_deleted FROM projects WHERE id = p.project_id)",
        column(shares, |it| it.share.cluster_id) as _,
        column(shares, |it| it.share.project_id) as _,
        column(shares, |it| it.lost_from) as _,
        column(shares, |it| it.lost_to) as _,
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// After groups came or went: gives each share its oldest group as its lead, and deletes those
/// that have no group left, which it returns.
pub(super) async fn settle_shares(db: &mut Locked, shares: &[Share]) -> sqlx::Result<Vec<Share>> {
    let clusters = column(shares, |share| share.cluster_id);
    // Only the index by cluster can serve `>=` in this order. With `=` and `min(id)`, the planner
    // may walk all the project's groups until it meets one of the cluster.
    let emptied = sqlx::query_as!(
        Share,
        "WITH share AS (
             SELECT *, (
                 SELECT CASE WHEN (cluster_id, project_id) = (s.cluster_id, s.project_id) THEN id END FROM groups
                 WHERE (cluster_id, project_id) >= (s.cluster_id, s.project_id) ORDER BY cluster_id, project_id, id LIMIT 1
             ) AS lead
             FROM unnest($1::bigint[], $2::bigint[]) AS s (cluster_id, project_id)
         ), led AS (
             UPDATE cluster_projects p SET lead_group_id = lead FROM share s
             WHERE p.cluster_id = s.cluster_id AND p.project_id = s.project_id AND lead <> lead_group_id
         )
         DELETE FROM cluster_projects p USING share s
         WHERE p.cluster_id = s.cluster_id AND p.project_id = s.project_id AND lead IS NULL
         RETURNING p.cluster_id, p.project_id",
        &clusters as _,
        column(shares, |share| share.project_id) as _,
    )
    .fetch_all(&mut **db)
    .await?;
    add_up(db, &clusters).await?;
    db.unsettled.extend(shares);
    Ok(emptied)
}

/// Makes `shared_clusters`, and each share's `shared`, agree with these clusters' shares.
pub(super) async fn add_up(db: &mut Locked, clusters: &[ClusterId]) -> sqlx::Result<()> {
    if clusters.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "WITH total AS (
             SELECT k.cluster_id, t.* FROM (SELECT DISTINCT unnest($1::bigint[])) AS k (cluster_id), LATERAL (
                 SELECT count(*) AS projects, min(lead_group_id) AS lead_group_id, sum(crash_count)::bigint AS crashes,
                     sum(trend) AS trend, min(first_seen) AS first_seen, max(last_seen) AS last_seen,
                     sum(occurrence_count) AS occurrences
                 FROM cluster_projects WHERE cluster_id = k.cluster_id
             ) AS t
         ), marked AS (
             UPDATE cluster_projects p SET shared = projects > 1 FROM total t
             WHERE p.cluster_id = t.cluster_id AND shared <> (projects > 1)
         ), unshared AS (
             DELETE FROM shared_clusters WHERE cluster_id IN (SELECT cluster_id FROM total WHERE projects < 2)
         )
         INSERT INTO shared_clusters
         SELECT cluster_id, lead_group_id, crashes, trend, spread(projects, crashes), first_seen, last_seen, occurrences
         FROM total WHERE projects > 1
         ON CONFLICT (cluster_id) DO UPDATE SET lead_group_id = excluded.lead_group_id,
             crash_count = excluded.crash_count, trend = excluded.trend, spread = excluded.spread,
             first_seen = excluded.first_seen, last_seen = excluded.last_seen,
             occurrence_count = excluded.occurrence_count",
        clusters as _,
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Brings up to `limit` trends from an earlier day up to date, in clusters from `first` on. Gives
/// the cluster to go on from, if there is one.
pub async fn advance_trends(
    db: &mut Locked,
    first: ClusterId,
    limit: i64,
) -> sqlx::Result<Option<ClusterId>> {
    // Few trends may be due, so one step looks at only so many clusters.
    let end = first.0 + limit * 10;
    let clusters = sqlx::query_scalar!(
        "WITH due AS (
             SELECT cluster_id, project_id, (
                 SELECT sum(crash_count * trend_weight(day)) FROM group_days
                 WHERE cluster_id = p.cluster_id AND project_id = p.project_id AND day > utc_day(now()) - 14
             ) AS trend
             FROM cluster_projects p WHERE cluster_id >= $1 AND cluster_id < $3 AND trend_day < utc_day(now())
             ORDER BY cluster_id LIMIT $2
         )
         UPDATE cluster_projects p SET trend = coalesce(t.trend, 0),
             trend_day = CASE WHEN t.trend IS NOT NULL THEN utc_day(now()) END
         FROM due t WHERE (p.cluster_id, p.project_id) = (t.cluster_id, t.project_id)
         RETURNING p.cluster_id",
        first.0,
        limit,
        end
    )
    .fetch_all(&mut **db)
    .await?;
    add_up(db, &clusters).await?;
    if clusters.len() as i64 == limit {
        return Ok(clusters.into_iter().max());
    }
    sqlx::query_scalar!(
        "SELECT cluster_id FROM cluster_projects WHERE cluster_id >= $1 ORDER BY cluster_id LIMIT 1",
        end
    )
    .fetch_optional(&mut **db)
    .await
}
