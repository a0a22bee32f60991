//! Undoes the codes that terminals and syslog write for colours, tabs and line breaks.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::formats::text::search::clip;

/// Colour codes, also with the escape character spelt out, replaced or lost.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?:\x1b|\^\[|#033|\\+(?:033|x1[bB]|u001[bB]|e)|␛|←|\x{fffd}|ESC)\[[0-9;?]*[A-Za-z]",
        r"|\x1b\][^\x07\x1b]{0,512}(?:\x07|\x1b\\)|\x1b\(B|\[[0-9]{1,2}(?:;[0-9]{1,3}){0,5}m",
    ))
    .expect("a valid pattern")
});

/// The line without colour codes, if it has any.
pub fn without_colours(line: &str) -> Option<String> {
    let bytes = line.as_bytes();
    let is_code = |at: usize| {
        bytes[at] == 0x1b
            || bytes[at + 1..]
                .iter()
                .take(24)
                .find(|byte| !byte.is_ascii_digit() && **byte != b';')
                == Some(&b'm')
    };
    if !memchr::memchr2_iter(0x1b, b'[', bytes).any(is_code) {
        return None;
    }
    // Without its escape character, a code looks like the `[5m]` of a query.
    let has_reset = line.contains("[0m");
    let plain = COLOUR.replace_all(line, |found: &Captures| {
        let code = found.get_match();
        let is_bracketed = || {
            clip(&line[code.end()..], 16)
                .split('[')
                .next()
                .is_some_and(|next| next.contains(']'))
        };
        let is_text = code.as_str().starts_with('[')
            && (line[code.end()..].starts_with(']') || !has_reset && is_bracketed());
        if is_text {
            code.as_str().to_owned()
        } else {
            String::new()
        }
    });
    (plain.len() < line.len()).then(|| plain.into_owned())
}

/// Undoes the codes that syslog, terminals and CI systems write for tabs and line breaks. Away from
/// any frame, those that may be a message's own `#0123` or `^Main` stay.
pub fn without_control_codes(line: &str) -> Cow<'_, str> {
    const CODES: [(&str, &str); 8] = [
        ("#011", "\t"),
        ("#012", "\n"),
        ("#015", ""),
        ("^I", "\t"),
        ("^M", ""),
        ("%0A", "\n"),
        ("%0D", ""),
        ("%09", "\t"),
    ];
    let has_frame = [".go:", ".s:", "goroutine ", "(0x", "[signal "]
        .iter()
        .any(|mark| line.contains(mark));
    let (has_message, has_address) = (line.contains("panic"), line.contains("://"));
    let mut text = Cow::Borrowed(line);
    for (code, plain) in CODES {
        let is_damage = |(at, _): (usize, &str)| {
            let (before, after) = (&text[..at], &text[at + code.len()..]);
            let is_in_word = match code {
                "^I" => {
                    after.starts_with(char::is_lowercase)
                        && !after.starts_with("panic: ")
                        && has_message
                }
                "^M" => true,
                _ => {
                    before.ends_with(' ') && after.starts_with(|c: char| c.is_ascii_digit())
                        || code.starts_with('%') && has_address
                }
            };
            has_frame || after.is_empty() || !is_in_word
        };
        if text.contains(code) && text.match_indices(code).any(is_damage) {
            text = text.replace(code, plain).into();
        }
    }
    text
}
