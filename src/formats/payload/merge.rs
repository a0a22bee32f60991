//! Joins the readings of a payload's files into one.

use crate::crash::trace::Certainty;
use crate::crash::{Crash, DistinctCrashes, Note, Reading, fingerprint_with_message};
use crate::formats::redact::redact;

/// Distinct crashes that all the files together may list, and their frames.
const MOST_CRASHES: usize = 10_000;
const MOST_FRAMES: usize = 250_000;
/// Notes of each sort that a reading lists.
pub const MOST_NOTES: usize = 20;

#[derive(Default)]
pub struct Merger {
    /// The crashes of the first file that has any. Most payloads have no second.
    first: Vec<Crash>,
    is_folding: bool,
    with_stack: DistinctCrashes,
    /// Kept apart, so that a lone message is never taken for that of another file's stack.
    without_stack: DistinctCrashes,
    unlisted: u64,
    /// What the files with crashes leave out.
    notes: Vec<Note>,
    /// What the files with no crash are instead.
    explanations: Vec<Note>,
}

impl Merger {
    /// Adds the reading of a file whose first line follows `lines_before` others.
    pub fn add(&mut self, mut reading: Reading, file: Option<&str>, lines_before: u32) {
        for line in reading
            .notes
            .iter_mut()
            .filter_map(|note| note.line.as_mut())
        {
            *line = line.saturating_add(lines_before);
        }
        let notes = match reading.crashes.is_empty() {
            true => &mut self.explanations,
            false => &mut self.notes,
        };
        notes.append(&mut reading.notes);
        notes.truncate(MOST_NOTES);

        for crash in &mut reading.crashes {
            crash.file = file.map(str::to_owned);
            let printed = crash.printings.iter_mut().map(|it| &mut it.lines);
            for span in crash.source_lines.iter_mut().chain(printed) {
                span.first = span.first.saturating_add(lines_before);
                span.last = span.last.saturating_add(lines_before);
            }
        }
        if !self.is_folding && self.first.is_empty() {
            self.first = reading.crashes;
        } else if !reading.crashes.is_empty() {
            self.is_folding = true;
            for crash in std::mem::take(&mut self.first)
                .into_iter()
                .chain(reading.crashes)
            {
                self.fold(crash);
            }
        }
    }

    fn fold(&mut self, crash: Crash) {
        let has_room = self.with_stack.len() + self.without_stack.len() < MOST_CRASHES
            && self.with_stack.frames < MOST_FRAMES;
        let distinct = match crash.frames.is_empty() {
            true => &mut self.without_stack,
            false => &mut self.with_stack,
        };
        self.unlisted += u64::from(!distinct.add(crash, Certainty::Firm, String::new(), has_room));
    }

    pub fn finish(mut self) -> Reading {
        let mut crashes = self.first;
        if self.is_folding {
            crashes = self.with_stack.finish();
            let mut bare = self.without_stack.finish();
            if crashes.iter().any(|crash| crash.message.is_some()) {
                // A lone message that repeats a crash's is a copy of it.
                let mut distinct = DistinctCrashes::default();
                for crash in crashes.drain(..).chain(bare.drain(..)) {
                    distinct.add(crash, Certainty::Firm, String::new(), true);
                }
                crashes = distinct.finish();
            }
            crashes.append(&mut bare);
            crashes.sort_by_key(|crash| crash.source_lines.first().map(|span| span.first));
            for crash in &mut crashes {
                // The fullest copy can have taken its message from another.
                let message = crash.message.as_deref().map(|message| redact(message).text);
                crash.fingerprint = fingerprint_with_message(crash, message.as_deref());
            }
        }
        if self.unlisted > 0 {
            self.notes.push(Note {
                kind: "too_many_crashes".to_owned(),
                text: format!(
                    "The files hold more crashes than can be listed; {} are left out.",
                    self.unlisted
                ),
                line: None,
            });
        }
        let notes = if crashes.is_empty() {
            self.explanations
        } else {
            self.notes
        };
        Reading { crashes, notes }
    }
}
