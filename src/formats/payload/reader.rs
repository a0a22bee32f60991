//! A payload's text to its crashes, each file read by itself, with notes on what could not be read.

use std::io::Read;

use memchr::memmem;

use super::merge::{MOST_NOTES, Merger};
use super::upload::decode_stream;
use crate::crash::{Crash, Note, Reading};
use crate::formats::decode::DecodeError;
use crate::formats::payload_marker::{self, Marker, MarkerKind};
use crate::formats::reader::Reader;
use crate::formats::redact::{Patterns, redact_in_place_with};
use crate::formats::sentry;
use crate::formats::stated::{PROSE_BYTES, Program, add_stated_releases};
use crate::formats::text::clip;

/// Reads a text that is redacted already. Undoing its wrappers can join up a secret that was in
/// pieces, so what is found is redacted again.
pub fn read_redacted(text: &str) -> Reading {
    read_redacted_with(text, &Patterns::default())
}

/// As [`read_redacted`], with a project's own patterns besides the built-in rules.
pub fn read_redacted_with(text: &str, patterns: &Patterns) -> Reading {
    let mut reading = sentry::read_stored(text).unwrap_or_else(|| {
        let mut reader = PayloadReader::default();
        reader.push(text);
        reader.finish()
    });
    for crash in &mut reading.crashes {
        redact_crash(crash, patterns);
    }
    for note in &mut reading.notes {
        redact_in_place_with(&mut note.text, patterns);
    }
    reading
}

pub fn redact_crash(crash: &mut Crash, patterns: &Patterns) {
    for text in free_texts(crash) {
        redact_in_place_with(text, patterns);
    }
}

/// Reads a payload of any size in little memory. Only the names of files are redacted.
pub fn read_stream(input: impl Read, program: Program<'_>) -> Result<Reading, DecodeError> {
    let (mut reader, mut head) = (PayloadReader::default(), String::new());
    decode_stream(input, |lines| {
        head.push_str(clip(lines, PROSE_BYTES.saturating_sub(head.len())));
        reader.push(lines);
    })?;
    let mut reading = reader.finish();
    add_stated_releases(&mut reading.crashes, &head, program);
    Ok(reading)
}

/// The fields of a crash that can hold a secret.
fn free_texts(crash: &mut Crash) -> impl Iterator<Item = &mut String> {
    let panics = crash.panics.iter_mut().map(|panic| &mut panic.message);
    let others = crash
        .goroutines
        .iter_mut()
        .flat_map(|bucket| bucket.frames.iter_mut().chain(&mut bucket.created_by));
    let files = (crash.frames.iter_mut())
        .chain(&mut crash.culprit)
        .chain(&mut crash.created_by)
        .chain(&mut crash.other_access)
        .chain(others)
        .filter_map(|frame| frame.file.as_mut());
    crash
        .message
        .iter_mut()
        .chain(panics)
        .chain(files)
        .chain(&mut crash.file)
}

/// Where the first U+FFFD is. Most logs lack its first byte, and a search for that alone is faster.
fn first_undecoded(text: &[u8]) -> Option<usize> {
    let sign = "\u{fffd}".as_bytes();
    let from = memchr::memchr(sign[0], text)?;
    Some(from + memmem::find(&text[from..], sign)?)
}

#[derive(Default)]
struct PayloadReader {
    /// The reader of the current file, once that has lines.
    reader: Option<Reader>,
    file: Option<String>,
    lines_before_file: u32,
    merger: Merger,
    notes: Vec<Note>,
    unlisted_notes: usize,
    first_undecoded_line: Option<u32>,
}

impl PayloadReader {
    fn push(&mut self, lines: &str) {
        for (lines, marker) in payload_marker::split(lines) {
            if !lines.is_empty() {
                self.push_to_file(lines);
            }
            if let Some(marker) = marker {
                self.end_file();
                self.lines_before_file = self.lines_before_file.saturating_add(1);
                self.follow(marker);
            }
        }
    }

    fn push_to_file(&mut self, lines: &str) {
        let reader = self.reader.get_or_insert_default();
        if self.first_undecoded_line.is_none()
            && let Some(at) = first_undecoded(lines.as_bytes())
        {
            let earlier = u32::try_from(lines[..at].matches('\n').count()).unwrap_or(u32::MAX);
            let in_file = reader
                .line_count()
                .saturating_add(earlier)
                .saturating_add(1);
            self.first_undecoded_line = Some(self.lines_before_file.saturating_add(in_file));
        }
        reader.push(lines);
    }

    fn follow(&mut self, Marker { kind, text }: Marker) {
        let (kind, text) = match kind {
            MarkerKind::File => {
                self.file = Some(text.to_owned());
                return;
            }
            _ if self.notes.len() == MOST_NOTES => {
                self.unlisted_notes += 1;
                return;
            }
            MarkerKind::Skipped => ("file_skipped", format!("Skipped {text}.")),
            MarkerKind::CutOff => (
                "file_cut_off",
                format!("The end of {text} is missing. What comes before the cut was read."),
            ),
        };
        self.note(kind, text, Some(self.lines_before_file));
    }

    fn note(&mut self, kind: &str, text: String, line: Option<u32>) {
        let kind = kind.to_owned();
        self.notes.push(Note { kind, text, line });
    }

    fn end_file(&mut self) {
        let file = self.file.take();
        if let Some(reader) = self.reader.take() {
            let lines = reader.line_count();
            self.merger
                .add(reader.finish(), file.as_deref(), self.lines_before_file);
            self.lines_before_file = self.lines_before_file.saturating_add(lines);
        }
    }

    fn finish(mut self) -> Reading {
        self.end_file();
        if self.unlisted_notes > 0 {
            let text = format!(
                "Other files that were skipped or cut off: {}.",
                self.unlisted_notes
            );
            self.note("file_skipped", text, None);
        }
        if self.first_undecoded_line.is_some() {
            let text = "Some bytes are not UTF-8, and are shown as \u{fffd}. If they are part of a \
                crash, save the file as UTF-8 and send it again.";
            self.note("not_utf8", text.to_owned(), self.first_undecoded_line);
        }
        let mut reading = self.merger.finish();
        reading.notes.append(&mut self.notes);
        reading
    }
}
