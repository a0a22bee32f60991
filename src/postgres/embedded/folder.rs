//! The layout of the data folder, and the lock that gives it to one panicle.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use nix::fcntl::OFlag;
use nix::unistd::{Pid, geteuid};

use super::settings::PORT;

/// The name of PostgreSQL's data directory inside [`Folder::home`].
pub const PGDATA: &str = "data";
const LOG_ROTATION_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub struct Folder {
    root: PathBuf,
}

/// What a server says of itself in `postmaster.pid`.
pub struct PidFile {
    pub pid: Pid,
    pub is_ready: bool,
}

impl Folder {
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn create(root: &Path) -> anyhow::Result<Self> {
        // Under root the server runs as another user, who has to pass through.
        let mode = if geteuid().is_root() { 0o711 } else { 0o700 };
        DirBuilder::new()
            .recursive(true)
            .mode(mode)
            .create(root)
            .and_then(|()| root.canonicalize())
            .map(Self::at)
            .with_context(|| format!("cannot create the data folder {}", root.display()))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The server's private folder, with its socket and its data directory.
    pub fn home(&self) -> PathBuf {
        self.root.join("postgres")
    }

    pub fn pgdata(&self) -> PathBuf {
        self.home().join(PGDATA)
    }

    pub fn log(&self) -> PathBuf {
        self.root.join("postgres.log")
    }

    fn lock_path(&self) -> PathBuf {
        self.root.join("panicle.lock")
    }

    /// The lock lasts as long as the file stays open, so it cannot outlive a killed process.
    pub fn try_lock(&self) -> anyhow::Result<Option<File>> {
        let path = self.lock_path();
        let mut file = open_private(&path).map_err(|error| self.with_owner_remedy(error))?;
        match file.try_lock() {
            Ok(()) => {
                // The process id only improves the message that others get.
                let _ = file
                    .set_len(0)
                    .and_then(|()| writeln!(file, "{}", std::process::id()));
                Ok(Some(file))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// One run under `sudo` is enough to leave files that the folder's own user cannot open.
    pub fn with_owner_remedy(&self, error: anyhow::Error) -> anyhow::Error {
        let kind = error.downcast_ref().map(io::Error::kind);
        if kind != Some(ErrorKind::PermissionDenied) || geteuid().is_root() {
            return error;
        }
        anyhow!(
            "{error:#}\nIf another user made this data folder, run panicle as that user, or stop it \
             and take the folder over:\n  sudo chown -R {} {:?}",
            geteuid(),
            self.root
        )
    }

    /// PostgreSQL refuses a data directory that others can read or its group can write, as after
    /// a copy or a `chmod -R`. A link is not followed, since root may be the one who does this.
    pub fn close_pgdata(&self) -> anyhow::Result<()> {
        let path = self.pgdata();
        let flags = OFlag::O_NOFOLLOW | OFlag::O_DIRECTORY;
        let opened = OpenOptions::new()
            .read(true)
            .custom_flags(flags.bits())
            .open(&path);
        if let Ok(dir) = opened
            && dir.metadata()?.permissions().mode() & 0o027 != 0
        {
            dir.set_permissions(Permissions::from_mode(0o700))
                .with_context(|| format!("cannot make {} private", path.display()))?;
            tracing::warn!(
                "{} was open to other users; its mode is 0700 again",
                path.display()
            );
        }
        Ok(())
    }

    pub fn lock_holder(&self) -> Option<u32> {
        let text = fs::read_to_string(self.lock_path()).ok()?;
        text.trim().parse().ok()
    }

    pub fn open_log(&self) -> anyhow::Result<File> {
        let path = self.log();
        if fs::metadata(&path).is_ok_and(|log| log.len() > LOG_ROTATION_BYTES) {
            let _ = fs::rename(&path, path.with_extension("log.old"));
        }
        open_private(&path)
    }

    /// The major version of PostgreSQL that made the data, if there is any data.
    pub fn major_version(&self) -> anyhow::Result<Option<u32>> {
        let path = self.pgdata().join("PG_VERSION");
        match fs::read_to_string(&path) {
            Ok(text) => text
                .trim()
                .parse()
                .map(Some)
                .with_context(|| format!("{} holds no version number", path.display())),
            Err(error) if error.kind() == ErrorKind::NotFound && !self.pgdata().exists() => {
                Ok(None)
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn pid_file_path(&self) -> PathBuf {
        self.pgdata().join("postmaster.pid")
    }

    pub fn pid_file(&self) -> Option<PidFile> {
        const STATUS_LINE: usize = 7;
        let text = fs::read_to_string(self.pid_file_path()).ok()?;
        let pid = text.lines().next()?.parse().ok().filter(|&pid| pid > 1)?;
        Some(PidFile {
            pid: Pid::from_raw(pid),
            is_ready: text.lines().nth(STATUS_LINE).map(str::trim) == Some("ready"),
        })
    }
}

pub fn socket_name() -> String {
    format!(".s.PGSQL.{PORT}")
}

fn open_private(path: &Path) -> anyhow::Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .with_context(|| format!("cannot write {}", path.display()))
}
