//! The options that say where the data lives, shared by every command that opens it.

use std::path::PathBuf;

use anyhow::Context;

use crate::app::{App, Limits, Settings};
use crate::postgres::database::{Database, DatabaseSettings};
use crate::postgres::secret_key::SecretKey;

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The folder for the embedded PostgreSQL and the secret key [default: `panicle` in your
    /// data folder, such as ~/.local/share/panicle]
    #[arg(long, env = "PANICLE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// An outside PostgreSQL to use instead of the embedded one, as
    /// postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(
        long,
        env = "PANICLE_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    database_url: Option<String>,
}

impl DatabaseArgs {
    /// Does `work` on the data, beside a live server if there is one. Ctrl-C ends it cleanly.
    pub async fn with_app<T>(
        &self,
        settings: Settings,
        work: impl AsyncFnOnce(App) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (limits, stop) = (
            Limits::from_environment()?,
            super::signals::stop_requested()?,
        );
        let database = Database::attach(&self.settings()?).await?;
        let outcome = tokio::select! {
            outcome = work(App::new(database.connections(), limits, settings)) => outcome,
            () = stop => Err(anyhow::anyhow!("interrupted; run it again to go on")),
        };
        database.stop().await;
        outcome
    }

    pub fn secret_key(&self) -> anyhow::Result<SecretKey> {
        SecretKey::load_or_create(&self.settings()?.data_dir)
    }

    pub fn settings(&self) -> anyhow::Result<DatabaseSettings> {
        let data_dir = match &self.data_dir {
            Some(dir) => dir.clone(),
            None => dirs::data_local_dir()
                .context("there is no home folder to keep the data in; pass --data-dir")?
                .join("panicle"),
        };
        Ok(DatabaseSettings {
            data_dir,
            url: self.database_url.clone().filter(|url| !url.is_empty()),
        })
    }
}
