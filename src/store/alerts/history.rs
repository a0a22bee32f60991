//! A share's past, as far as alerts need it.
//!
//! `project_id + 0` keeps a search for a share's groups from walking all of the project's.

use chrono::{DateTime, Utc};

use crate::model::alert::{AlertEvent, Pace};
use crate::model::{GroupId, Share};
use crate::store::{Db, Locked};

pub struct Totals {
    pub occurrence_count: i64,
    pub lead_group_id: GroupId,
}

pub async fn totals(db: &mut Db, share: Share) -> sqlx::Result<Option<Totals>> {
    sqlx::query_as!(
        Totals,
        "SELECT occurrence_count, lead_group_id FROM cluster_projects WHERE cluster_id = $1 AND project_id = $2",
        share.cluster_id.0,
        share.project_id.0
    )
    .fetch_optional(db).await
}

pub async fn count_in(db: &mut Db, share: Share, environment: &str) -> sqlx::Result<i64> {
    sqlx::query_scalar!(
        r#"SELECT coalesce(sum((SELECT occurrence_count FROM group_facets WHERE (group_id, key, value) = (g.id, 'environment', $3))), 0)::bigint AS "count!"
           FROM groups g WHERE cluster_id = $1 AND project_id + 0 = $2"#,
        share.cluster_id.0,
        share.project_id.0,
        environment
    )
    .fetch_one(db).await
}

/// `None` where the share has no past in that environment, or too few occurrences in `hour` for a spike.
pub async fn pace(
    db: &mut Db,
    share: Share,
    environment: &str,
    hour: DateTime<Utc>,
) -> sqlx::Result<Option<Pace>> {
    sqlx::query_as!(
        Pace,
        r#"WITH hours AS NOT MATERIALIZED (
               SELECT hour, occurrence_count FROM group_hours WHERE cluster_id = $1 AND project_id = $2 AND environment = $3
           )
           SELECT this_hour AS "this_hour!", (
               SELECT coalesce(max(count), 0)::bigint FROM (
                   SELECT sum(occurrence_count) AS count FROM hours WHERE hour >= $5 AND hour < $4 GROUP BY hour) AS past
           ) AS "busiest_hour!"
           FROM (SELECT sum(occurrence_count)::bigint AS this_hour FROM hours WHERE hour = $4) AS now
           WHERE CASE WHEN this_hour >= $7 THEN EXISTS (SELECT FROM hours WHERE hour <= $6) END"#,
        share.cluster_id.0,
        share.project_id.0,
        environment,
        hour,
        hour - Pace::PAST,
        hour - Pace::SETTLING,
        Pace::LEAST_SPIKE
    )
    .fetch_optional(db).await
}

/// When each event was last noted for the share in an environment.
pub async fn marks(
    db: &mut Db,
    share: Share,
    environment: &str,
) -> sqlx::Result<Vec<(AlertEvent, DateTime<Utc>)>> {
    sqlx::query!(
        r#"SELECT event AS "event: AlertEvent", max(at) AS "at!" FROM alert_marks
           WHERE group_id = ANY (ARRAY(SELECT id FROM groups WHERE cluster_id = $1 AND project_id + 0 = $2)) AND environment = $3
           GROUP BY event"#,
        share.cluster_id.0,
        share.project_id.0,
        environment
    )
    .map(|row| (row.event, row.at))
    .fetch_all(db).await
}

pub async fn mark(
    db: &mut Locked,
    group: GroupId,
    environment: &str,
    event: AlertEvent,
    at: DateTime<Utc>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO alert_marks VALUES ($1, $2, $3, $4) ON CONFLICT (group_id, environment, event) DO UPDATE SET at = $4",
        group.0,
        environment,
        event as _,
        at
    )
    .execute(&mut **db).await?;
    Ok(())
}
