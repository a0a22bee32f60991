//! Counters for rate limits.

use chrono::{DateTime, Utc};

use crate::store::Db;

/// Adds `amount` to a window's counter and gives the new total.
pub async fn add(db: &mut Db, key: &str, ends_at: DateTime<Utc>, amount: i64) -> sqlx::Result<i64> {
    sqlx::query_scalar!(
        "INSERT INTO rate_windows (key, ends_at, used) VALUES ($1, $2, $3)
         ON CONFLICT (key, ends_at) DO UPDATE SET used = rate_windows.used + excluded.used
         RETURNING used",
        key,
        ends_at,
        amount
    )
    .fetch_one(db)
    .await
}

pub async fn forget(db: &mut Db, key: &str) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM rate_windows WHERE key = $1", key)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn forget_starting_with(db: &mut Db, prefix: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM rate_windows WHERE starts_with(key, $1)",
        prefix
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn remove_expired(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM rate_windows WHERE ends_at < now()")
        .execute(db)
        .await?;
    Ok(())
}
