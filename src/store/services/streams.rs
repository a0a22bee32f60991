//! The lines that shipped logs' streams hold between batches.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::SqlStr;

use crate::model::ProjectId;
use crate::store::{Db, Pool, column};

/// What a stream has kept from its earlier batches.
#[derive(Clone, Default)]
pub struct Held {
    pub text: String,
    pub times: Vec<i64>,
    pub batches: Vec<i64>,
    /// Whether it has waited long enough for more of its trace.
    pub is_due: bool,
}

pub struct StreamRow<'a> {
    pub key: i64,
    pub project_id: Option<ProjectId>,
    pub project_name: &'a str,
    pub origin: String,
    pub held: &'a Held,
    /// Whether its trace has grown, so that the wait for more starts over.
    pub has_grown: bool,
}

pub struct DueStream {
    pub key: i64,
    pub project_id: Option<ProjectId>,
    pub project_name: String,
    pub origin: String,
}

/// Those of these streams that hold lines.
pub async fn holding(db: &mut Db, keys: &[i64]) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT key FROM log_streams WHERE key = ANY ($1) AND due_at IS NOT NULL",
        keys
    )
    .fetch_all(db)
    .await
}

pub async fn due(db: &mut Db, limit: i64) -> sqlx::Result<Vec<DueStream>> {
    sqlx::query_as!(
        DueStream,
        "SELECT key, project_id, project_name, origin FROM log_streams WHERE due_at <= now() ORDER BY due_at LIMIT $1",
        limit
    )
    .fetch_all(db)
    .await
}

/// Starts a transaction that has these streams to itself, on all servers, and gives what they hold.
/// It locks no row, so it may go on to take the lock on crashes.
pub async fn lock(pool: &Pool, keys: &[i64]) -> sqlx::Result<(Db, HashMap<i64, Held>)> {
    let mut db = pool.acquire().await?;
    // The timeout frees the streams if this server freezes.
    db.begin(SqlStr::from_static(
        "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'",
    ))
    .await?;
    sqlx::query!("SELECT FROM (SELECT unnest($1::bigint[]) AS key ORDER BY 1) AS sorted, pg_advisory_xact_lock(key)", keys)
        .execute(&mut db)
        .await?;
    let held = sqlx::query!(
        r#"SELECT key, text, times, batches, coalesce(due_at <= now(), false) AS "is_due!" FROM log_streams WHERE key = ANY ($1)"#,
        keys
    )
    .map(|row| (row.key, Held { text: row.text, times: row.times, batches: row.batches, is_due: row.is_due }))
    .fetch_all(&mut db)
    .await?;
    Ok((db, held.into_iter().collect()))
}

/// A stream that holds lines is due once they have not grown for `wait`.
pub async fn save(db: &mut Db, rows: &[StreamRow<'_>], wait: Duration) -> sqlx::Result<()> {
    // `unnest` flattens nested arrays, so each row's array travels as its literal.
    let literal = |numbers: &[i64]| format!("{{{}}}", column(numbers, i64::to_string).join(","));
    sqlx::query!(
        "INSERT INTO log_streams (key, project_id, project_name, origin, text, times, batches, due_at)
         SELECT key, project_id, project_name, origin, text, times::bigint[], batches::bigint[], CASE WHEN text <> '' THEN coalesce(
                 (SELECT due_at FROM log_streams WHERE key = s.key AND NOT has_grown),
                 clock_timestamp() + make_interval(secs => $9)
             ) END
         FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::boolean[])
             AS s (key, project_id, project_name, origin, text, times, batches, has_grown)
         ON CONFLICT (key) DO UPDATE SET project_id = excluded.project_id, text = excluded.text, times = excluded.times,
             batches = excluded.batches, due_at = excluded.due_at, written_at = now()",
        &column(rows, |row| row.key),
        column(rows, |row| row.project_id) as _,
        column(rows, |row| row.project_name) as _,
        column(rows, |row| row.origin.as_str()) as _,
        column(rows, |row| row.held.text.as_str()) as _,
        &column(rows, |row| literal(&row.held.times)),
        &column(rows, |row| literal(&row.held.batches)),
        &column(rows, |row| row.has_grown),
        wait.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Forgets the streams that have held nothing for 15 minutes.
pub async fn remove_expired(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM log_streams WHERE key = ANY (ARRAY(
             SELECT key FROM log_streams WHERE due_at IS NULL AND written_at < now() - interval '15 minutes'
             FOR UPDATE SKIP LOCKED))"
    )
    .execute(db)
    .await?;
    Ok(())
}
