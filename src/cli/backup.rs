//! `panicle backup` and `panicle restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{eprintln, println};
use anyhow::{anyhow, ensure};

use super::database_args::DatabaseArgs;
use super::signals::stop_requested;
use crate::postgres::database::Database;
use crate::postgres::{backup, embedded, secret_key};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The backup file
    file: PathBuf,

    #[command(flatten)]
    database: DatabaseArgs,
}

pub async fn back_up(args: BackupArgs) -> anyhow::Result<ExitCode> {
    let settings = args.database.settings()?;
    ensure!(
        settings.url.is_some() || embedded::exists(&settings.data_dir),
        "{} holds no database; pass the server's --data-dir or --database-url",
        settings.data_dir.display()
    );
    // Unmigrated, since the backup before an upgrade may be taken with the new release.
    let summary = with_database(Database::attach_unmigrated(&settings), async |database| {
        backup::write(database.pool(), &settings.data_dir, &args.file).await
    })
    .await?;
    println!("Wrote {} rows to {}", summary.rows, args.file.display());
    if !summary.has_secret_key {
        eprintln!(
            "It holds no secret key. Tracker credentials can be read only with the server's {} \
             or secret.key, so keep that too.",
            secret_key::VARIABLE
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn restore(args: BackupArgs) -> anyhow::Result<ExitCode> {
    let settings = args.database.settings()?;
    let file = backup::open(&args.file)?;
    let summary = with_database(Database::start_unmigrated(&settings), async |database| {
        backup::restore(database.pool(), &settings.data_dir, file).await
    })
    .await
    .map_err(|error| error.context("nothing was restored"))?;
    println!(
        "Restored {} rows from {}",
        summary.rows,
        args.file.display()
    );
    if let Some(path) = summary.displaced_key {
        eprintln!("The folder's earlier secret key is now {}", path.display());
    }
    let variable = secret_key::VARIABLE;
    if !summary.has_secret_key {
        eprintln!(
            "The backup holds no secret key; give the server its earlier {variable} or secret.key."
        );
    } else if std::env::var_os(variable).is_some() {
        eprintln!("{variable} overrides the restored secret.key; unset it if the two differ.");
    }
    Ok(ExitCode::SUCCESS)
}

/// Stops the database afterwards, also on failure or Ctrl-C.
async fn with_database<T>(
    opening: impl Future<Output = anyhow::Result<Database>>,
    work: impl AsyncFnOnce(&Database) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut stop = stop_requested()?;
    let database = tokio::select! {
        database = opening => database?,
        () = &mut stop => return Err(anyhow!("interrupted")),
    };
    let outcome = tokio::select! {
        outcome = work(&database) => outcome,
        () = stop => Err(anyhow!("interrupted")),
    };
    database.stop().await;
    outcome
}
