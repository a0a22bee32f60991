//! Finds the strings that hold a trace in a structured record, whatever its syntax.

use super::strings::{Quoted, quoted_at, string_end};
use crate::trace::{classify, clip};

/// Strings that are read from one line.
const MOST_STRINGS: usize = 200_000;

/// A record, split into the trace and the rest.
pub struct Record<'a> {
    /// The other fields, if they may hold the message for a stack in `strings`.
    pub fields: Option<String>,
    /// The text before the first of `strings`.
    pub context: &'a str,
    pub strings: Vec<Quoted<'a>>,
}

/// What came just before the last string that held one line of a trace, such as `"log":`.
#[derive(Debug, Default)]
pub struct Memory {
    opening: Option<String>,
}

/// Whether text shows any sign of a trace.
fn holds_trace(text: &str) -> bool {
    let is_call = || {
        text.contains("(0x")
            || text.contains("({")
            || text.contains("(...)")
            || text.contains("()") && text.contains('.') && !text.trim_end().contains(' ')
    };
    [
        "panic: ",
        "fatal error: ",
        "goroutine ",
        " +0x",
        " (0x",
        "[signal ",
        "created by ",
        "DATA RACE",
        "PC=0x",
        "panic serving",
    ]
    .iter()
    .any(|landmark| text.contains(landmark))
        || is_call()
        || text.contains(".go:")
            && (text.contains("\\n")
                || text.starts_with("\\t")
                || text.starts_with('\t')
                || text.starts_with('/'))
        || text.starts_with("SIG") && classify::known_at_start(text).is_some()
}

/// Whether a line is escaped text with no quotes around it, or has lost the opening one.
pub fn has_bare_escapes(line: &str) -> bool {
    if !line.contains('\\') {
        return false;
    }
    let is_escaped_stack = line.contains("\\n")
        && (line.contains(".go:")
            && (line.contains("\\t")
                || line.contains("+0x")
                || line.contains("\\n ")
                || line.contains("\\n/"))
            || line.contains("\\ngoroutine "));
    let is_escaped_location = line.contains(".go:")
        && (line.trim_start().starts_with("\\t") || line.contains(" \\t") || line.contains("\\t/"));
    is_escaped_stack || is_escaped_location
}

/// The key or punctuation before the string at `open`, if a value can start there.
fn opening(line: &str, open: usize) -> Option<&str> {
    let before = &line[..open];
    let before = before
        .strip_suffix(['b', 'u'])
        .filter(|rest| !rest.ends_with(char::is_alphanumeric))
        .unwrap_or(before);
    let trimmed = before.trim_end_matches(' ');
    let is_spaced = trimmed.len() < before.len() && line[open..].starts_with('"');
    if !(trimmed.is_empty()
        || is_spaced
        || trimmed.ends_with([':', '=', ',', '[', '(', '{', ';', '\t', '|']))
    {
        return None;
    }
    let Some(key) = trimmed.strip_suffix([':', '=']) else {
        return Some("");
    };
    let key = key.trim_end_matches(['"', '\'']);
    Some(
        &trimmed[key
            .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
            .len()..],
    )
}

impl Memory {
    pub fn open<'a>(&mut self, line: &'a str) -> Option<Record<'a>> {
        let mut spans: Vec<(usize, usize)> = Vec::new();
        let mut at = 0;
        // The end of the last string read, while a list of lines may go on.
        let mut list_end = None;
        let mut remembered = None;
        while let Some(step) = memchr::memchr2(b'"', b'\'', &line.as_bytes()[at..]) {
            let open = at + step;
            // What follows a message or a frame on a plain line is part of it.
            let outside = &line[at..open];
            if spans.is_empty()
                && (outside.contains("panic: ")
                    || outside.contains("fatal error: ")
                    || outside.contains("\\n"))
                && !line[open..].contains("\\n")
                || spans.is_empty() && outside.contains("\\n")
            {
                return None;
            }
            let Some(key) = opening(line, open) else {
                at = open + 1;
                continue;
            };
            let (end, is_closed) = string_end(line, open)?;
            let content = &line[open + 1..end - usize::from(is_closed)];
            let is_next_in_list = list_end
                .is_some_and(|last| matches!(line[last..open].trim_matches([' ', 'u', 'b']), ","))
                && !line[end..].starts_with(':');
            let is_whole_line = at == 0
                && line[..open].trim().is_empty()
                && matches!(line[end..].trim(), "" | ",")
                && is_closed;
            let is_as_before = self
                .opening
                .as_deref()
                .is_some_and(|known| known == key && (!key.is_empty() || is_whole_line));
            let is_trace = holds_trace(content)
                && (is_closed || content.contains("\\n") || !line[open..].starts_with('\''));
            if (is_trace || is_next_in_list || is_as_before) && spans.len() < MOST_STRINGS {
                let is_in_list = is_next_in_list
                    || line[..open]
                        .trim_end_matches([' ', 'u', 'b'])
                        .ends_with(['[', ','])
                        && line[..open].rfind('[').is_some();
                list_end = is_in_list.then_some(end);
                spans.push((open, end));
                remembered = remembered.or(Some(key));
            }
            at = if is_closed || is_trace { end } else { open + 1 };
            if !is_closed && !is_trace {
                break;
            }
        }
        let &(first, _) = spans.first()?;
        let mut strings: Vec<_> = spans
            .iter()
            .filter_map(|&(open, _)| quoted_at(line, open))
            .collect();
        let is_stack = |string: &Quoted| {
            string.text.trim_end().contains('\n')
                || !string.is_closed && string.text.starts_with("goroutine ")
        };
        let holds_stack = strings.iter().any(is_stack);
        self.opening = remembered
            .filter(|_| !holds_stack)
            .map(|key| clip(key, 64).to_owned());
        let fields = holds_stack.then(|| {
            let ends = [0].into_iter().chain(spans.iter().map(|&(_, end)| end));
            let starts = spans.iter().map(|&(open, _)| open).chain([line.len()]);
            ends.zip(starts)
                .map(|(from, to)| &line[from..to])
                .collect::<Vec<_>>()
                .join("\"\"")
        });
        // A message in a later field still belongs above the stack.
        if holds_stack && list_end.is_none() {
            strings.sort_by_key(is_stack);
        }
        Some(Record {
            fields,
            context: clip(&line[..first], 512),
            strings,
        })
    }
}
