//! Knows a message that shows no damage, so that nothing in it is "repaired".
//!
//! A program may well panic with `[5m]`, `#012`, `^M`, `&amp;` or `**`. Those are damage only where
//! the line shows more of it: before the message, at its very end, or around a stack.

use crate::formats::text::search::seek;
use crate::go::runtime_message;

const OPENING: &str = "panic: ";

/// Whether a line is the runtime's `panic: …` with a program's own words, behind a plain prefix at most.
pub fn is_intact_message(line: &str) -> bool {
    let Some(start) = seek(line, OPENING) else {
        return false;
    };
    let (prefix, value) = (&line[..start], &line[start + OPENING.len()..]);
    is_plain(prefix)
        && !value.contains(|c: char| c.is_control() && c != '\t')
        && !["^M", "#015", "[0m", "<br>", "<br/>", "<br />"]
            .iter()
            .any(|end| value.ends_with(end))
        && !holds_stack(value)
        && runtime_message::at_start(value).is_none()
}

/// Whether a prefix opens no string, markup or colour, and is no frame's end.
fn is_plain(prefix: &str) -> bool {
    let is_colour = |(_, after): (&str, &str)| {
        after
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
            .starts_with('m')
    };
    prefix
        .bytes()
        .all(|byte| matches!(byte, b' '..=b'~' | b'\t') && !b"\"'<*&\\^%{".contains(&byte))
        && !prefix.contains("#01")
        && !prefix.ends_with('_')
        && !prefix
            .match_indices('[')
            .any(|(at, _)| is_colour(prefix.split_at(at + 1)))
        && !holds_stack(prefix)
}

/// Whether more lines of a trace have been put on this one.
fn holds_stack(text: &str) -> bool {
    let has_header = text.match_indices("goroutine").any(|(at, word)| {
        let rest = &text.as_bytes()[at + word.len()..];
        let bracket = rest.iter().take(128).position(|&byte| byte == b'[');
        bracket.is_some_and(|end| {
            rest[..end.min(8)].iter().any(u8::is_ascii_digit)
                && rest.get(end + 1).is_some_and(u8::is_ascii_alphabetic)
        })
    });
    let has_frames = text.contains(".go:")
        && ([
            "+0x",
            "(0x",
            "(...)",
            "\\n",
            "runtime.gopanic",
            "runtime/panic.go",
        ]
        .iter()
        .any(|mark| text.contains(mark)));
    has_header
        || has_frames
        || text.contains("[signal ")
        || text.contains("runtime stack:")
        || text
            .split_once("[recovered]")
            .is_some_and(|(_, rest)| rest.contains(OPENING))
}
