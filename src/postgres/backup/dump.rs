//! Copies the database into a backup file.

use std::path::Path;

use anyhow::Context;
use chrono::Utc;
use futures_util::TryStreamExt;
use sqlx::{Connection, Executor, PgConnection};

use super::archive::{Header, Writer};
use super::catalog;

/// Returns the number of rows written.
pub async fn dump(
    connection: &mut PgConnection,
    secret_key: Option<String>,
    file: &Path,
) -> anyhow::Result<u64> {
    let mut snapshot = connection
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        .await?;
    snapshot.execute(catalog::COPY_SETTINGS).await?;
    let header = Header {
        panicle_version: env!("CARGO_PKG_VERSION").to_owned(),
        schema_version: catalog::schema_version(&mut snapshot)
            .await?
            .context("this database has never been used by panicle")?,
        created_at: Utc::now(),
        secret_key,
        tables: catalog::tables(&mut snapshot).await?,
        sequences: catalog::sequences(&mut snapshot).await?,
    };
    // Keeps out migrations, which a snapshot does not hide, but no ordinary write.
    for table in &header.tables {
        let lock = format!("LOCK {} IN ACCESS SHARE MODE", catalog::quoted(&table.name));
        catalog::execute(&mut snapshot, lock).await?;
    }

    let unwritable = || format!("cannot write {}", file.display());
    let mut writer = Writer::create(file, &header).with_context(unwritable)?;
    let mut row_count = 0;
    for table in &header.tables {
        let statement = format!("COPY {} TO STDOUT", table.copy_target());
        let mut stream = snapshot.copy_out_raw(&statement).await?;
        while let Some(rows) = stream.try_next().await? {
            row_count += memchr::memchr_iter(b'\n', &rows).count() as u64;
            writer.write_rows(&rows).with_context(unwritable)?;
        }
        writer.end_table().with_context(unwritable)?;
    }
    snapshot.commit().await?;
    writer.finish().with_context(unwritable)?;
    Ok(row_count)
}
