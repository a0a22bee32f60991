//! Small readers that the rules share. They know that a log may escape its line breaks.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

/// How far a rule reads before it must decide.
pub const LOOKAHEAD: usize = 256;
const LONGEST_ESCAPE: usize = 8;
/// Colour codes in a row.
const MOST_COLOURS: usize = 3;
/// Line breaks and tabs as syslog, URLs, HTML and `cat -A` write them.
const ENCODED_SPACES: [&[u8]; 8] = [
    b"#012", b"#011", b"%0A", b"%09", b"%20", b"^I", b"<br", b"&#10;",
];

pub fn searcher(triggers: &[&str]) -> AhoCorasick {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(triggers)
        .expect("the triggers are few and short")
}

/// The end of the run of accepted bytes that starts at `from`, at most `limit` long.
pub fn run_end(text: &[u8], from: usize, limit: usize, accept: impl Fn(u8) -> bool) -> usize {
    let run = text[from..].iter().take(limit);
    from + run.take_while(|&&byte| accept(byte)).count()
}

/// The start of the run of accepted bytes that ends at `to`, at most `limit` long.
pub fn run_start(text: &[u8], to: usize, limit: usize, accept: impl Fn(u8) -> bool) -> usize {
    let run = text[..to].iter().rev().take(limit);
    to - run.take_while(|&&byte| accept(byte)).count()
}

pub fn skip_spaces(text: &[u8], from: usize) -> usize {
    run_end(text, from, LOOKAHEAD, |byte| byte == b' ')
}

/// Skips spaces and tabs, also escaped ones.
pub fn skip_blanks(text: &[u8], from: usize) -> usize {
    let mut at = from;
    while at < from + LOOKAHEAD {
        at = match text[at..] {
            [b' ' | b'\t', ..] => at + 1,
            [b'^', b'I', ..] => at + 2,
            [b'#', b'0', b'1', b'1', ..] => at + 4,
            _ => match escaped_space_end(text, at) {
                Some(end) if text[end - 1] == b't' => end,
                _ => break,
            },
        };
    }
    at
}

pub fn skip_backslashes(text: &[u8], from: usize) -> usize {
    run_end(text, from, LONGEST_ESCAPE, |byte| byte == b'\\')
}

/// Skips terminal colour codes, raw or escaped.
pub fn skip_colours(text: &[u8], from: usize) -> usize {
    if !matches!(text.get(from), Some(b'\x1b' | b'\\' | b'^' | b'#')) {
        return from;
    }
    (0..MOST_COLOURS).fold(from, |at, _| skip_colour(text, at))
}

fn skip_colour(text: &[u8], from: usize) -> usize {
    let letter = skip_backslashes(text, from);
    let names: &[&[u8]] = if letter == from {
        &[b"\x1b[", b"^[[", b"#033["]
    } else {
        &[b"u001b[", b"x1b[", b"033["]
    };
    let Some(name) = names.iter().find(|name| text[letter..].starts_with(name)) else {
        return from;
    };
    let end = run_end(text, letter + name.len(), 16, is_colour_parameter);
    if text.get(end) == Some(&b'm') {
        end + 1
    } else {
        from
    }
}

fn is_colour_parameter(byte: u8) -> bool {
    byte.is_ascii_digit() || byte == b';'
}

/// The end of the `\n`, `\r` or `\t` at `at`, however often it is escaped.
pub fn escaped_space_end(text: &[u8], at: usize) -> Option<usize> {
    let letter = skip_backslashes(text, at);
    (letter > at && matches!(text.get(letter), Some(b'n' | b'r' | b't'))).then_some(letter + 1)
}

/// Whether a line ends at `at`, in the text or in a string within it.
pub fn ends_line(text: &[u8], at: usize) -> bool {
    matches!(text.get(at), None | Some(b'\n' | b'\r'))
        || escaped_space_end(text, at).is_some_and(|end| text[end - 1] != b't')
        || text[at..].starts_with(b"#012")
}

/// Whether an unquoted value cannot go on at `at`.
pub fn ends_word(text: &[u8], at: usize) -> bool {
    let rest = &text[at..];
    match rest.first() {
        None | Some(..=b' ' | b'"' | b'\'' | b'`') => true,
        Some(b'\\') => {
            let escaped = &text[skip_backslashes(text, at)..];
            matches!(
                escaped.first(),
                None | Some(..=b' ' | b'n' | b'r' | b't' | b'"' | b'\'')
            ) || [b"u00", b"x1b"]
                .iter()
                .any(|code| escaped.starts_with(*code))
        }
        Some(b'<' | b'#' | b'&') => [b"</".as_slice(), b"<br", b"#01", b"#033", b"&quot;", b"&#"]
            .iter()
            .any(|markup| rest.starts_with(markup)),
        Some(b'%') => rest.starts_with(b"%0A"),
        Some(0xC2) => rest.starts_with("\u{a0}".as_bytes()),
        Some(_) => false,
    }
}

/// Where the unquoted word at `from` ends, or `from + limit` if that is sooner.
pub fn word_end(text: &[u8], from: usize, limit: usize) -> usize {
    let last = from.saturating_add(limit);
    (from..last).find(|&at| ends_word(text, at)).unwrap_or(last)
}

/// Whether what comes before `at` is no part of the same name.
pub fn starts_word(text: &[u8], at: usize) -> bool {
    let before = &text[..at];
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', b'0', b'0', _, _] => true,
        [.., b'm'] => text[..run_start(text, at - 1, 16, is_colour_parameter)].ends_with(b"["),
        [.., last] if is_name_byte(*last) => ENCODED_SPACES.iter().any(|s| before.ends_with(s)),
        _ => true,
    }
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// Whether the text holds a frame's `file.go:line`, which no secret does.
pub fn names_go_file(text: &[u8]) -> bool {
    static GO_FILE: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(".go:"));
    GO_FILE.find(text).is_some()
}

/// Whether a word looks generated rather than written: it has letters and digits, or it changes
/// case more often than a name does.
pub fn looks_random(word: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| word.iter().filter(|byte| class(byte)).count();
    let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let has_digit = word.iter().any(u8::is_ascii_digit);
    (has_digit && upper + lower > 0) || (word.len() >= 12 && upper.min(lower) * 3 >= word.len())
}
