//! Finds where a value ends, quoted or bare, in plain or escaped text.

use std::ops::Range;

use super::scan::{
    LOOKAHEAD, ends_word, escaped_space_end, is_name_byte, run_end, skip_backslashes,
};

const ENTITY_QUOTES: [&[u8]; 3] = [b"&quot;", b"&#34;", b"&#39;"];

/// A quotation mark as it is spelled at some depth of escaping.
#[derive(Clone, Copy)]
pub struct Quote<'text> {
    backslashes: usize,
    mark: &'text [u8],
}

impl<'text> Quote<'text> {
    pub fn at(text: &'text [u8], at: usize) -> Option<Self> {
        let rest = &text[skip_backslashes(text, at)..];
        let backslashes = text.len() - rest.len() - at;
        let length = match rest.first()? {
            // CSV doubles the quotes in a field. Before a delimiter, two are an empty string.
            b'"' if matches!(rest, [_, b'"', next, ..] if *next > b' ' && !b",;)]}\\\"'<&#".contains(next)) => {
                2
            }
            b'"' | b'\'' | b'`' => 1,
            b'u' if backslashes > 0
                && (rest.starts_with(b"u0022") || rest.starts_with(b"u0027")) =>
            {
                5
            }
            _ => ENTITY_QUOTES
                .iter()
                .find(|entity| rest.starts_with(entity))?
                .len(),
        };
        Some(Self {
            backslashes,
            mark: &rest[..length],
        })
    }

    pub fn width(self) -> usize {
        self.backslashes + self.mark.len()
    }

    /// Where the string whose content starts at `from` ends, if it does on this line.
    pub fn content_end(self, text: &[u8], from: usize) -> Option<usize> {
        let mut backslashes = 0;
        for at in from..text.len() {
            if matches!(text[at], b'\n' | b'\r') {
                break;
            }
            if text[at] == self.mark[0] && text[at..].starts_with(self.mark) {
                // Fewer backslashes close an outer string. More are an escaped quote, unless
                // they come in the multiples that spell the content's own backslashes.
                let extra = usize::checked_sub(backslashes, self.backslashes)?;
                if extra % (2 * self.backslashes + 2) == 0 {
                    return Some(at - self.backslashes);
                }
            }
            backslashes = if text[at] == b'\\' {
                backslashes + 1
            } else {
                0
            };
        }
        None
    }
}

/// The parts of a quoted value between its escaped line breaks.
pub fn lines_of(text: &[u8], value: Range<usize>) -> Vec<Range<usize>> {
    let text = &text[..value.end];
    let mut lines = Vec::new();
    let (mut start, mut at) = (value.start, value.start);
    while at < value.end {
        match escaped_space_end(text, at) {
            Some(next) => {
                lines.push(start..at);
                (start, at) = (next, next);
            }
            None => at += 1,
        }
    }
    lines.push(start..value.end);
    lines.retain(|line| !line.is_empty());
    lines
}

/// Where the unquoted value at `from` ends, reading at most `limit` bytes.
pub fn bare_end(text: &[u8], from: usize, limit: usize) -> usize {
    let last = from.saturating_add(limit);
    let mut end = (from..last)
        .find(|&at| ends_word(text, at) || starts_next_pair(text, at))
        .unwrap_or(last);
    while end > from && b",;)]}".contains(&text[end - 1]) {
        end -= 1;
    }
    end
}

/// A password may hold `&`, `;` or `,`, so they end it only before another `name=`.
fn starts_next_pair(text: &[u8], at: usize) -> bool {
    if !matches!(text[at], b'&' | b';' | b',') {
        return false;
    }
    let name_end = run_end(text, at + 1, LOOKAHEAD, is_name_byte);
    name_end > at + 1 && matches!(text.get(name_end), Some(b'=' | b':'))
}
