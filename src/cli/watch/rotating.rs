//! Follows a log file by its name, through rotation and across restarts.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::poll::{PollFd, PollFlags, poll};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::courier::Courier;
use super::pipe::{PIECE_BYTES, write_all};
use super::spool::write_whole;
use super::tap::Tap;
use super::warn;

const POLL_MILLISECONDS: u16 = 200;
/// A position is saved at most this often, counted in polls, and after each crash.
const POLLS_BETWEEN_SAVES: u32 = 50;
const FINGERPRINT_BYTES: u64 = 1024;

/// How far a file was read.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
struct Position {
    offset: u64,
    /// A hash of the bytes just before the offset. It shows a file that was emptied or replaced.
    fingerprint: String,
}

impl Position {
    /// `None` past the end of the file.
    fn at(file: &File, offset: u64) -> Option<Self> {
        let mut before = vec![0; offset.min(FINGERPRINT_BYTES) as usize];
        file.read_exact_at(&mut before, offset.saturating_sub(FINGERPRINT_BYTES))
            .ok()?;
        Some(Self {
            offset,
            fingerprint: hex::encode(digest(&SHA256, &before)),
        })
    }
}

/// Reads `path` from where the last run stopped, as noted in `spool_folder`, until `stop` is readable.
pub fn watch(
    path: &Path,
    copy: Option<BorrowedFd>,
    stop: BorrowedFd,
    courier: &Courier,
    spool_folder: &Path,
) -> io::Result<()> {
    let is_stopped = |wait: u16| {
        poll(&mut [PollFd::new(stop, PollFlags::POLLIN)], wait).is_ok_and(|ready| ready > 0)
    };
    let mut bookmark = Bookmark::open(path, spool_folder)?;
    let (mut file, mut position) = (None::<File>, bookmark.saved.clone());
    let (mut tap, mut piece) = (Tap::new(courier), vec![0; PIECE_BYTES]);
    if !path.try_exists()? {
        warn(&format!("waiting for {} to appear", path.display()));
    }
    let (mut polls, mut is_last_round) = (0, false);
    loop {
        // Asked first: once the writer has turned to the new file, the old one is complete.
        let successor = successor(path, file.as_ref())?;
        if let Some(file) = &file {
            if position.offset > 0
                && Position::at(file, position.offset).as_ref() != Some(&position)
            {
                tap.finish();
                position = Position::default();
            }
            let mut offset = position.offset;
            while let length @ 1.. = file.read_at(&mut piece, offset)? {
                copy.map_or(Ok(()), |copy| write_all(copy, &piece[..length]))?;
                tap.push(&piece[..length]);
                offset += length as u64;
                if tap.take_has_sent() {
                    bookmark.save(file, offset.saturating_sub(tap.held_bytes()));
                }
            }
            position = Position::at(file, offset).unwrap_or_default();
        }
        if let Some(successor) = successor {
            if file.replace(successor).is_some() {
                tap.finish();
                position = Position::default();
            }
            continue;
        }
        if is_last_round {
            tap.finish();
            if let Some(file) = &file {
                bookmark.save(file, position.offset);
            }
            return Ok(());
        }
        tap.tick();
        if let Some(file) = &file
            && (tap.take_has_sent() || polls % POLLS_BETWEEN_SAVES == 0)
        {
            bookmark.save(file, position.offset.saturating_sub(tap.held_bytes()));
        }
        polls = polls.wrapping_add(1);
        is_last_round = is_stopped(POLL_MILLISECONDS);
    }
}

/// The file that has the name now, if it is another one and has been written to.
fn successor(path: &Path, open: Option<&File>) -> io::Result<Option<File>> {
    let named = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        named => named?,
    };
    let Some(open) = open else {
        return Ok(Some(named));
    };
    let (old, new) = (open.metadata()?, named.metadata()?);
    Ok(((old.dev(), old.ino()) != (new.dev(), new.ino()) && new.len() > 0).then_some(named))
}

/// A position, kept for the next run.
struct Bookmark {
    path: PathBuf,
    saved: Position,
    has_failed: bool,
}

impl Bookmark {
    fn open(log: &Path, folder: &Path) -> io::Result<Self> {
        let name = digest(
            &SHA256,
            std::path::absolute(log)?.as_os_str().as_encoded_bytes(),
        );
        let path = folder.join(format!("{}.position", hex::encode(name)));
        let saved = fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Self {
            path,
            saved: saved.unwrap_or_default(),
            has_failed: false,
        })
    }

    fn save(&mut self, file: &File, offset: u64) {
        let Some(position) = Position::at(file, offset).filter(|it| *it != self.saved) else {
            return;
        };
        self.saved = position;
        if let Err(error) = write_whole(
            &self.path,
            &serde_json::to_vec(&self.saved).unwrap_or_default(),
        ) && !std::mem::replace(&mut self.has_failed, true)
        {
            warn(&format!(
                "cannot write {}: {error}; the next run will read the file from its start",
                self.path.display()
            ));
        }
    }
}
