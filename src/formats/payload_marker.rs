//! The lines that divide a stored text into its files, and say what could not be read:
//!
//! ```text
//! ==> file: logs/app.log <==
//! ==> skipped: core: ELF data (application/x-executable) <==
//! ==> cut off: logs/app.log.1.gz <==
//! ```
//!
//! They are part of stored reports, so their spelling never changes.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use strum::IntoEnumIterator;

const START: &str = "==> ";
pub const END: &str = " <==";
/// A longer line is no marker. Names are cut to fit.
const LONGEST_LINE: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub enum MarkerKind {
    /// The lines up to the next marker are this file's.
    File,
    Skipped,
    /// The end of this file or archive is missing.
    CutOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marker<'text> {
    pub kind: MarkerKind,
    /// A file's name. For one that was skipped, the reason follows.
    pub text: &'text str,
}

impl MarkerKind {
    fn start(self) -> &'static str {
        match self {
            Self::File => "==> file: ",
            Self::Skipped => "==> skipped: ",
            Self::CutOff => "==> cut off: ",
        }
    }
}

impl<'text> Marker<'text> {
    /// The two parts of a skipped file's text.
    pub fn name_and_reason(self) -> (&'text str, &'text str) {
        self.text.rsplit_once(": ").unwrap_or((self.text, ""))
    }

    fn parse(line: &'text str) -> Option<Self> {
        let line = line
            .strip_suffix(END)
            .filter(|it| it.len() <= LONGEST_LINE)?;
        MarkerKind::iter().find_map(|kind| {
            let text = line.strip_prefix(kind.start())?;
            text.chars()
                .all(is_printable)
                .then_some(Self { kind, text })
        })
    }
}

impl fmt::Display for Marker<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}{}{END}", self.kind.start(), self.text)
    }
}

/// Whether a character may be in a marker: it controls neither a terminal nor the text's direction.
pub fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Divides whole lines at their markers. Gives each run of other lines, which may be empty, with
/// the marker that ends it.
pub fn split(lines: &str) -> impl Iterator<Item = (&str, Option<Marker<'_>>)> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(START));
    let mut remaining = Some(lines);
    std::iter::from_fn(move || {
        let text = remaining.take()?;
        let from = first_chance(text.as_bytes());
        let found = (FINDER.find_iter(&text.as_bytes()[from..]))
            .map(|at| from + at)
            .filter(|&at| at == 0 || text.as_bytes()[at - 1] == b'\n')
            .find_map(|at| {
                let (line, rest) = text[at..].split_once('\n').unwrap_or((&text[at..], ""));
                Some((at, Marker::parse(line.trim_end_matches('\r'))?, rest))
            });
        let Some((at, marker, rest)) = found else {
            return Some((text, None));
        };
        remaining = Some(rest);
        Some((&text[..at], Some(marker)))
    })
}

/// No marker starts before this. A search for one byte is several times as fast as one for a word.
fn first_chance(text: &[u8]) -> usize {
    memchr::memchr(b'>', text).map_or(text.len(), |at| at.saturating_sub("==".len()))
}

/// The part of a line that may be edited: all of it, or a marker's text.
pub fn free_text(line: &[u8]) -> Range<usize> {
    let marker = Some(line)
        .filter(|line| line.starts_with(START.as_bytes()))
        .and_then(|line| Marker::parse(str::from_utf8(line).ok()?));
    marker.map_or(0..line.len(), |marker| {
        marker.kind.start().len()..line.len() - END.len()
    })
}
