//! Copies a backup file into the database.

use anyhow::{Context, ensure};
use sqlx::migrate::Migrator;
use sqlx::{AssertSqlSafe, Executor, PgConnection};

use super::archive::Reader;
use super::catalog::{self, Table, execute, quoted};
use crate::postgres::database::explain_migration_error;

/// A server fills these before anyone has used it, so their rows do not count as data.
const DISPOSABLE_TABLES: [&str; 3] = ["entry_links", "rate_windows", "server_origin"];

/// Builds the backup's schema, loads its rows and runs the later migrations. The caller holds
/// the transaction. Returns the number of rows loaded.
pub async fn load(
    connection: &mut PgConnection,
    backup: &mut Reader,
    migrator: &Migrator,
) -> anyhow::Result<u64> {
    connection.execute(catalog::COPY_SETTINGS).await?;
    let version = backup.header.schema_version;
    ensure_unused(connection, version).await?;
    let migrated = migrator.run_direct(Some(version), connection, false).await;
    migrated.map_err(explain_migration_error)?;

    // Without foreign keys the order of tables and rows is free, even in a cycle. Adding them
    // back checks every row, and needs no superuser.
    let foreign_keys = catalog::foreign_keys(connection).await?;
    for key in &foreign_keys {
        let (table, name) = (quoted(&key.table), quoted(&key.name));
        execute(
            connection,
            format!("ALTER TABLE {table} DROP CONSTRAINT {name}"),
        )
        .await?;
    }
    let mut row_count = 0;
    for table in backup.header.tables.clone() {
        match load_table(connection, backup, &table).await {
            Ok(rows) => row_count += rows,
            // Damage shows first as a row that makes no sense; name the real cause.
            Err(error) => return backup.verify_rest().and(Err(error)),
        }
    }
    backup.verify_rest()?;
    for key in &foreign_keys {
        let (table, name, definition) = (quoted(&key.table), quoted(&key.name), &key.definition);
        let add = format!("ALTER TABLE {table} ADD CONSTRAINT {name} {definition}");
        execute(connection, add).await?;
    }
    for sequence in &backup.header.sequences {
        sqlx::query("SELECT setval($1::regclass, $2)")
            .bind(quoted(&sequence.name))
            .bind(sequence.last_value)
            .execute(&mut *connection)
            .await?;
    }

    let migrated = migrator.run_direct(None, connection, false).await;
    migrated.map_err(explain_migration_error)?;
    Ok(row_count)
}

async fn ensure_unused(connection: &mut PgConnection, backup_version: i64) -> anyhow::Result<()> {
    let mut tables = catalog::tables(connection).await?;
    tables.retain(|table| !DISPOSABLE_TABLES.contains(&table.name.as_str()));
    // The first round spares a database in use from being locked. The second sees to it that
    // nothing arrives between the check and the load.
    for is_locked in [false, true] {
        for table in &tables {
            let name = quoted(&table.name);
            if is_locked {
                execute(connection, format!("LOCK {name}")).await?;
            }
            let query = AssertSqlSafe(format!("SELECT EXISTS (SELECT FROM {name})"));
            let has_rows: bool = sqlx::query_scalar(query)
                .fetch_one(&mut *connection)
                .await?;
            ensure!(
                !has_rows,
                "the database already holds data (in the table {name}); \
                 restore into a new data folder or an empty database"
            );
        }
    }
    ensure!(
        catalog::schema_version(connection).await? <= Some(backup_version),
        "the database has a newer schema than the backup; \
         restore into a data folder or a database that no server has used"
    );
    Ok(())
}

async fn load_table(
    connection: &mut PgConnection,
    backup: &mut Reader,
    table: &Table,
) -> anyhow::Result<u64> {
    let name = quoted(&table.name);
    let failure = || format!("cannot restore the table {name}");
    // The backup already holds what migrations and triggers wrote.
    let prepare = format!("TRUNCATE {name}; ALTER TABLE {name} DISABLE TRIGGER USER");
    execute(connection, prepare).await.with_context(failure)?;

    let statement = format!("COPY {} FROM STDIN", table.copy_target());
    let mut copy = connection
        .copy_in_raw(&statement)
        .await
        .with_context(failure)?;
    let mut rows = Vec::new();
    let mut has_more = true;
    while has_more {
        has_more = backup.read_rows(&mut rows)?;
        copy.send(rows.as_slice()).await.with_context(failure)?;
    }
    let row_count = copy.finish().await.with_context(failure)?;

    let resume = format!("ALTER TABLE {name} ENABLE TRIGGER USER; ANALYZE {name}");
    execute(connection, resume).await?;
    Ok(row_count)
}
