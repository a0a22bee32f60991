//! From submitted bytes to redacted text and crashes, within the limits on memory and CPU.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::memory::{MEDIUM_BYTES, MemoryBudget, Reservation};
use crate::app::{Error, Limits, Result};
use crate::crash::Reading;
use crate::formats::redact::{Removal, redact_in_place};
use crate::formats::{DecodeError, read_redacted};

/// Up to this size, reading is quicker than handing it to another thread.
pub const SMALL_BYTES: usize = 16 * 1024;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const GZIP_GREATEST_RATIO: usize = 1032;

/// A submitted text and its share of memory.
pub struct Upload {
    pub bytes: Vec<u8>,
    pub reservation: Reservation,
}

/// A text, redacted, and the crashes in it.
pub struct ReadText {
    pub text: String,
    pub redactions: Vec<Removal>,
    pub reading: Reading,
    pub reservation: Reservation,
}

pub struct Intake {
    limits: Limits,
    pub memory: MemoryBudget,
    /// The largest texts take turns, so that they leave cores for the rest.
    large_readers: Arc<Semaphore>,
}

impl Intake {
    pub fn new(limits: &Limits) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            memory: MemoryBudget::new(limits),
            large_readers: Arc::new(Semaphore::new((cores / 2).max(1))),
            limits: limits.clone(),
        }
    }

    pub fn too_large(&self) -> Error {
        Error::TooLarge(format!(
            "The report is larger than the limit of {} MiB (PANICLE_MAX_REPORT_MIB). Send the part around the crash.",
            self.limits.max_report_mib
        ))
    }

    /// Decompresses and decodes into at most `limit` bytes of text.
    pub async fn decode(&self, upload: Upload, limit: usize) -> Result<(String, Reservation)> {
        let Upload {
            bytes,
            mut reservation,
        } = upload;
        let is_gzip = bytes.starts_with(&GZIP_MAGIC);
        let greatest_size =
            limit.min(
                bytes
                    .len()
                    .saturating_mul(if is_gzip { GZIP_GREATEST_RATIO } else { 1 }),
            );
        self.memory.reserve(&mut reservation, greatest_size).await?;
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
        reservation.shrink_to(text.len());
        self.memory.reserve(&mut reservation, text.len()).await?;
        Ok((text, reservation))
    }

    pub async fn read(&self, upload: Upload) -> Result<ReadText> {
        let (text, reservation) = self.decode(upload, self.limits.max_report_bytes()).await?;
        let read = self
            .work(text.len(), move || redact_and_read(text, reservation))
            .await?;
        let found = read.reading.crashes.len();
        if found > self.limits.max_crashes as usize {
            return Err(Error::invalid(format!(
                "The report holds {found} distinct crashes, and the limit is {} (PANICLE_MAX_CRASHES). Send it in parts.",
                self.limits.max_crashes
            )));
        }
        Ok(read)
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

fn redact_and_read(mut text: String, reservation: Reservation) -> ReadText {
    let redactions = redact_in_place(&mut text);
    ReadText {
        reading: read_redacted(&text),
        text,
        redactions,
        reservation,
    }
}
