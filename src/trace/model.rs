//! A crash as the text prints it, before anyone is blamed.

use super::{Class, LineSpan, MessageParts, Panic, Signal};

/// One call. A part that the text lacks is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub repaired: bool,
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

/// A set of lines of the text, as ordered runs.
#[derive(Debug, Clone, Default)]
pub struct Lines(Vec<LineSpan>);

impl Lines {
    pub fn add(&mut self, source: Source) {
        match self.0.last_mut() {
            Some(run) if run.first <= source.first && source.gap <= run.last.saturating_add(1) => {
                run.last = run.last.max(source.last);
            }
            Some(_) => self.0.push(LineSpan {
                first: source.first,
                last: source.last,
            }),
            None => self.0.push(LineSpan {
                first: source.gap,
                last: source.last,
            }),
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

    pub fn keep_first_line(&mut self) {
        self.0.truncate(1);
        for run in &mut self.0 {
            run.last = run.first;
        }
    }

    pub fn into_spans(mut self) -> Vec<LineSpan> {
        self.0.sort_by_key(|run| run.first);
        self.0.dedup_by(|next, run| {
            let touches = next.first <= run.last.saturating_add(1);
            if touches {
                run.last = run.last.max(next.last);
            }
            touches
        });
        self.0
    }
}

/// Whether a frame is the runtime starting a panic. Whatever lies above it ran afterwards.
pub fn starts_panic(function: Option<&str>, file: Option<&str>) -> bool {
    let in_runtime = |names: &[&str]| {
        file.and_then(|file| file.rsplit_once('/'))
            .is_some_and(|(folder, name)| folder.ends_with("runtime") && names.contains(&name))
    };
    match function {
        Some("panic" | "runtime.gopanic" | "runtime.panic" | "runtime_panic" | "__go_panic") => {
            true
        }
        Some("runtime.sigpanic" | "runtime.panicmem" | "runtime.panicmemAddr") => true,
        Some("gopanic" | "sigpanic" | "panicmem" | "panicmemAddr") => true,
        Some(_) => false,
        None => in_runtime(&["panic.go", "panic.c"]),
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
