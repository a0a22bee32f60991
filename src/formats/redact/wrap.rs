//! The rest of a secret that a terminal or a mail program wrapped onto the next lines.

use std::ops::Range;

use super::scan::{LOOKAHEAD, ends_line, ends_word, run_end};

const NARROWEST: usize = 40;
const WIDEST: usize = LOOKAHEAD;
const USUAL_WIDTHS: [usize; 9] = [64, 72, 76, 78, 80, 100, 120, 132, 160];
/// A generated word of this length, alone on its line, needs no other sign of a wrap.
const SHORTEST_SURE_PART: usize = 16;

/// The parts that follow a secret which ends at `end`.
pub fn continuation(text: &[u8], end: usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let Some(mut next) = line_after(text, end) else {
        return parts;
    };
    let Some(line) = line_before(text, end).filter(|line| line.len() >= NARROWEST) else {
        return parts;
    };
    let width = line.len();
    let above = line_before(text, line.start.saturating_sub(1));
    let is_full = USUAL_WIDTHS.contains(&width)
        || next.len() == width
        || above.is_some_and(|above| above.len() == width);
    // Two records of a log start alike: `I0102 10:00`, `web1-7d9f |`.
    let is_next_record = text[next.clone()].contains(&b' ')
        && (line.zip(next.clone()).take(6)).all(|(a, b)| class(text[a]) == class(text[b]));
    while next.len() <= width && !is_next_record {
        let body = run_end(text, next.start, width, |byte| {
            byte.is_ascii_alphanumeric() || b"_-+/.~".contains(&byte)
        });
        let part = next.start..run_end(text, body, 2, |byte| byte == b'=');
        let is_whole = ends_word(text, part.end) || b",;)]}&".contains(&text[part.end]);
        let is_sure = part.len() >= SHORTEST_SURE_PART && ends_line(text, part.end);
        if !(is_whole && (is_full || is_sure) && is_generated(&text[part.clone()])) {
            break;
        }
        let below = line_after(text, part.end).filter(|_| part.len() == width);
        parts.push(part);
        let Some(below) = below else { break };
        next = below;
    }
    parts
}

/// The line that follows the line break at `at`, if there is one.
fn line_after(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = match text[at..] {
        [b'\n', ..] => at + 1,
        [b'\r', b'\n', ..] => at + 2,
        _ => return None,
    };
    Some(
        start..run_end(text, start, WIDEST + 1, |byte| {
            !matches!(byte, b'\r' | b'\n')
        }),
    )
}

/// The line that ends at `end`, unless it is too wide to have been wrapped.
fn line_before(text: &[u8], end: usize) -> Option<Range<usize>> {
    let end = end - usize::from(text[..end].ends_with(b"\r"));
    let earliest = end.saturating_sub(WIDEST + 1);
    match memchr::memrchr(b'\n', &text[earliest..end]) {
        Some(offset) => Some(earliest + offset + 1..end),
        None => (end <= WIDEST).then_some(0..end),
    }
}

#[derive(PartialEq)]
enum Class {
    Lower,
    Upper,
    Digit,
    Other,
}

fn class(byte: u8) -> Class {
    match byte {
        b'a'..=b'z' => Class::Lower,
        b'A'..=b'Z' => Class::Upper,
        b'0'..=b'9' => Class::Digit,
        _ => Class::Other,
    }
}

/// Whether a word switches between letters, capitals and digits as only generated ones do. No
/// token has both dots and slashes, as a path or a function's name does.
fn is_generated(word: &[u8]) -> bool {
    let switches = word
        .windows(2)
        .filter(|pair| match (class(pair[0]), class(pair[1])) {
            (Class::Other, _) | (_, Class::Other) | (Class::Upper, Class::Lower) => false,
            (one, other) => one != other,
        });
    let is_name =
        word.contains(&b'.') && (word.contains(&b'/') || word.len() < 2 * SHORTEST_SURE_PART);
    !is_name && switches.count() * 4 >= word.len().max(1)
}
