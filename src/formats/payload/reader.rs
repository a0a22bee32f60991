//! A payload's text to its crashes, with notes on what could not be read.

use std::io::Read;

use memchr::memmem;

use super::unpack::decode_stream;
use crate::crash::{Crash, Note, Reading};
use crate::formats::decode::DecodeError;
use crate::formats::reader::Reader;
use crate::formats::redact::redact_in_place;

/// Reads a text that is redacted already. Undoing its wrappers can join up a secret that was in
/// pieces, so what is found is redacted again.
pub fn read_redacted(text: &str) -> Reading {
    let mut reader = PayloadReader::default();
    reader.push(text);
    let mut reading = reader.finish();
    let notes = reading.notes.iter_mut().map(|note| &mut note.text);
    for text in reading.crashes.iter_mut().flat_map(free_texts).chain(notes) {
        redact_in_place(text);
    }
    reading
}

/// Reads a payload of any size in little memory. Nothing is redacted.
pub fn read_stream(input: impl Read) -> Result<Reading, DecodeError> {
    let mut reader = PayloadReader::default();
    decode_stream(input, |lines| reader.push(lines))?;
    Ok(reader.finish())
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
    crash.message.iter_mut().chain(panics).chain(files)
}

#[derive(Default)]
struct PayloadReader {
    reader: Reader,
    /// Whole lines read so far.
    lines: u32,
    first_undecoded_line: Option<u32>,
}

impl PayloadReader {
    fn push(&mut self, lines: &str) {
        if self.first_undecoded_line.is_none() {
            let found = memmem::find(lines.as_bytes(), "\u{fffd}".as_bytes());
            self.first_undecoded_line =
                found.map(|at| self.lines_after(&lines[..at]).saturating_add(1));
        }
        self.lines = self.lines_after(lines);
        self.reader.push(lines);
    }

    fn lines_after(&self, text: &str) -> u32 {
        let count = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        self.lines
            .saturating_add(u32::try_from(count).unwrap_or(u32::MAX))
    }

    fn finish(self) -> Reading {
        let mut reading = self.reader.finish();
        reading.notes.extend(self.first_undecoded_line.map(|line| Note {
            kind: "not_utf8".to_owned(),
            text: "Some bytes are not UTF-8, and are shown as \u{fffd}. If they are part of a crash, save the file as UTF-8 and send it again.".to_owned(),
            line: Some(line),
        }));
        reading
    }
}
