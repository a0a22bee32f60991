//! How far a regrouping got, and the copies that a dry run works on.

use sqlx::{AssertSqlSafe, Connection, Executor, FromRow, PgConnection};

/// All that regrouping writes to, but for reports. A dry run can write to nothing else.
const COPIED_TABLES: [&str; 15] = [
    "clusters",
    "groups",
    "group_keys",
    "stacks",
    "crashes",
    "cluster_projects",
    "cluster_moves",
    "events",
    "separations",
    "issue_links",
    "group_days",
    "group_versions",
    "project_days",
    "class_days",
    "regroup_progress",
];
const TABLES_WITH_IDENTITY: [&str; 4] = ["clusters", "groups", "crashes", "events"];

#[derive(Clone, Copy, Default, FromRow)]
pub struct Position {
    pub last_report_id: i64,
    pub last_group_id: i64,
}

#[derive(FromRow)]
pub struct Left {
    pub reports: i64,
    pub groups: i64,
    pub newest_report_id: i64,
}

pub async fn position(
    db: &mut PgConnection,
    rules_version: &str,
) -> sqlx::Result<Option<Position>> {
    sqlx::query_as("SELECT * FROM regroup_progress WHERE rules_version = $1")
        .bind(rules_version)
        .fetch_optional(db)
        .await
}

pub async fn left(db: &mut PgConnection, position: Position) -> sqlx::Result<Left> {
    sqlx::query_as(
        "SELECT count(*) AS reports, coalesce(max(id), 0) AS newest_report_id,
                (SELECT count(*) FROM groups WHERE id > $2) AS groups
         FROM reports WHERE id > $1",
    )
    .bind(position.last_report_id)
    .bind(position.last_group_id)
    .fetch_one(db)
    .await
}

pub async fn save(
    db: &mut PgConnection,
    rules_version: &str,
    position: Position,
) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO regroup_progress VALUES ($1, $2, $3)
         ON CONFLICT (rules_version) DO UPDATE SET last_report_id = $2, last_group_id = $3",
    )
    .bind(rules_version)
    .bind(position.last_report_id)
    .bind(position.last_group_id)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn finish(db: &mut PgConnection) -> sqlx::Result<()> {
    db.execute("DELETE FROM regroup_progress").await?;
    Ok(())
}

/// From now on this connection sees temporary copies, which hide the real tables of the same names.
pub async fn work_on_copies(db: &mut PgConnection) -> sqlx::Result<()> {
    let mut snapshot = db
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ")
        .await?;
    let schema: String = sqlx::query_scalar("SELECT quote_ident(current_schema())")
        .fetch_one(&mut *snapshot)
        .await?;
    for table in COPIED_TABLES {
        let copy = format!(
            "CREATE TEMPORARY TABLE {table} (LIKE {schema}.{table} INCLUDING ALL);
             INSERT INTO pg_temp.{table} SELECT * FROM {schema}.{table};
             ANALYZE pg_temp.{table}"
        );
        sqlx::raw_sql(AssertSqlSafe(copy))
            .execute(&mut *snapshot)
            .await?;
    }
    for table in TABLES_WITH_IDENTITY {
        let advance = format!(
            "SELECT setval(pg_get_serial_sequence('pg_temp.{table}', 'id'), max(id)) FROM pg_temp.{table}"
        );
        sqlx::raw_sql(AssertSqlSafe(advance))
            .execute(&mut *snapshot)
            .await?;
    }
    snapshot.commit().await?;
    db.execute("SET default_transaction_read_only = on").await?;
    Ok(())
}
