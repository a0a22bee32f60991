//! What ends a decision to ignore.

use crate::model::alert::IgnoreUntil;
use crate::model::{DecisionId, Share};
use crate::store::{Db, Locked};

/// What the share's latest decision on its status waits for. The occurrences are those still to come.
pub async fn of_share(
    db: &mut Db,
    share: Share,
) -> sqlx::Result<Option<(DecisionId, IgnoreUntil)>> {
    let latest = sqlx::query!(
        r#"SELECT d.id, until_time, until_spike, until_count
           FROM groups g JOIN group_decisions l ON l.group_id = g.id JOIN decisions d ON d.id = l.decision_id
           WHERE cluster_id = $1 AND g.project_id + 0 = $2 AND kind = 'status' ORDER BY d.id + 0 DESC LIMIT 1"#,
        share.cluster_id.0,
        share.project_id.0
    )
    .map(|row| (row.id, IgnoreUntil { time: row.until_time, occurrences: row.until_count, spike: row.until_spike }))
    .fetch_optional(db).await?;
    Ok(latest.filter(|(_, until)| *until != IgnoreUntil::default()))
}

/// Earlier occurrences that still wait in the alerts' backlog will be counted down too, so they are added.
pub async fn set(
    db: &mut Locked,
    decision: DecisionId,
    share: Share,
    until: IgnoreUntil,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE decisions SET until_time = $4, until_spike = $6,
             until_count = $5 + (SELECT coalesce(sum(occurrence_count), 0)::bigint FROM alert_backlog b
                 WHERE project_id = $3 AND (SELECT cluster_id FROM groups WHERE id = b.group_id) = $2)
         WHERE id = $1",
        decision.0,
        share.cluster_id.0,
        share.project_id.0,
        until.time,
        until.occurrences,
        until.spike
    )
    .execute(&mut **db).await?;
    Ok(())
}

pub async fn count_down(
    db: &mut Locked,
    decision: DecisionId,
    occurrences: i64,
) -> sqlx::Result<()> {
    sqlx::query!("UPDATE decisions SET until_count = until_count - $2 WHERE id = $1 AND until_count IS NOT NULL", decision.0, occurrences)
        .execute(&mut **db).await?;
    Ok(())
}

/// One decision whose time has come.
pub async fn next_due(db: &mut Db) -> sqlx::Result<Option<DecisionId>> {
    sqlx::query_scalar!("SELECT id FROM decisions WHERE until_time <= now() LIMIT 1")
        .fetch_optional(db)
        .await
}

/// The shares that have the decision in a log. A split can make several of one.
pub async fn shares_of(db: &mut Db, decision: DecisionId) -> sqlx::Result<Vec<Share>> {
    sqlx::query_as!(
        Share,
        "SELECT DISTINCT cluster_id, project_id FROM group_decisions JOIN groups g ON g.id = group_id WHERE decision_id = $1",
        decision.0
    )
    .fetch_all(db).await
}

pub async fn clear(db: &mut Locked, decision: DecisionId) -> sqlx::Result<()> {
    sqlx::query!("UPDATE decisions SET until_time = NULL, until_count = NULL, until_spike = false WHERE id = $1", decision.0)
        .execute(&mut **db).await?;
    Ok(())
}
