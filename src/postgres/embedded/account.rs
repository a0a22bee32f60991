//! The user that PostgreSQL runs as. It refuses to run as root.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use nix::unistd::{User, geteuid};
use tokio::process::Command;

/// The conventional id of `nobody`, for systems with no user database.
const NOBODY: u32 = 65534;
/// Everything else is withheld: panicle's secrets, and `PG*` settings meant for other servers.
const INHERITED_VARIABLES: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];

#[derive(Clone, Copy)]
pub enum Account {
    Current,
    Unprivileged { uid: u32, gid: u32 },
}

impl Account {
    /// Chooses the user for the server in `home`, and makes that folder private to this user.
    pub fn settle_in(home: &Path) -> anyhow::Result<Self> {
        let settle = || {
            fs::create_dir_all(home)?;
            fs::set_permissions(home, Permissions::from_mode(0o700))?;
            if !geteuid().is_root() {
                return Ok(Self::Current);
            }
            let folder = fs::metadata(home)?;
            let (mut uid, mut gid) = (folder.uid(), folder.gid());
            if uid == 0 {
                (uid, gid) = unprivileged_ids();
                give_away(home, uid, gid)?;
            }
            io::Result::Ok(Self::Unprivileged { uid, gid })
        };
        settle().with_context(|| format!("cannot prepare {} for PostgreSQL", home.display()))
    }

    /// A command that runs as this user, out of reach of the terminal's Ctrl-C.
    pub fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("LC_ALL", "C")
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0);
        for name in INHERITED_VARIABLES {
            if let Some(value) = std::env::var_os(name) {
                command.env(name, value);
            }
        }
        if let Self::Unprivileged { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }
}

fn unprivileged_ids() -> (u32, u32) {
    ["postgres", "nobody"]
        .into_iter()
        .find_map(|name| User::from_name(name).ok().flatten())
        .map_or((NOBODY, NOBODY), |user| {
            (user.uid.as_raw(), user.gid.as_raw())
        })
}

/// Recursive, because a folder that root has copied belongs to root throughout. A folder changes
/// hands after its contents, so that an interrupted run is taken up again.
fn give_away(path: &Path, uid: u32, gid: u32) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        for entry in fs::read_dir(path)? {
            give_away(&entry?.path(), uid, gid)?;
        }
    }
    lchown(path, Some(uid), Some(gid))
}
