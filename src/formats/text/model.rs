//! A crash as the text prints it, before anyone is blamed.

use crate::crash::{LineSpan, MessageParts, Panic, Signal};
use crate::go::Class;

/// One call. A part that the text lacks is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub repaired: bool,
    pub first_argument_zero: Option<bool>,
}

/// One goroutine's calls, innermost first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stack {
    pub state: String,
    pub calls: Vec<Call>,
    pub created_by: Option<Call>,
    pub cut: bool,
}

/// How sure it is that a trace is a crash of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Firm,
    /// A message in prose, or frames from the middle of a dump: most often a quotation.
    Quoted,
}

/// One printed crash.
#[derive(Debug, Clone, Default)]
pub struct Trace {
    pub class: Class,
    pub panics: Vec<Panic>,
    pub signal: Option<Signal>,
    pub parts: MessageParts,
    pub stack: Stack,
    pub other_access: Vec<Call>,
    /// The other goroutines, with how many share each stack, most common first.
    pub others: Vec<(u32, Stack)>,
    /// How many other goroutines there are, in `others` or not.
    pub other_count: u32,
    /// In a test timeout, the test that was still running.
    pub stuck_test: Option<Call>,
    /// The version in a plugin's banner or log prefix.
    pub plugin_version: Option<String>,
    pub lines: Lines,
    pub standing: Standing,
}

/// Where a logical line came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Source {
    /// The first of any blank lines just before it, which join it to what came earlier.
    pub gap: u32,
    pub first: u32,
    pub last: u32,
}

/// A set of lines of the text, as runs.
#[derive(Debug, Clone, Default)]
pub struct Lines(Vec<Source>);

impl Source {
    /// Both lines of a wrap. They are in the other order in a log that was turned over.
    pub fn joined(self, other: Self) -> Self {
        Self {
            gap: self.gap.min(other.gap),
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    /// Grows to hold `next`, if only blank lines lie between the two.
    fn reach(&mut self, next: Self) -> bool {
        let touches = self.first <= next.first && next.gap <= self.last.saturating_add(1);
        if touches {
            self.last = self.last.max(next.last);
        }
        touches
    }
}

impl Lines {
    pub fn add(&mut self, source: Source) {
        if !self.0.last_mut().is_some_and(|run| run.reach(source)) {
            self.0.push(source);
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn first(&self) -> u32 {
        self.0.iter().map(|run| run.first).min().unwrap_or(0)
    }

    pub fn into_spans(mut self) -> Vec<LineSpan> {
        self.0.sort_by_key(|run| run.first);
        self.0.dedup_by(|next, run| run.reach(*next));
        self.0
            .iter()
            .map(|run| LineSpan {
                first: run.first,
                last: run.last,
            })
            .collect()
    }
}

/// Whether a frame is the runtime starting a panic. Whatever lies above it ran afterwards.
pub fn starts_panic(function: Option<&str>, file: Option<&str>) -> bool {
    let is_in_runtime = file.is_some_and(|file| {
        file.ends_with("runtime/panic.go") || file.ends_with("runtime/panic.c")
    });
    let Some(function) = function else {
        return is_in_runtime;
    };
    // gin and Lambda leave the package out; gccgo writes the runtime in C.
    let qualified = ["runtime.", "runtime_", "__go_"]
        .iter()
        .find_map(|package| function.strip_prefix(package));
    let name = qualified.unwrap_or(function);
    matches!(
        name,
        "panic" | "gopanic" | "sigpanic" | "panicmem" | "panicmemAddr"
    ) || (qualified.is_some() || is_in_runtime)
        && (name.starts_with("goPanic")
            || name.starts_with("panic") && !name.starts_with("panicCheck"))
}

/// `str::find` for words that are seldom there: `contains` needs no set-up, and `find` does.
pub fn seek(text: &str, words: &str) -> Option<usize> {
    if text.contains(words) {
        text.find(words)
    } else {
        None
    }
}

/// At most `limit` bytes of a text, ending on a whole character.
pub fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// The entries of an embedded list: its lines without comments and blanks.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}
