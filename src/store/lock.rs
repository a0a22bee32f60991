//! The one lock that orders all changes to crashes, groups, clusters and their counts.
//!
//! It is what makes several servers behave as one. Reports are committed in batches, so one holder
//! at a time is enough. Readers never take it.

use sqlx::{PgConnection, PgPool, Postgres, Transaction};

/// Holds the lock until `transaction` ends.
pub async fn take(transaction: &mut PgConnection) -> sqlx::Result<()> {
    // The timeout frees the lock if its holder freezes or loses its network.
    sqlx::query(
        "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
                pg_advisory_xact_lock(31632402164771941)",
    )
    .execute(transaction)
    .await?;
    Ok(())
}

/// Starts a transaction that holds the lock.
pub async fn begin(pool: &PgPool) -> sqlx::Result<Transaction<'static, Postgres>> {
    let mut transaction = pool.begin().await?;
    take(&mut transaction).await?;
    Ok(transaction)
}
