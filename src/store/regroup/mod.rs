//! How far a regrouping got, and the copies that a dry run works on.

pub mod short_texts;

use sqlx::{AssertSqlSafe, Executor, SqlStr};

use super::connection::Patience;
use super::{Db, Locked, Pool};
use crate::model::{GroupId, ReportId};

/// All that regrouping writes to, but for reports. A dry run can write to nothing else.
const COPIED_TABLES: [&str; 26] = [
    "dependency_totals",
    "dependency_versions",
    "source_readings",
    "clusters",
    "groups",
    "group_keys",
    "group_messages",
    "group_words",
    "stacks",
    "crashes",
    "cluster_projects",
    "shared_clusters",
    "cluster_moves",
    "events",
    "separations",
    "decisions",
    "group_decisions",
    "project_releases",
    "issue_links",
    "group_days",
    "group_hours",
    "group_facets",
    "group_versions",
    "project_days",
    "class_days",
    "regroup_progress",
];
const TABLES_WITH_IDENTITY: [&str; 4] = ["clusters", "groups", "crashes", "events"];

#[derive(Clone, Copy, Default)]
pub struct Position {
    pub last_report_id: ReportId,
    pub last_group_id: GroupId,
}

pub struct Remaining {
    pub reports: i64,
    pub groups: i64,
    pub newest_report_id: ReportId,
}

pub async fn position(db: &mut Db, rules_version: &str) -> sqlx::Result<Option<Position>> {
    sqlx::query_as!(
        Position,
        "SELECT last_report_id, last_group_id FROM regroup_progress WHERE rules_version = $1",
        rules_version
    )
    .fetch_optional(db)
    .await
}

pub async fn remaining(db: &mut Db, position: Position) -> sqlx::Result<Remaining> {
    sqlx::query_as!(
        Remaining,
        r#"SELECT count(*) AS "reports!", coalesce(max(id), 0) AS "newest_report_id!: ReportId",
               (SELECT count(*) FROM groups WHERE id > $2) AS "groups!"
           FROM reports WHERE id > $1"#,
        position.last_report_id.0,
        position.last_group_id.0
    )
    .fetch_one(db)
    .await
}

pub async fn save(db: &mut Locked, rules_version: &str, position: Position) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO regroup_progress VALUES ($1, $2, $3)
         ON CONFLICT (rules_version) DO UPDATE SET last_report_id = $2, last_group_id = $3",
        rules_version,
        position.last_report_id.0,
        position.last_group_id.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub async fn finish(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM regroup_progress")
        .execute(db)
        .await?;
    Ok(())
}

/// A connection that sees temporary copies, which hide the real tables of the same names.
pub async fn connect_to_copies(pool: &Pool) -> sqlx::Result<Db> {
    let mut db = pool.acquire().await?;
    db.close_on_drop();
    db.patience = Patience::Endless;
    db.begin(SqlStr::from_static("BEGIN ISOLATION LEVEL REPEATABLE READ"))
        .await?;
    let schema = sqlx::query_scalar!(r#"SELECT quote_ident(current_schema()) AS "it!""#)
        .fetch_one(&mut db)
        .await?;
    // Moving or deleting a group cascades through these, and `LIKE` does not copy them.
    let foreign_keys = sqlx::query_scalar!(
        r#"SELECT format('ALTER TABLE pg_temp.%s ADD %s NOT VALID', conrelid::regclass, pg_get_constraintdef(oid)) AS "it!"
           FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY ($1::text[]::regclass[])
             AND confrelid = ANY ($1::text[]::regclass[])"#,
        &COPIED_TABLES[..] as _
    )
    .fetch_all(&mut db)
    .await?;
    let copies = COPIED_TABLES.map(|table| {
        format!(
            "CREATE TEMPORARY TABLE {table} (LIKE {schema}.{table} INCLUDING ALL);
             INSERT INTO pg_temp.{table} SELECT * FROM {schema}.{table};
             ANALYZE pg_temp.{table}"
        )
    });
    let sequences = TABLES_WITH_IDENTITY.map(|table| {
        format!("SELECT setval(pg_get_serial_sequence('pg_temp.{table}', 'id'), max(id)) FROM pg_temp.{table}")
    });
    for statement in copies.into_iter().chain(sequences).chain(foreign_keys) {
        db.execute(AssertSqlSafe(statement)).await?;
    }
    db.commit().await?;
    db.execute("SET default_transaction_read_only = on").await?;
    Ok(db)
}

/// Starts a transaction on a connection from [`connect_to_copies`], which needs no lock.
pub async fn begin_on_copies(db: Db) -> sqlx::Result<Locked> {
    Locked::begin(db, None).await
}
