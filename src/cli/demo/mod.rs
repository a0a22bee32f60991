//! `panicle demo`: a throwaway instance, filled with generated crashes.

mod fill;
mod generator;
mod history;
mod shop;

use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Context;
use indicatif::ProgressBar;

use super::serve::serve;
use super::signals::stop_requested;
use crate::app::source::SourceCache;
use crate::app::{App, Limits, Settings};
use crate::postgres::database::{Database, DatabaseSettings};
use crate::postgres::secret_key::SecretKey;
use crate::web::{self, Site};

#[derive(clap::Args)]
pub struct DemoArgs {
    /// The address to listen on; port 0 picks a free port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    listen: String,

    /// How many crashes to generate
    #[arg(long, value_name = "N", default_value_t = 3000)]
    crashes: usize,
}

/// Never touches a configured data folder or database.
pub async fn run(args: DemoArgs) -> anyhow::Result<ExitCode> {
    let mut stop = stop_requested()?;
    let limits = Limits::from_environment()?;
    let folder = tempfile::TempDir::with_prefix("panicle-demo-")
        .context("cannot make a temporary folder")?;
    let settings = DatabaseSettings {
        data_dir: folder.path().to_owned(),
        url: None,
    };
    let key = SecretKey::load_or_create(&settings.data_dir)?;
    let database = Database::start(&settings).await?;
    web::mark_as_demo();
    let app = App::new(
        database.connections(),
        limits,
        Settings {
            secret_key: Some(key),
            source: SourceCache::within(folder.path())?,
            ..Settings::default()
        },
    );
    eprintln!(
        "Generating {} crashes. They are deleted when the demo stops.",
        args.crashes
    );
    let repository = folder.path().join("shop.git");
    let written = shop::write_repository(&repository);
    let written = written
        .inspect_err(|why| eprintln!("The demo shows no source, since git cannot run: {why}."));
    let repository = written.is_ok().then_some(repository);
    let progress = ProgressBar::new(args.crashes as u64);
    let filled = tokio::select! {
        filled = fill::fill(&app, repository.as_deref(), args.crashes, || progress.inc(1)) => Some(filled),
        () = &mut stop => None,
    };
    progress.finish_and_clear();
    let outcome = match filled {
        Some(Ok(())) => serve(app, &args.listen, Site::default(), stop).await,
        Some(Err(error)) => Err(error).context("cannot fill the demo"),
        None => Ok(()),
    };
    database.stop().await;
    outcome.map(|()| ExitCode::SUCCESS)
}
