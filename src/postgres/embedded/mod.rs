//! The PostgreSQL that panicle runs itself, in its data folder, behind a private socket.

mod account;
mod archive;
mod binaries;
mod download;
mod folder;
mod initdb;
mod leftovers;
mod packages;
mod postmaster;
mod settings;
mod shortcut;

pub use settings::OLDEST_POSTGRES;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::bail;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use folder::Folder;
use postmaster::{Launcher, Postmaster};
use shortcut::Shortcut;

use settings::{POLL_INTERVAL, PORT, ROLE};

const DATABASE: &str = "postgres";
const SHARE_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_RESTART_PAUSE: Duration = Duration::from_secs(10);

/// What to do when another panicle holds the data folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfInUse {
    Refuse,
    /// Use the server that the other panicle runs.
    Share,
}

/// A running embedded server. Dropping it asks the server to stop, without waiting.
pub struct Embedded {
    socket_dir: Shortcut,
    /// Absent when another panicle runs the server.
    supervisor: Option<Supervisor>,
}

struct Supervisor {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Embedded {
    pub async fn open(data_dir: &Path, if_in_use: IfInUse) -> anyhow::Result<Self> {
        let folder = Folder::create(data_dir)?;
        let deadline = Instant::now() + SHARE_TIMEOUT;
        loop {
            if let Some(lock) = folder.try_lock()? {
                return Self::run(folder, lock).await;
            }
            if if_in_use == IfInUse::Refuse {
                bail!(
                    "another panicle{} is using {}; stop it, or choose another folder with --data-dir",
                    folder
                        .lock_holder()
                        .map_or(String::new(), |pid| format!(" (process {pid})")),
                    folder.root().display()
                );
            }
            if folder.pid_file().is_some_and(|file| file.is_ready) {
                return Ok(Self {
                    socket_dir: Shortcut::for_socket(&folder.home())?,
                    supervisor: None,
                });
            }
            if Instant::now() > deadline {
                bail!(
                    "another panicle is using {}, but its PostgreSQL is not ready; see {}",
                    folder.root().display(),
                    folder.log().display()
                );
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn run(folder: Folder, lock: File) -> anyhow::Result<Self> {
        let prepared = Launcher::prepare(folder.clone()).await;
        let launcher = prepared.map_err(|error| folder.with_owner_remedy(error))?;
        let socket_dir = Shortcut::for_socket(&folder.home())?;
        let postmaster = launcher.launch().await?;
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            supervise(&launcher, postmaster, stopped).await;
            drop(lock);
        });
        Ok(Self {
            socket_dir,
            supervisor: Some(Supervisor { stop, task }),
        })
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        without_pgoptions(PgConnectOptions::new_without_pgpass())
            .socket(self.socket_dir.path())
            .port(PORT)
            .username(ROLE)
            .database(DATABASE)
            .ssl_mode(PgSslMode::Disable)
    }

    pub async fn stop(self) {
        if let Some(Supervisor { stop, task }) = self.supervisor {
            drop(stop);
            let _ = task.await;
        }
    }
}

/// `PGOPTIONS` is meant for other servers, but sqlx always sends it and cannot be told not to. Of
/// two `options` in a startup message PostgreSQL uses the last, so this adds an empty one.
fn without_pgoptions(options: PgConnectOptions) -> PgConnectOptions {
    match options.get_options() {
        Some(_) => options.options([("unused", "\0options\0")]),
        None => options,
    }
}

/// Creates the data folder if it is missing, with the rights that the embedded server needs.
pub fn create_data_dir(data_dir: &Path) -> anyhow::Result<()> {
    Folder::create(data_dir).map(drop)
}

/// Whether `data_dir` holds an embedded database.
pub fn exists(data_dir: &Path) -> bool {
    !matches!(Folder::at(data_dir.to_owned()).major_version(), Ok(None))
}

/// Keeps the server running until `stopped` resolves.
async fn supervise(
    launcher: &Launcher,
    mut postmaster: Postmaster,
    mut stopped: oneshot::Receiver<()>,
) {
    loop {
        tokio::select! {
            _ = &mut stopped => return postmaster.shut_down().await,
            status = postmaster.exited() => {
                tracing::error!(%status, "PostgreSQL stopped; starting it again");
            }
        }
        tokio::select! {
            _ = &mut stopped => return,
            restarted = relaunch(launcher) => postmaster = restarted,
        }
        tracing::info!("PostgreSQL is running again");
    }
}

async fn relaunch(launcher: &Launcher) -> Postmaster {
    let mut pause = Duration::from_millis(200);
    loop {
        tokio::time::sleep(pause).await;
        match launcher.launch().await {
            Ok(postmaster) => return postmaster,
            Err(error) => tracing::error!("{error:#}"),
        }
        pause = (pause * 2).min(LONGEST_RESTART_PAUSE);
    }
}
