//! Starts and stops the PostgreSQL process.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Child;

use super::account::Account;
use super::binaries::Binaries;
use super::folder::{Folder, PGDATA};
use super::settings::{POLL_INTERVAL, PORT};
use super::shortcut::Shortcut;
use super::{initdb, leftovers, packages};

/// How long the workers of a killed server may take to notice and let go of its memory.
const LEFTOVER_TIMEOUT: Duration = Duration::from_secs(30);
const LEFTOVER_PAUSE: Duration = Duration::from_millis(200);
/// How long a stopping server waits for its last connections to close by themselves.
const CLIENTS_TIMEOUT: Duration = Duration::from_secs(1);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(60);

/// Given on the command line, where no configuration file can override them.
const GUARANTEES: [&str; 10] = [
    "listen_addresses=",
    "unix_socket_permissions=0700",
    "fsync=on",
    "full_page_writes=on",
    "synchronous_commit=on",
    // Failed statements and their details can quote report text. At `log`, errors go only to
    // the client, while fatal ones are still written.
    "log_min_messages=log",
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
    "log_parameter_max_length=0",
    "log_parameter_max_length_on_error=0",
];

/// Everything needed to start the server, as often as it takes.
pub struct Launcher {
    folder: Folder,
    account: Account,
    binaries: Binaries,
    home: Shortcut,
}

impl Launcher {
    /// Finds the programs, and creates the data directory on the first start.
    pub async fn prepare(folder: Folder) -> anyhow::Result<Self> {
        let existing = folder.major_version()?;
        let account = Account::settle_in(&folder.home())?;
        folder.close_pgdata()?;
        let binaries = Binaries::find(existing, account).await?;
        let home = reachable_home(&folder, &binaries, account).await?;
        if existing.is_none() {
            tracing::info!(
                folder = %folder.root().display(),
                "creating a PostgreSQL {} database", binaries.major
            );
            initdb::create_pgdata(&folder, &home.path(), &binaries, account).await?;
        }
        Ok(Self {
            folder,
            account,
            binaries,
            home,
        })
    }

    /// Returns once the server accepts connections, however long its recovery takes.
    pub async fn launch(&self) -> anyhow::Result<Postmaster> {
        let deadline = Instant::now() + LEFTOVER_TIMEOUT;
        loop {
            leftovers::clear(&self.folder, &self.home.path()).await?;
            let log = self.folder.open_log()?;
            let log_start = log.metadata()?.len();
            let mut postmaster = self.spawn(log)?;
            if postmaster.becomes_ready(&self.folder).await? {
                return Ok(postmaster);
            }
            let complaint = self.log_since(log_start);
            let is_held_by_leftovers =
                complaint.contains("still in use") || complaint.contains("already exists");
            if !is_held_by_leftovers || Instant::now() > deadline {
                bail!(
                    "PostgreSQL did not start; {} says:\n{complaint}{}",
                    self.folder.log().display(),
                    self.remedy(&complaint).unwrap_or_default()
                );
            }
            tokio::time::sleep(LEFTOVER_PAUSE).await;
        }
    }

    fn remedy(&self, complaint: &str) -> Option<String> {
        let command = if complaint.contains(r#"invalid value for parameter "TimeZone": "UTC""#) {
            packages::install_time_zones()
        } else if complaint.contains("has invalid permissions") {
            format!("chmod 700 {:?}", self.folder.pgdata())
        } else {
            return None;
        };
        Some(format!("\nTo mend it, run:\n  {command}"))
    }

    fn spawn(&self, log: fs::File) -> anyhow::Result<Postmaster> {
        let program = self.binaries.postgres();
        let home = self.home.path();
        let child = self
            .account
            .command(&program)
            .arg("-D")
            .arg(home.join(PGDATA))
            .arg("-k")
            .arg(&home)
            .args(["-p", &PORT.to_string()])
            .args(GUARANTEES.iter().flat_map(|setting| ["-c", setting]))
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Postmaster { child })
    }

    fn log_since(&self, offset: u64) -> String {
        let log = fs::read(self.folder.log()).unwrap_or_default();
        let recent = log.get(offset as usize..).unwrap_or_default();
        String::from_utf8_lossy(recent).trim().to_owned()
    }
}

/// A path by which the server's user gets to its folder, even one inside root's private folders.
async fn reachable_home(
    folder: &Folder,
    binaries: &Binaries,
    account: Account,
) -> anyhow::Result<Shortcut> {
    let home = folder.home();
    let mut trial = account.command(&binaries.postgres());
    trial.arg("--version").current_dir(&home);
    if trial.output().await.is_ok() {
        return Shortcut::for_socket(&home);
    }
    Shortcut::past_parents(&home)?.with_context(|| {
        format!(
            "PostgreSQL refuses to run as root, and its own user cannot reach {}; \
             run panicle as another user, or pass --data-dir /var/lib/panicle",
            folder.root().display()
        )
    })
}

/// PostgreSQL's main process. Dropping it asks the server to shut down.
pub struct Postmaster {
    child: Child,
}

impl Postmaster {
    /// Waits for the process to end, and says how it did.
    pub async fn exited(&mut self) -> String {
        match self.child.wait().await {
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        }
    }

    pub async fn shut_down(mut self) {
        // SIGTERM waits for the clients to leave. SIGINT cuts them off, and both sides log that.
        self.signal(Signal::SIGTERM);
        if tokio::time::timeout(CLIENTS_TIMEOUT, self.exited())
            .await
            .is_ok()
        {
            return;
        }
        self.signal(Signal::SIGINT);
        let stopped = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.exited()).await;
        if stopped.is_err() {
            tracing::warn!("PostgreSQL is slow to stop; it will recover on its next start");
            self.signal(Signal::SIGQUIT);
            self.exited().await;
        }
    }

    async fn becomes_ready(&mut self, folder: &Folder) -> anyhow::Result<bool> {
        while self.child.try_wait()?.is_none() {
            if folder
                .pid_file()
                .is_some_and(|file| file.is_ready && Some(file.pid) == self.pid())
            {
                return Ok(true);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(false)
    }

    /// `None` once the process has been waited for, when its id may be another's.
    fn pid(&self) -> Option<Pid> {
        Some(Pid::from_raw(self.child.id()?.try_into().ok()?))
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid() {
            let _ = kill(pid, signal);
        }
    }
}

impl Drop for Postmaster {
    fn drop(&mut self) {
        self.signal(Signal::SIGINT);
    }
}
