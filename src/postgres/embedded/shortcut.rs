//! Another name for a folder whose own path will not do.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use tempfile::TempDir;

use super::folder::socket_name;

/// macOS allows 103 bytes, Linux 107.
const LONGEST_SOCKET_PATH: usize = 103;
const OWN_DESCRIPTORS: &str = "/proc/self/fd";

/// A path to a folder, valid in this process and its children for as long as the value lives.
pub enum Shortcut {
    Direct(PathBuf),
    Descriptor(File),
    Symlink(TempDir),
}

impl Shortcut {
    /// A name for `dir` that is short and plain enough for PostgreSQL to put a socket in.
    pub fn for_socket(dir: &Path) -> anyhow::Result<Self> {
        let fits = dir.join(socket_name()).as_os_str().len() <= LONGEST_SOCKET_PATH;
        // PostgreSQL reads the folder as a list, and initdb passes it through a shell.
        let is_plain = dir.to_str().is_some_and(|path| {
            path.chars()
                .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        });
        if fits && is_plain {
            return Ok(Self::Direct(dir.to_owned()));
        }
        match Self::past_parents(dir)? {
            Some(shortcut) => Ok(shortcut),
            None => Self::symlink(dir),
        }
    }

    /// A name for `dir` that needs no rights on its parents, where the system has such names.
    /// It opens nothing but `dir`: going up from there is checked as usual.
    pub fn past_parents(dir: &Path) -> anyhow::Result<Option<Self>> {
        if !Path::new(OWN_DESCRIPTORS).is_dir() {
            return Ok(None);
        }
        let file = File::open(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        // Without close-on-exec, the server inherits the descriptor under the same number.
        fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(Some(Self::Descriptor(file)))
    }

    fn symlink(dir: &Path) -> anyhow::Result<Self> {
        let holder = TempDir::with_prefix("panicle-")
            .and_then(|holder| symlink(dir, holder.path().join("pg")).map(|()| holder))
            .context("cannot make a short name for the database's socket")?;
        Ok(Self::Symlink(holder))
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Direct(path) => path.clone(),
            Self::Descriptor(file) => Path::new(OWN_DESCRIPTORS).join(file.as_raw_fd().to_string()),
            Self::Symlink(holder) => holder.path().join("pg"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_socket_can_be_made_in_a_deep_folder() {
        let top = TempDir::new().unwrap();
        let deep = top.path().join("x".repeat(150));
        std::fs::create_dir(&deep).unwrap();
        for shortcut in [Shortcut::for_socket(&deep), Shortcut::symlink(&deep)] {
            let shortcut = shortcut.unwrap();
            UnixListener::bind(shortcut.path().join(socket_name())).unwrap();
            std::fs::remove_file(deep.join(socket_name())).unwrap();
        }
    }
}
