//! Walks a text: skips to the landmarks, and sends the lines around them through the layers.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match, MatchKind};

use super::line_history::LineHistory;
use super::logical_line::Line;
use super::order::Reorderer;
use super::powershell;
use super::source_lines::SourceRange;
use super::stamp;
use super::unwrap::{self, Unwrapper};
use crate::crash::trace::Trace;

/// Words of which every crash has at least one near its start. Their order decides which of them
/// share a bucket of the vector search, and so its speed: measure after a change.
const LANDMARKS: [&str; 17] = [
    "panic",
    "Panic",
    "PANIC",
    "fatal error",
    "goroutine",
    "+0x",
    "DATA RACE",
    "SIGSEGV",
    "SIGABRT",
    "SIGQUIT",
    "SIGBUS",
    "SIGILL",
    "Exception 0x",
    "runtime error",
    "crashed with",
    "stackTrace",
    "crash/crash",
];
/// Lines that are read before a landmark, and after the last line of use.
const LOOK_BACK: usize = 40;
const LOOK_AHEAD: u32 = 60;
const MOST_UNREAD: usize = 1024 * 1024;

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::ContiguousNFA));
    builder.build(LANDMARKS).expect("a small set of words")
});

/// Finds the traces in a text that arrives in pieces.
#[derive(Debug, Default)]
pub struct Scanner {
    unwrapper: Unwrapper,
    reorderer: Reorderer,
    history: LineHistory,
    /// Lines read so far.
    number: u32,
    /// The last line that was not blank.
    last_filled: u32,
    /// Lines left to read before skipping to the next landmark.
    budget: u32,
    /// The last lines of the last piece, in case the next has a landmark near its start.
    unread: String,
    /// The width at which PowerShell wrapped the lines at hand.
    console_width: Option<usize>,
}

impl Scanner {
    /// Reads whole lines, and hands over each trace that they complete.
    pub fn push(&mut self, mut text: &str, found: &mut dyn FnMut(Trace)) {
        while !text.is_empty() {
            if self.budget == 0 {
                text = self.skip_to_landmark(text, found);
            } else {
                text = self.take_first_line(text, found);
            }
        }
    }

    /// How many lines have been pushed.
    pub fn line_count(&self) -> u32 {
        self.number.saturating_add(count_lines(&self.unread))
    }

    pub fn finish(mut self, found: &mut dyn FnMut(Trace)) {
        self.reorderer.finish();
        self.hand_over(found);
    }

    fn hand_over(&mut self, found: &mut dyn FnMut(Trace)) {
        self.reorderer
            .hand_over(&mut |it| found(self.history.describe(it)));
    }

    /// Gives the text from a few lines before its first landmark.
    fn skip_to_landmark<'a>(&mut self, text: &'a str, found: &mut dyn FnMut(Trace)) -> &'a str {
        let landmark = landmarks(text.as_bytes()).next();
        let end = landmark.unwrap_or(text.len());
        let start = memchr::memrchr_iter(b'\n', &text.as_bytes()[..end])
            .nth(LOOK_BACK)
            .map_or(0, |newline| newline + 1);
        let mut unread = std::mem::take(&mut self.unread);
        if start > 0 || landmark.is_none() && unread.len() > MOST_UNREAD {
            self.reorderer.finish();
            self.hand_over(found);
            let skipped = count_lines(&unread).saturating_add(count_lines(&text[..start]));
            self.number = self.number.saturating_add(skipped);
            self.last_filled = self.number;
            unread.clear();
            self.console_width = None;
        }
        if landmark.is_none() {
            // A huge line with no landmark is no part of a trace, but it must still be counted.
            let rest = &text[start..];
            match rest.len() > MOST_UNREAD {
                true => unread.extend(rest.matches('\n')),
                false => unread.push_str(rest),
            }
            self.unread = unread;
            return "";
        }
        let mut earlier = unread.as_str();
        while !earlier.is_empty() {
            earlier = self.take_first_line(earlier, found);
        }
        self.budget = LOOK_BACK as u32 + 4;
        &text[start..]
    }

    /// Reads one line, or the several that a wrap made of one, and gives the rest.
    fn take_first_line<'a>(&mut self, text: &'a str, found: &mut dyn FnMut(Trace)) -> &'a str {
        let end = memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len());
        let (line, mut rest) = (&text[..end], text.get(end + 1..).unwrap_or(""));
        let line = line.strip_suffix('\r').unwrap_or(line);
        self.number = self.number.saturating_add(1);
        self.budget = self.budget.saturating_sub(1);
        if says_nothing(line) {
            if let Some(stamp) = stamp::of_line(line) {
                self.history.note(self.number, line, Some(stamp));
            }
            self.reorderer.blank();
            return rest;
        }
        let mut source = SourceRange {
            gap: self.last_filled.saturating_add(1),
            first: self.number,
            last: self.number,
        };
        let mut is_used = self.console_width.is_none() && self.reorderer.take_plain(line, source);
        // A line of a clean dump has no prefix.
        let stamp = if is_used { None } else { stamp::of_line(line) };
        self.history.note(self.number, line, stamp);
        if !is_used {
            self.console_width = powershell::console_width(text).or(self.console_width);
            let rejoined = match self.console_width {
                Some(width) => unwrap::join_lines(text, powershell::wrapped_lines(text, width)),
                None => unwrap::rejoin(text),
            };
            if let Some(rejoined) = &rejoined {
                self.number = self.number.saturating_add(rejoined.lines - 1);
                (source.last, rest) = (self.number, &text[rejoined.length..]);
            }
            let text = rejoined.as_ref().map_or(line, |rejoined| &rejoined.text);
            let line = Line {
                text,
                source,
                repaired: rejoined.is_some(),
                ..Line::default()
            };
            self.unwrapper.peel(line, &mut |line| {
                is_used |= self.reorderer.take(line);
                self.reorderer
                    .hand_over(&mut |it| found(self.history.describe(it)));
            });
        }
        self.hand_over(found);
        self.last_filled = self.number;
        if is_used {
            self.budget = LOOK_AHEAD;
        }
        rest
    }
}

fn count_lines(text: &str) -> u32 {
    let count = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// Whether a line is blank, a bracket of indented JSON, or the time that a log viewer puts
/// above each line.
fn says_nothing(line: &str) -> bool {
    let is_in_time = |byte: u8| byte.is_ascii_digit() || b":-/.+TZ \t".contains(&byte);
    line.bytes()
        .all(|byte| matches!(byte, b' ' | b'\t' | b'{' | b'}' | b','))
        || line.bytes().all(is_in_time) && line.matches(':').count() >= 2
}

/// Where the landmarks start. A log's own `goroutines=12` is none.
pub fn landmarks(text: &[u8]) -> impl Iterator<Item = usize> {
    let is_real = |hit: &Match| match text.get(hit.end()) {
        Some(next) if &text[hit.range()] == b"goroutine" => {
            !next.is_ascii_alphabetic() && !b"=_\":".contains(next)
        }
        _ => true,
    };
    FINDER
        .find_iter(text)
        .filter(is_real)
        .map(|hit| hit.start())
}
