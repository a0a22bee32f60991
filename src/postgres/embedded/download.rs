//! Downloads PostgreSQL, through `postgresql_embedded`, where none is installed.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anstream::eprintln;
use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use nix::unistd::geteuid;
use postgresql_embedded::{PostgreSQL, Settings, VersionReq};

pub const DEFAULT_MAJOR: u32 = 17;
const TIMEOUT: Duration = Duration::from_secs(600);

/// Holds one folder per downloaded version.
pub fn folder() -> Option<PathBuf> {
    // The server's user cannot run programs from root's home.
    let cache = if geteuid().is_root() {
        PathBuf::from("/var/cache")
    } else {
        dirs::cache_dir()?
    };
    Some(cache.join("panicle/postgresql"))
}

pub async fn fetch(major: Option<u32>) -> anyhow::Result<()> {
    let major = major.unwrap_or(DEFAULT_MAJOR);
    let installation_dir = folder().context("there is no home folder to download it to")?;
    eprintln!(
        "Downloading PostgreSQL {major} to {}",
        installation_dir.display()
    );
    let settings = Settings {
        version: VersionReq::parse(&format!("={major}"))?,
        installation_dir,
        ..Settings::new()
    };
    // `setup` would go on to run initdb as the current user. A configuration file in its
    // throwaway data directory makes it stop after the download.
    fs::write(settings.data_dir.join("postgresql.conf"), "")?;
    if let Some(unused) = settings.password_file.parent() {
        let _ = fs::remove_dir(unused);
    }

    let progress =
        ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {elapsed}")?);
    progress.enable_steady_tick(Duration::from_millis(100));
    let outcome = tokio::time::timeout(TIMEOUT, PostgreSQL::new(settings).setup()).await;
    progress.finish_and_clear();
    Ok(outcome.context("it took too long")??)
}
