//! What the schema holds, asked of PostgreSQL so that no migration needs a change here.

use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Executor, FromRow, PgConnection};

/// Makes values read the same on any server, and lets a long copy finish.
pub const COPY_SETTINGS: &str = "
    SET LOCAL DateStyle = ISO;
    SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 3;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0";

#[derive(Clone, Serialize, Deserialize, FromRow)]
pub struct Table {
    pub name: String,
    /// Without generated columns, which PostgreSQL computes again.
    pub columns: Vec<String>,
}

impl Table {
    /// The table and its columns, as `COPY` takes them.
    pub fn copy_target(&self) -> String {
        let columns: Vec<String> = self.columns.iter().map(|name| quoted(name)).collect();
        format!("{} ({})", quoted(&self.name), columns.join(", "))
    }
}

#[derive(Serialize, Deserialize, FromRow)]
pub struct Sequence {
    pub name: String,
    pub last_value: i64,
}

#[derive(FromRow)]
pub struct ForeignKey {
    pub table: String,
    pub name: String,
    pub definition: String,
}

pub fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// Runs a statement whose only variable parts are [`quoted`] or come from PostgreSQL itself.
pub async fn execute(connection: &mut PgConnection, statement: String) -> sqlx::Result<()> {
    connection.execute(AssertSqlSafe(statement)).await.map(drop)
}

/// The last migration run, or `None` in a database that panicle has not used.
pub async fn schema_version(connection: &mut PgConnection) -> sqlx::Result<Option<i64>> {
    let is_migrated = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    if !is_migrated.fetch_one(&mut *connection).await? {
        return Ok(None);
    }
    sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations")
        .fetch_one(connection)
        .await
}

pub async fn tables(connection: &mut PgConnection) -> sqlx::Result<Vec<Table>> {
    sqlx::query_as(
        "SELECT c.relname::text AS name, array_agg(a.attname::text ORDER BY a.attnum) AS columns
         FROM pg_class c
         JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = current_schema()
         JOIN pg_attribute a ON a.attrelid = c.oid
         WHERE c.relkind = 'r' AND c.relname <> '_sqlx_migrations'
           AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
           AND NOT EXISTS (
               SELECT FROM pg_depend
               WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
         GROUP BY c.relname ORDER BY c.relname",
    )
    .fetch_all(connection)
    .await
}

/// The sequences that have given out a value. Sequences ignore snapshots, so these values are
/// at least as high as any that the snapshot holds.
pub async fn sequences(connection: &mut PgConnection) -> sqlx::Result<Vec<Sequence>> {
    sqlx::query_as(
        "SELECT sequencename::text AS name, last_value FROM pg_sequences
         WHERE schemaname = current_schema() AND last_value IS NOT NULL ORDER BY 1",
    )
    .fetch_all(connection)
    .await
}

pub async fn foreign_keys(connection: &mut PgConnection) -> sqlx::Result<Vec<ForeignKey>> {
    sqlx::query_as(
        "SELECT t.relname::text AS table, k.conname::text AS name,
                pg_get_constraintdef(k.oid) AS definition
         FROM pg_constraint k
         JOIN pg_class t ON t.oid = k.conrelid
         JOIN pg_namespace n ON n.oid = t.relnamespace AND n.nspname = current_schema()
         WHERE k.contype = 'f' AND k.conparentid = 0 ORDER BY k.oid",
    )
    .fetch_all(connection)
    .await
}
