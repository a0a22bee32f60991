//! Deals with what a killed panicle or PostgreSQL left in the folder.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::UnixStream;

use super::folder::{Folder, socket_name};
use super::settings::POLL_INTERVAL;

const SURVIVOR_TIMEOUT: Duration = Duration::from_secs(120);

/// Stops a server that outlived its panicle, so that the next one is our child and can be
/// watched, and removes the lock files of a dead one. The caller holds the folder's lock.
pub async fn clear(folder: &Folder, socket_dir: &Path) -> anyhow::Result<()> {
    let Some(pid) = folder.pid_file().map(|file| file.pid) else {
        // A power cut can leave the file empty, which PostgreSQL refuses to start on.
        if fs::metadata(folder.pid_file_path()).is_ok_and(|file| file.len() == 0) {
            remove_lock_files(folder);
        }
        return Ok(());
    };
    let answers = UnixStream::connect(socket_dir.join(socket_name()))
        .await
        .is_ok();
    match (answers, may_be_server(pid, folder)) {
        (true, true) => stop_survivor(pid, folder).await?,
        // PostgreSQL would take a zombie, or a process that got the same id, for a live server.
        // Its check of the shared memory still keeps two servers off one data directory.
        (false, false) => remove_lock_files(folder),
        // Not surely ours, so PostgreSQL decides whether it can start.
        (true, false) | (false, true) => {}
    }
    Ok(())
}

async fn stop_survivor(pid: Pid, folder: &Folder) -> anyhow::Result<()> {
    tracing::info!(%pid, "stopping the PostgreSQL that an earlier panicle left running");
    match kill(pid, Signal::SIGINT) {
        Err(Errno::ESRCH) => return Ok(()),
        sent => sent.with_context(|| format!("cannot stop the old PostgreSQL (process {pid})"))?,
    }
    let deadline = Instant::now() + SURVIVOR_TIMEOUT;
    while may_be_server(pid, folder) && folder.pid_file_path().exists() {
        ensure!(
            Instant::now() < deadline,
            "the old PostgreSQL (process {pid}) does not stop"
        );
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

fn remove_lock_files(folder: &Folder) {
    let _ = fs::remove_file(folder.pid_file_path());
    let _ = fs::remove_file(folder.home().join(socket_name() + ".lock"));
}

/// False only when the process is certainly not a live server on this folder.
fn may_be_server(pid: Pid, folder: &Folder) -> bool {
    if kill(pid, None) == Err(Errno::ESRCH) {
        return false;
    }
    let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) else {
        return true;
    };
    let is_postgres = stat.contains("(postgres) ") || stat.contains("(postmaster) ");
    let is_zombie = stat.contains(") Z ");
    let works_elsewhere = fs::read_link(format!("/proc/{pid}/cwd"))
        .is_ok_and(|cwd| folder.pgdata().canonicalize().is_ok_and(|ours| cwd != ours));
    is_postgres && !is_zombie && !works_elsewhere
}
