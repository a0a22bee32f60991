//! From submitted bytes to redacted text and crashes, within the limits on memory and CPU.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::memory::{MEDIUM_BYTES, MemoryBudget, Reservation};
use super::patterns::PatternCache;
use crate::app::{Error, Limits, Result};
use crate::crash::Reading;
use crate::formats::redact::{Patterns, Removal, redact_in_place_with};
use crate::formats::stated::{Program, add_stated_releases};
use crate::formats::{self, DecodeError, read_redacted_with};
use crate::model::Project;

/// Up to this size, reading is quicker than handing it to another thread.
pub const SMALL_BYTES: usize = 16 * 1024;

/// A submitted text and its share of memory.
#[derive(Default)]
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
    pub patterns: PatternCache,
    /// The largest texts take turns, so that they leave cores for the rest.
    large_readers: Arc<Semaphore>,
}

impl Intake {
    pub fn new(limits: &Limits) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            memory: MemoryBudget::new(limits),
            patterns: PatternCache::default(),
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

    /// Unpacks and decodes into at most `limit` bytes of text.
    pub async fn decode(&self, upload: Upload, limit: usize) -> Result<(String, Reservation)> {
        let Upload { bytes, reservation } = upload;
        let greatest_size = formats::greatest_size(&bytes, limit);
        self.unpack(reservation, greatest_size, move || {
            formats::decode(bytes, limit)
        })
        .await
    }

    /// Makes one upload of several named files, as if they were an archive's.
    pub async fn join(&self, files: Vec<(String, Upload)>) -> Result<Upload> {
        let limit = self.limits.max_report_bytes();
        let sizes = files
            .iter()
            .map(|(_, upload)| formats::greatest_size(&upload.bytes, limit));
        let greatest_size = sizes.sum::<usize>().min(limit);
        // The files' own reservations end here, so that the joined text does not wait for them.
        let files = files
            .into_iter()
            .map(|(name, upload)| (name, upload.bytes))
            .collect();
        let decode = move || formats::decode_files(files, limit);
        let (text, reservation) = self
            .unpack(Reservation::default(), greatest_size, decode)
            .await?;
        Ok(Upload {
            bytes: text.into_bytes(),
            reservation,
        })
    }

    async fn unpack(
        &self,
        mut reservation: Reservation,
        greatest_size: usize,
        decode: impl FnOnce() -> Result<String, DecodeError> + Send + 'static,
    ) -> Result<(String, Reservation)> {
        self.memory.reserve(&mut reservation, greatest_size).await?;
        let text = self
            .work(greatest_size, decode)
            .await?
            .map_err(|error| match error {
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

    /// Redacts by the built-in rules and by the patterns of `project`.
    pub async fn read(&self, upload: Upload, project: &Project) -> Result<ReadText> {
        let patterns = self.patterns.of(project)?;
        let (text, reservation) = self.decode(upload, self.limits.max_report_bytes()).await?;
        let (name, rules) = (project.name.clone(), project.rules.release_patterns.clone());
        let read = self
            .work(text.len(), move || {
                let mut read = redact_and_read(text, &patterns, reservation);
                add_stated_releases(
                    &mut read.reading.crashes,
                    &read.text,
                    Program::new(&name, &rules),
                );
                read
            })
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

fn redact_and_read(mut text: String, patterns: &Patterns, reservation: Reservation) -> ReadText {
    let redactions = redact_in_place_with(&mut text, patterns);
    ReadText {
        reading: read_redacted_with(&text, patterns),
        text,
        redactions,
        reservation,
    }
}
