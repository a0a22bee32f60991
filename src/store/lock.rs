//! The one lock that orders all changes to crashes, groups, clusters and their counts.
//!
//! It is what makes several servers behave as one. Reports are committed in batches, so one holder
//! at a time is enough. Readers never take it.

use sqlx::{Connection, Executor, PgConnection, PgPool, Postgres, Transaction};

macro_rules! key {
    () => {
        31632402164771941
    };
}

pub(super) const KEY: i64 = key!();

/// The timeout frees the lock if its holder freezes or loses its network.
macro_rules! take_lock {
    () => {
        concat!(
            "SET LOCAL idle_in_transaction_session_timeout = '60s'; SELECT pg_advisory_xact_lock(",
            key!(),
            ")"
        )
    };
}

/// Holds the lock until `transaction` ends.
pub async fn take(transaction: &mut PgConnection) -> sqlx::Result<()> {
    transaction.execute(take_lock!()).await.map(drop)
}

/// Starts a transaction that holds the lock.
pub async fn begin(pool: &PgPool) -> sqlx::Result<Transaction<'static, Postgres>> {
    let mut transaction = pool.begin().await?;
    take(&mut transaction).await?;
    Ok(transaction)
}

/// The same in one round trip. If it fails or is dropped, close the connection: it may be left
/// inside the transaction.
pub async fn begin_at_once(
    connection: &mut PgConnection,
) -> sqlx::Result<Transaction<'_, Postgres>> {
    connection
        .begin_with(concat!("BEGIN; ", take_lock!()))
        .await
}
