//! The single crashes that rows of lists are told by.

use chrono::{DateTime, Utc};

use crate::crash::Crash;
use crate::model::{GroupId, ProjectId, Share};
use crate::store::ingest::stacks;
use crate::store::{Db, column};

/// Each group's latest crash, by built-in rules alone.
pub async fn latest_crashes(
    db: &mut Db,
    groups: &[GroupId],
) -> sqlx::Result<Vec<(GroupId, Crash)>> {
    sqlx::query!(
        r#"SELECT g.id AS "group!: GroupId", c.detail AS "detail!",
               (SELECT frames FROM stacks WHERE hash = c.stack_hash) AS "frames!"
           FROM unnest($1::bigint[]) AS g (id), LATERAL (
               SELECT detail, stack_hash FROM crashes WHERE group_id = g.id ORDER BY occurred_at DESC LIMIT 1
           ) AS c"#,
        groups as _
    )
    .try_map(|row| Ok((row.group, stacks::unpack(&row.detail, &row.frames)?)))
    .fetch_all(db)
    .await
}

/// The release of the crash that each share had at that moment. If it has none, that of the latest
/// that has one among the 20 before it in its group.
///
/// Each `OFFSET 0` keeps its test a lookup for one group.
pub async fn releases_at(
    db: &mut Db,
    shares: &[(Share, DateTime<Utc>)],
) -> sqlx::Result<Vec<Option<String>>> {
    sqlx::query_scalar!(
        "SELECT coalesce((
             SELECT release FROM crashes WHERE group_id = g.id AND counted AND last_at = s.at LIMIT 1
         ), (
             SELECT release FROM (
                 SELECT release, occurred_at FROM crashes WHERE group_id = g.id AND occurred_at <= s.at
                 ORDER BY occurred_at DESC LIMIT 21
             ) AS recent WHERE release IS NOT NULL ORDER BY occurred_at DESC LIMIT 1
         ))
         FROM unnest($1::bigint[], $2::bigint[], $3::timestamptz[]) WITH ORDINALITY AS s (cluster_id, project_id, at, place)
         LEFT JOIN LATERAL (
             SELECT group_id AS id FROM group_days d
             WHERE d.cluster_id = s.cluster_id AND d.project_id = s.project_id AND day = utc_day(s.at)
               AND (EXISTS (SELECT FROM crashes WHERE group_id = d.group_id AND occurred_at = s.at OFFSET 0)
                    OR EXISTS (SELECT FROM crashes WHERE group_id = d.group_id AND counted AND last_at = s.at OFFSET 0))
             LIMIT 1
         ) AS g ON true ORDER BY place",
        column(shares, |(share, _)| share.cluster_id) as _,
        column(shares, |(share, _)| share.project_id) as _,
        &column(shares, |(_, moment)| *moment),
    )
    .fetch_all(db)
    .await
}

/// The first crash of each of these reports that has one, by built-in rules alone.
pub async fn first_crashes(
    db: &mut Db,
    report_public_ids: &[&str],
) -> sqlx::Result<Vec<(String, ProjectId, Crash)>> {
    sqlx::query!(
        r#"SELECT r.public_id, r.project_id, c.detail AS "detail!",
               (SELECT frames FROM stacks WHERE hash = c.stack_hash) AS "frames!"
           FROM reports r, LATERAL (
               SELECT detail, stack_hash FROM crashes WHERE report_id = r.id ORDER BY position LIMIT 1
           ) AS c WHERE r.public_id = ANY ($1)"#,
        report_public_ids as _
    )
    .try_map(|row| Ok((row.public_id, row.project_id, stacks::unpack(&row.detail, &row.frames)?)))
    .fetch_all(db)
    .await
}
