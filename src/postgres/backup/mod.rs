//! Backup and restore, for any schema and any PostgreSQL version, with no outside tool.

mod archive;
mod catalog;
mod dump;
mod load;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use chrono::Utc;
use sqlx::{Connection, PgPool};

pub use archive::Reader as Backup;

use super::database::MIGRATOR;
use super::secret_key;

/// What a backup or a restore did.
pub struct Summary {
    pub rows: u64,
    /// Whether the backup holds the key to the stored credentials.
    pub has_secret_key: bool,
    /// Where a restore put the different key that it found in the data folder.
    pub displaced_key: Option<PathBuf>,
}

/// Writes one consistent snapshot to `file`, which appears whole or not at all.
pub async fn write(pool: &PgPool, data_dir: &Path, file: &Path) -> anyhow::Result<Summary> {
    // A key from the environment is kept apart from the data on purpose, so it stays out.
    let key = match secret_key::from_environment() {
        Some(_) => None,
        None => secret_key::read_file(data_dir)?,
    };
    let has_secret_key = key.is_some();
    let mut connection = pool.acquire().await?.detach();
    let rows = dump::dump(&mut connection, key, file).await?;
    let _ = connection.close().await;
    Ok(Summary {
        rows,
        has_secret_key,
        displaced_key: None,
    })
}

/// Opens a backup, and checks that this release can restore it.
pub fn open(file: &Path) -> anyhow::Result<Backup> {
    let backup = Backup::open(file)?;
    ensure!(
        MIGRATOR.version_exists(backup.header.schema_version),
        "{} was written by a newer panicle ({}); restore it with that release or a later one",
        file.display(),
        backup.header.panicle_version
    );
    Ok(backup)
}

/// Loads a backup into a database that holds no data, in one transaction.
pub async fn restore(
    pool: &PgPool,
    data_dir: &Path,
    mut backup: Backup,
) -> anyhow::Result<Summary> {
    let mut connection = pool.acquire().await?.detach();
    let mut transaction = connection.begin().await?;
    let rows = load::load(&mut transaction, &mut backup, &MIGRATOR).await?;
    // Before the commit: a key without its data is harmless, but not the reverse.
    let displaced_key = match &backup.header.secret_key {
        Some(key) => install_key(data_dir, key)?,
        None => None,
    };
    transaction.commit().await?;
    let _ = connection.close().await;
    Ok(Summary {
        rows,
        has_secret_key: backup.header.secret_key.is_some(),
        displaced_key,
    })
}

fn install_key(data_dir: &Path, key: &str) -> anyhow::Result<Option<PathBuf>> {
    let path = secret_key::file_path(data_dir);
    let aside = secret_key::read_file(data_dir)?
        .filter(|present| present != key)
        .map(|_| path.with_extension(format!("key.{}", Utc::now().format("%Y%m%dT%H%M%S%3f"))));
    if let Some(aside) = &aside {
        fs::rename(&path, aside).with_context(|| format!("cannot move {}", path.display()))?;
    }
    secret_key::create_file(data_dir, key)?;
    Ok(aside)
}
