//! Downloads an archive of PostgreSQL into the cache folder, checked and whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context, bail, ensure};
use flate2::read::GzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nix::unistd::geteuid;
use ring::digest::{self, SHA256};
use tempfile::TempDir;

use super::archive::Archive;

const CACHE_VARIABLE: &str = "PANICLE_POSTGRES_CACHE";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long the server may send nothing. A slow download may take as long as it needs.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_ARCHIVE_MIB: u64 = 512;

/// Holds one folder for each downloaded archive.
pub fn cache() -> anyhow::Result<PathBuf> {
    if let Some(chosen) = std::env::var_os(CACHE_VARIABLE).filter(|dir| !dir.is_empty()) {
        return Ok(std::path::absolute(chosen)?);
    }
    // The server's user cannot run programs from root's home.
    let parent = if geteuid().is_root() {
        PathBuf::from("/var/cache")
    } else {
        dirs::cache_dir().with_context(|| {
            format!("there is no home folder to keep it in; set {CACHE_VARIABLE}")
        })?
    };
    Ok(parent.join("panicle/postgresql"))
}

/// Where `archive` is, once it has been downloaded.
pub fn folder_of(archive: &Archive) -> anyhow::Result<PathBuf> {
    Ok(cache()?.join(&archive.sha256[..16]))
}

/// Downloads `archive` unless that has been done before, and gives its folder.
pub async fn fetch(archive: &Archive) -> anyhow::Result<PathBuf> {
    let (cache, folder) = (cache()?, folder_of(archive)?);
    if folder.exists() {
        return Ok(folder);
    }
    let mut file = create_readable_dir(&cache)
        .and_then(|()| tempfile::tempfile_in(&cache))
        .with_context(|| {
            format!(
                "cannot write to {} ({CACHE_VARIABLE} names another folder)",
                cache.display()
            )
        })?;
    let url = archive.shown_url();
    eprintln!("Downloading {url} to {}", folder.display());
    let sha256 = save(archive, &mut file)
        .await
        .with_context(|| format!("cannot download {url}"))?;
    ensure!(
        sha256 == archive.sha256,
        "the download was not used, because its SHA-256 is {sha256} and should be {}",
        archive.sha256
    );
    let target = folder.clone();
    tokio::task::spawn_blocking(move || unpack(file, &cache, &target))
        .await?
        .with_context(|| format!("cannot unpack {url}"))?;
    Ok(folder)
}

/// Gives the SHA-256 of what it wrote.
async fn save(archive: &Archive, file: &mut File) -> anyhow::Result<String> {
    let client = reqwest::Client::builder()
        .user_agent(concat!("panicle/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .build()
        .context("cannot load the system's CA certificates")?;
    let mut response = (client.get(archive.url.clone()).send().await)
        .and_then(reqwest::Response::error_for_status)
        .map_err(reqwest::Error::without_url)?;
    let progress = ProgressBar::new(response.content_length().unwrap_or_default())
        .with_style(ProgressStyle::with_template(
            "{bar:40} {bytes} of {total_bytes}",
        )?)
        .with_finish(ProgressFinish::AndClear);
    let mut hash = digest::Context::new(&SHA256);
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        progress.inc(chunk.len() as u64);
        ensure!(
            progress.position() <= LARGEST_ARCHIVE_MIB << 20,
            "it is larger than {LARGEST_ARCHIVE_MIB} MiB"
        );
        hash.update(&chunk);
        file.write_all(&chunk)?;
    }
    Ok(hex::encode(hash.finish()))
}

fn unpack(mut file: File, cache: &Path, folder: &Path) -> anyhow::Result<()> {
    file.rewind()?;
    let draft = TempDir::with_prefix_in(".unpacking-", cache)?;
    tar::Archive::new(GzDecoder::new(file)).unpack(draft.path())?;
    let mut entries = fs::read_dir(draft.path())?
        .flatten()
        .map(|entry| entry.path());
    let Some(top) = entries.find(|path| path.join("bin/postgres").is_file()) else {
        bail!("it holds no folder with bin/postgres in it");
    };
    make_readable(&top)?;
    match fs::rename(top, folder) {
        // Another panicle was quicker.
        Err(_) if folder.exists() => Ok(()),
        renamed => Ok(renamed?),
    }
}

/// Under root the server runs as another user, whom a strict umask would shut out.
fn create_readable_dir(dir: &Path) -> io::Result<()> {
    let missing: Vec<_> = dir.ancestors().take_while(|it| !it.exists()).collect();
    fs::create_dir_all(dir)?;
    (missing.iter()).try_for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o755)))
}

/// Like `chmod -R a+rX,go-w`.
fn make_readable(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_symlink() {
        return Ok(());
    }
    let is_executable = metadata.is_dir() || metadata.permissions().mode() & 0o100 != 0;
    let mode = if is_executable { 0o755 } else { 0o644 };
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            make_readable(&entry?.path())?;
        }
    }
    Ok(())
}
