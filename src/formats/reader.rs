//! A text, whole or in pieces, to its distinct crashes.

use super::redact::redact;
use super::text::{self, Scanner};
use crate::crash::{Crash, CrashCollector, Note, Reading, fingerprint_with_message};
use crate::go::Class;

/// Bytes at the start of a text that are searched for signs of what else it is.
const SAMPLE: usize = 1024 * 1024;

/// Finds every distinct crash in a decoded text.
#[cfg(test)]
pub fn read(text: &str) -> Reading {
    let mut reader = Reader::default();
    reader.scan(text);
    reader.conclude(text::clip(text, SAMPLE))
}

/// Reads a text that is too big to hold.
#[derive(Default)]
pub struct Reader {
    scanner: Scanner,
    found: CrashCollector,
    sample: String,
}

impl Reader {
    /// Reads the next whole lines.
    pub fn push(&mut self, lines: &str) {
        self.scan(lines);
        if !self.found.has_stack() {
            self.sample
                .push_str(text::clip(lines, SAMPLE.saturating_sub(self.sample.len())));
        }
    }

    pub fn line_count(&self) -> u32 {
        self.scanner.line_count()
    }

    pub fn finish(mut self) -> Reading {
        let sample = std::mem::take(&mut self.sample);
        self.conclude(&sample)
    }

    fn scan(&mut self, lines: &str) {
        self.scanner.push(lines, &mut |trace| self.found.add(trace));
    }

    fn conclude(self, sample: &str) -> Reading {
        let Self {
            scanner, mut found, ..
        } = self;
        scanner.finish(&mut |trace| found.add(trace));
        let has_stack = found.has_stack();
        let left_out = found.left_out();
        let mut crashes = found.finish();
        let is_doubtful = |crash: &Crash| {
            matches!(
                crash.class,
                Class::Custom | Class::OutOfMemory | Class::StackOverflow
            )
        };
        if !has_stack && crashes.iter().any(is_doubtful) && text::speaks_of_other_runtime(sample) {
            crashes.retain(|crash| !is_doubtful(crash));
        }
        for crash in &mut crashes {
            // So that a text gets one fingerprint whether or not it was redacted first.
            let message = crash.message.as_deref().map(|message| redact(message).text);
            crash.fingerprint = fingerprint_with_message(crash, message.as_deref());
        }
        let mut notes = if crashes.is_empty() {
            text::notes(sample)
        } else {
            Vec::new()
        };
        if left_out > 0 {
            let text =
                format!("The text holds more crashes than can be listed; {left_out} are left out.");
            notes.push(Note {
                kind: "too_many_crashes".to_owned(),
                text,
                line: None,
            });
        }
        Reading { crashes, notes }
    }
}
