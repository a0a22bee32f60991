//! Finds the strings that hold a trace in a structured record, whatever its syntax.

use crate::formats::text::margin::Margin;
use crate::formats::text::quoted::{Quoted, quoted_at, string_end};
use crate::formats::text::search::clip;
use crate::go::runtime_message;

/// Strings that are read from one line.
const MOST_STRINGS: usize = 200_000;

/// Records in a row that are read as the one before was.
const LONGEST_MEMORY: u32 = 12;

/// A record, split into the trace and the rest.
pub struct Record<'a> {
    /// The other fields, if they may hold the message for a stack in `strings`.
    pub fields: Option<String>,
    /// The text before the first of `strings`.
    pub context: &'a str,
    /// Each with whether it is a whole stack, as opposed to the next lines of a log.
    pub strings: Vec<(Quoted<'a>, bool)>,
}

/// Where the last record held its one line of a trace.
#[derive(Debug, Default)]
pub struct LastRecord {
    /// Such as `log":`; empty in a list or a table.
    key: String,
    /// All the text up to the string's opening quote.
    column: Margin,
    /// How many more records with no landmark are read in the same way.
    records_left: u32,
}

/// Whether text shows any sign of a trace.
fn holds_trace(text: &str) -> bool {
    let is_call = || {
        text.contains("(0x")
            || text.contains("({")
            || text.contains("(...)")
            || text.split_once("()").is_some_and(|(name, rest)| {
                name.contains('.') && !rest.starts_with([' ', ':', '.'])
            })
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
        "stackTrace",
        ".go\\\"",
        ".go\"\"",
        "Exception 0x",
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
        || text
            .find("SIG")
            .is_some_and(|at| runtime_message::at_start(&text[at..]).is_some())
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

/// Whether a key is one such as `stack` or `stacktrace`.
fn names_stack(key: Option<&str>) -> bool {
    key.is_some_and(|key| key.contains("tack") || key.contains("race"))
}

/// A table's cell has no escapes of its own, so any that it shows are left for the next layer.
fn string_at(line: &str, open: usize, end: usize, is_list: bool) -> Option<Quoted<'_>> {
    let cell = line[open..end]
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match cell.filter(|cell| {
        !is_list && line[..open].ends_with(',') && !cell.contains('"') && has_bare_escapes(cell)
    }) {
        Some(cell) => Some(Quoted {
            text: cell.into(),
            end,
            is_closed: true,
        }),
        None => quoted_at(line, open),
    }
}

impl LastRecord {
    pub fn open<'a>(&mut self, line: &'a str) -> Option<Record<'a>> {
        memchr::memchr2(b'"', b'\'', line.as_bytes())?;
        let Spans {
            spans,
            has_landmark,
            is_list,
        } = self.find_strings(line)?;
        let &(first, _) = spans.first()?;
        let mut strings: Vec<_> = spans
            .iter()
            .filter_map(|&(open, end)| {
                Some((
                    string_at(line, open, end, is_list)?,
                    names_stack(opening(line, open)),
                ))
            })
            .collect();
        let is_stack = |(string, _): &(Quoted, bool)| {
            string.text.trim_end().contains('\n')
                || !string.is_closed && string.text.starts_with("goroutine ")
        };
        let stacks = strings.iter().filter(|string| is_stack(string)).count();
        let holds_stack = stacks > 0;
        for string in &mut strings {
            string.1 =
                is_stack(string) && string.0.is_closed && !is_list && (string.1 || stacks > 1);
        }

        self.records_left = match (holds_stack, has_landmark) {
            (true, _) => 0,
            (false, true) => LONGEST_MEMORY,
            (false, false) => self.records_left.saturating_sub(1),
        };
        self.key = clip(opening(line, first).unwrap_or(""), 64).to_owned();
        self.column.learn(&line[..=first], "");

        let fields = holds_stack.then(|| {
            let ends = [0].into_iter().chain(spans.iter().map(|&(_, end)| end));
            let starts = spans.iter().map(|&(open, _)| open).chain([line.len()]);
            ends.zip(starts)
                .map(|(from, to)| &line[from..to])
                .collect::<Vec<_>>()
                .join("\"\"")
        });
        // A message in a later field still belongs above the stack.
        if holds_stack && !is_list {
            strings.sort_by_key(is_stack);
        }
        Some(Record {
            fields,
            context: clip(&line[..first], 512),
            strings,
        })
    }

    /// `None` when the line is no record, and its quotes are part of a message or a trace.
    fn find_strings(&self, line: &str) -> Option<Spans> {
        let mut found = Spans::default();
        let last_break = memchr::memmem::rfind(line.as_bytes(), b"\\n");
        let remembers = self.records_left > 0 && runtime_message::find(line).is_none();
        let column = self.column.body_start(line);
        let (mut at, mut is_in_list) = (0, false);
        // The items of the present list that came before its first landmark.
        let mut earlier_items = Vec::new();
        while let Some(step) = memchr::memchr2(b'"', b'\'', &line.as_bytes()[at..]) {
            let (open, outside) = (at + step, &line[at..at + step]);
            let follows_message = (outside.contains("panic: ")
                || outside.contains("fatal error: "))
                && last_break.is_none_or(|at| at < open);
            let opens_labels = outside.contains("goroutine ")
                && (outside.contains("] {") || outside.contains(" labels:{"));
            if found.spans.is_empty()
                && (follows_message || opens_labels || outside.contains("\\n"))
            {
                return None;
            }
            if let Some(mark) = outside.rfind(['[', ']', ':']) {
                is_in_list = outside[mark..].starts_with('[');
                earlier_items.clear();
            }
            let Some(key) = opening(line, open) else {
                at = open + 1;
                continue;
            };
            let (end, is_closed) = string_end(line, open)?;
            let content = &line[open + 1..end - usize::from(is_closed)];
            let is_apostrophe =
                !is_closed && line[open..].starts_with('\'') && !content.contains("\\n");
            // Docker and `go test -json` keep each line's own line break.
            let is_output = matches!(key, "log\":" | "Output\":") && content.ends_with("\\n");
            let is_trace = is_output || !is_apostrophe && holds_trace(content);
            let is_next_in_list = is_in_list
                && found.spans.last().is_some_and(|&(_, last)| last == at)
                && !line[end..].starts_with(':');
            let is_alone = || {
                at == 0
                    && outside.trim().is_empty()
                    && is_closed
                    && matches!(line[end..].trim(), "" | "," | "+")
            };
            let is_as_before = remembers
                && found.spans.is_empty()
                && is_closed
                && (if key.is_empty() {
                    column == Some(open + 1) && !line[end..].starts_with(':') || is_alone()
                } else {
                    key == self.key
                });
            if (is_trace || is_next_in_list || is_as_before) && found.spans.len() < MOST_STRINGS {
                found.spans.append(&mut earlier_items);
                found.spans.push((open, end));
                found.has_landmark |= is_trace;
                found.is_list |= is_next_in_list;
            } else if is_in_list
                && earlier_items.len() < MOST_STRINGS
                && line[end..].starts_with(',')
            {
                earlier_items.push((open, end));
            }
            at = end;
        }
        Some(found)
    }
}

#[derive(Default)]
struct Spans {
    /// Where each string that holds part of a trace opens and ends.
    spans: Vec<(usize, usize)>,
    has_landmark: bool,
    /// Whether they are the items of a list of lines.
    is_list: bool,
}
