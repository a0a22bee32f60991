//! Walks a text: skips to the landmarks, and sends the lines around them through the layers.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::assemble::Assembler;
use super::line::{self, Found, Headline, HeadlineKind, Token};
use super::unwrap::{Line, Unwrapper};
use super::{Source, Trace};

/// Words of which every crash has at least one near its start.
const LANDMARKS: [&str; 16] = [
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
];
/// Lines that are read before a landmark, and after the last line of use.
const LOOK_BACK: usize = 40;
const LOOK_AHEAD: u32 = 60;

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
    assembler: Assembler,
    /// Lines read so far.
    number: u32,
    /// The last line that was not blank.
    last_filled: u32,
    /// Lines left to read before skipping to the next landmark.
    budget: u32,
}

impl Scanner {
    /// Reads whole lines, and hands over each trace that they complete.
    pub fn push(&mut self, mut text: &str, found: &mut dyn FnMut(Trace)) {
        while !text.is_empty() {
            if self.budget == 0 {
                text = self.skip_to_landmark(text);
            }
            let end = memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len());
            self.take(&text[..end]);
            text = text.get(end + 1..).unwrap_or("");
            if !self.assembler.traces.is_empty() {
                self.assembler.traces.drain(..).for_each(&mut *found);
            }
        }
    }

    pub fn finish(mut self, found: &mut dyn FnMut(Trace)) {
        self.assembler.finish();
        self.assembler.traces.into_iter().for_each(found);
    }

    fn skip_to_landmark<'a>(&mut self, text: &'a str) -> &'a str {
        // With no landmark left, the last lines are read for the sake of the next piece.
        let landmark = FINDER.find(text).map_or(text.len(), |found| found.start());
        let newlines = |end: usize| memchr::memrchr_iter(b'\n', &text.as_bytes()[..end]);
        let start = newlines(landmark)
            .nth(LOOK_BACK)
            .map_or(0, |newline| newline + 1);
        if start > 0 {
            self.assembler.finish();
            let skipped = memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count();
            self.number = self
                .number
                .saturating_add(u32::try_from(skipped).unwrap_or(u32::MAX));
            self.last_filled = self.number;
        }
        self.budget = LOOK_BACK as u32 + 4;
        &text[start..]
    }

    fn take(&mut self, text: &str) {
        self.number = self.number.saturating_add(1);
        let text = text.strip_suffix('\r').unwrap_or(text);
        // The brackets of indented JSON say as little as a blank line.
        if text
            .bytes()
            .all(|byte| matches!(byte, b' ' | b'\t' | b'{' | b'}' | b','))
        {
            self.budget = self.budget.saturating_sub(1);
            return self.assembler.blank();
        }
        let source = Source {
            gap: self.last_filled.saturating_add(1),
            first: self.number,
            last: self.number,
        };
        self.last_filled = self.number;
        if self.assembler.take_plain(text, source) {
            self.budget = LOOK_AHEAD;
            return;
        }
        let mut is_used = false;
        self.unwrapper.peel(
            Line {
                text,
                source,
                ..Line::default()
            },
            &mut |line| {
                is_used |= self.assembler.take(line, &token_of(line));
            },
        );
        self.budget = if is_used {
            LOOK_AHEAD
        } else {
            self.budget.saturating_sub(1)
        };
    }
}

fn token_of<'a>(line: &Line<'a>) -> Found<'a> {
    let found = line::read(line.text);
    let is_record = line.is_record || line.text.trim_start().starts_with("\"errorMessage\"");
    if !is_record
        || matches!(&found.token, Token::Headline(headline) if headline.kind != HeadlineKind::Mention)
    {
        return found;
    }
    // Whatever a record says, its error is the message of the stack that it holds.
    let token = match line::field_value(line.text) {
        Some(value) => Token::Headline(Headline {
            kind: HeadlineKind::Mention,
            value,
        }),
        None if matches!(found.token, Token::Headline(_)) => found.token,
        None => Token::Text,
    };
    Found {
        token,
        start: 0,
        end: line.text.len(),
    }
}
