//! From submitted bytes to redacted text and crashes, within the limits on memory and CPU.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Error, Limits, Result};
use crate::crash::{self, Crash, Reading};
use crate::formats::redact::{Removal, redact};
use crate::formats::{DecodeError, text};

/// Up to this size, reading is quicker than handing it to another thread.
pub const SMALL_BYTES: usize = 16 * 1024;
/// Up to this size, a text does not queue behind the largest ones.
const MEDIUM_BYTES: usize = 1024 * 1024;
/// Kept for texts that are not large, so that large ones cannot shut them out.
const RESERVED_KIB: usize = 16 * 1024;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const GZIP_GREATEST_RATIO: usize = 1032;

/// A share of the bytes in flight, given back when dropped.
#[derive(Default)]
pub struct Room {
    permits: Vec<OwnedSemaphorePermit>,
    kib: usize,
}

impl Room {
    fn shrink_to(&mut self, bytes: usize) {
        for permit in &mut self.permits {
            let surplus = self
                .kib
                .saturating_sub(bytes.div_ceil(1024))
                .min(permit.num_permits());
            drop(permit.split(surplus));
            self.kib -= surplus;
        }
    }
}

/// A submitted text and its share of memory.
pub struct Upload {
    pub bytes: Vec<u8>,
    pub room: Room,
}

/// A text once read.
pub struct Digest {
    pub text: String,
    pub redactions: Vec<Removal>,
    pub reading: Reading,
    pub room: Room,
}

pub struct Intake {
    limits: Limits,
    large_room: Arc<Semaphore>,
    reserved_room: Arc<Semaphore>,
    large_readers: Arc<Semaphore>,
}

impl Intake {
    pub(super) fn new(limits: &Limits) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            large_room: Arc::new(Semaphore::new(limits.max_in_flight_bytes() / 1024)),
            reserved_room: Arc::new(Semaphore::new(RESERVED_KIB)),
            large_readers: Arc::new(Semaphore::new((cores / 2).max(1))),
            limits: limits.clone(),
        }
    }

    /// Grows `room` to hold `bytes`, or refuses quickly.
    pub async fn make_room(&self, room: &mut Room, bytes: usize) -> Result<()> {
        let wanted = bytes.min(self.limits.max_in_flight_bytes()).div_ceil(1024);
        let more = u32::try_from(wanted.saturating_sub(room.kib)).unwrap_or(u32::MAX);
        if more == 0 {
            return Ok(());
        }
        let reserved = (bytes <= MEDIUM_BYTES)
            .then(|| self.reserved_room.clone().try_acquire_many_owned(more).ok());
        let permit = match reserved.flatten() {
            Some(permit) => permit,
            None => {
                let waited = tokio::time::timeout(
                    WAIT_FOR_ROOM,
                    self.large_room.clone().acquire_many_owned(more),
                );
                waited
                    .await
                    .ok()
                    .and_then(Result::ok)
                    .ok_or_else(|| self.full())?
            }
        };
        room.permits.push(permit);
        room.kib = wanted;
        Ok(())
    }

    pub fn bytes_in_flight(&self) -> usize {
        let free = self.large_room.available_permits() + self.reserved_room.available_permits();
        self.limits.max_in_flight_bytes() + RESERVED_KIB * 1024 - free * 1024
    }

    pub fn too_large(&self) -> Error {
        Error::TooLarge(format!(
            "The report is larger than the limit of {} MiB (PANICLE_MAX_REPORT_MIB). Send the part around the crash.",
            self.limits.max_report_mib
        ))
    }

    fn full(&self) -> Error {
        Error::Unavailable(format!(
            "The server is at its limit of {} MiB of reports in flight (PANICLE_MAX_IN_FLIGHT_MIB). Try again in a moment.",
            self.limits.max_in_flight_mib
        ))
    }

    /// Decompresses and decodes into at most `limit` bytes of text.
    pub async fn decode(&self, upload: Upload, limit: usize) -> Result<(String, Room)> {
        let Upload { bytes, mut room } = upload;
        let is_gzip = bytes.starts_with(&GZIP_MAGIC);
        let greatest_size =
            limit.min(
                bytes
                    .len()
                    .saturating_mul(if is_gzip { GZIP_GREATEST_RATIO } else { 1 }),
            );
        self.make_room(&mut room, greatest_size).await?;
        let text = self
            .work(greatest_size, move || crate::formats::decode(bytes, limit))
            .await?;
        let text = text.map_err(|error| match error {
            DecodeError::Empty => {
                Error::Malformed("The report is empty. Send the crash's text.".into())
            }
            DecodeError::TooLarge { .. } => self.too_large(),
            other => Error::invalid(format!("The report cannot be read: {other}.")),
        })?;
        room.shrink_to(text.len());
        self.make_room(&mut room, text.len()).await?;
        Ok((text, room))
    }

    pub async fn digest(&self, upload: Upload) -> Result<Digest> {
        let (text, room) = self.decode(upload, self.limits.max_report_bytes()).await?;
        let digest = self
            .work(text.len(), move || digest_text(text, room))
            .await?;
        let found = digest.reading.crashes.len();
        if found > self.limits.max_crashes as usize {
            return Err(Error::invalid(format!(
                "The report holds {found} distinct crashes, and the limit is {} (PANICLE_MAX_CRASHES). Send it in parts.",
                self.limits.max_crashes
            )));
        }
        Ok(digest)
    }

    /// Does work on `bytes` of text without stalling other requests.
    pub async fn work<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if bytes <= SMALL_BYTES {
            return Ok(work());
        }
        let turn = if bytes > MEDIUM_BYTES {
            self.large_readers.clone().acquire_owned().await.ok()
        } else {
            None
        };
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        Ok(done.await?)
    }
}

fn digest_text(mut text: String, room: Room) -> Digest {
    let redactions = redact_in_place(&mut text);
    Digest {
        reading: read_redacted(&text),
        text,
        redactions,
        room,
    }
}

/// Reads a redacted text. Undoing its wrappers can join up a secret that was in pieces.
pub(super) fn read_redacted(text: &str) -> Reading {
    let mut reading = crate::formats::read(text);
    reading.crashes.iter_mut().for_each(redact_crash);
    for note in &mut reading.notes {
        redact_in_place(&mut note.text);
    }
    reading
}

fn redact_crash(crash: &mut Crash) {
    let messages = crash
        .message
        .iter_mut()
        .chain(crash.panics.iter_mut().map(|panic| &mut panic.message));
    let others = crash
        .goroutines
        .iter_mut()
        .flat_map(|bucket| bucket.frames.iter_mut().chain(&mut bucket.created_by));
    let frames = crash
        .frames
        .iter_mut()
        .chain(&mut crash.culprit)
        .chain(&mut crash.created_by);
    let files = frames
        .chain(&mut crash.other_access)
        .chain(others)
        .filter_map(|frame| frame.file.as_mut());
    for text in messages.chain(files) {
        redact_in_place(text);
    }
}

pub(super) fn redact_in_place(text: &mut String) -> Vec<Removal> {
    let redacted = redact(text);
    let removed = redacted.removed;
    if let Cow::Owned(changed) = redacted.text {
        *text = changed;
    }
    removed
}
