//! Sorts the records of one batch into streams.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;

use super::lines::Lines;
use super::origin::Origin;

const MOST_LINES: usize = 1_000_000;
const MOST_STREAMS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    #[error("The batch cannot be read: {0}.")]
    Malformed(String),
    #[error(
        "A batch has at most {MOST_LINES} lines from {MOST_STREAMS} streams. Send smaller batches."
    )]
    TooLarge,
}

impl From<serde_json::Error> for BatchError {
    fn from(error: serde_json::Error) -> Self {
        // The error's own text could quote a record.
        let what = if error.is_data() {
            "has an unexpected value"
        } else {
            "breaks off or is invalid"
        };
        Self::Malformed(format!(
            "its JSON {what} at line {}, column {}",
            error.line(),
            error.column()
        ))
    }
}

/// One stream's part of a batch.
#[derive(Debug, Default)]
pub struct Stream {
    pub origin: Origin,
    pub lines: Lines,
    pub record_count: u64,
    /// The time that its last record gave.
    last_time: i64,
}

#[derive(Default)]
pub(super) struct Batch {
    pub streams: Vec<Stream>,
    by_origin: HashMap<Origin, usize>,
    /// By a hash of the fields as they were sent, which spares most records the reading of those.
    by_fields: HashMap<u64, usize>,
    line_count: usize,
}

impl Batch {
    /// The place in `streams` of the stream whose records have these fields.
    pub fn stream(
        &mut self,
        fields: impl Hash,
        origin: impl FnOnce() -> Origin,
    ) -> Result<usize, BatchError> {
        let hash = self.by_fields.hasher().hash_one(fields);
        if let Some(&place) = self.by_fields.get(&hash) {
            return Ok(place);
        }
        let place = *self.by_origin.entry(origin()).or_insert_with_key(|origin| {
            self.streams.push(Stream {
                origin: origin.clone(),
                ..Stream::default()
            });
            self.streams.len() - 1
        });
        self.by_fields.insert(hash, place);
        (place < MOST_STREAMS)
            .then_some(place)
            .ok_or(BatchError::TooLarge)
    }

    /// Adds a record's text, of one line or several. `time` is as in [`Lines`].
    pub fn push(
        &mut self,
        stream: usize,
        text: &str,
        time: i64,
        is_partial: bool,
    ) -> Result<(), BatchError> {
        let stream = &mut self.streams[stream];
        stream.record_count += 1;
        let mut lines = text
            .strip_suffix('\n')
            .unwrap_or(text)
            .split('\n')
            .peekable();
        while let Some(line) = lines.next() {
            self.line_count += 1;
            if self.line_count > MOST_LINES {
                return Err(BatchError::TooLarge);
            }
            // Lines with one time get a nanosecond each, so that equal traces among them differ.
            let is_repeated = time != 0 && std::mem::replace(&mut stream.last_time, time) == time;
            let earlier = stream.lines.times.last().filter(|_| is_repeated);
            let own = earlier.map_or(time, |earlier| time.max(earlier.saturating_add(1)));
            stream
                .lines
                .push(line, own, is_partial && lines.peek().is_none());
        }
        Ok(())
    }
}
