//! The bodies of PEM blocks. Their markers, line breaks and log prefixes stay.

use std::ops::Range;

use memchr::memmem;

use super::finding::{Finding, Kind, MARK};
use super::scan::{
    ends_line, ends_word, escaped_space_end, names_go_file, run_end, skip_backslashes, skip_spaces,
};

pub const TRIGGERS: &[&str] = &["-----BEGIN "];

const DASHES: &[u8] = b"-----";
const LONGEST_LABEL: usize = 40;
/// No word of a log prefix is this long.
const SHORTEST_FULL_LINE: usize = 32;
/// The most that may stand between two lines of a block that was cut short.
const LONGEST_GAP: usize = 160;

pub fn find(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    let label_end = run_end(text, hit.end, LONGEST_LABEL, |byte| {
        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
    });
    if !text[label_end..].starts_with(DASHES) {
        return None;
    }
    let kind = match memmem::find(&text[hit.end..label_end], b"PRIVATE") {
        Some(_) => Kind::PrivateKey,
        None => Kind::PemBlock,
    };
    let start = label_end + DASHES.len();
    let end = memmem::find(&text[start..], DASHES).map_or(text.len(), |offset| start + offset);
    let is_whole = text[end..].starts_with(b"-----END") && !names_go_file(&text[start..end]);
    let words = Words {
        text: &text[..end],
        at: start,
    };
    if is_whole {
        Finding::in_parts(kind, whole_body(words))
    } else {
        Finding::in_parts(kind, cut_body(words))
    }
}

fn whole_body(words: Words<'_>) -> impl Iterator<Item = Range<usize>> {
    let text = words.text;
    words.filter(move |word| {
        word.len() >= SHORTEST_FULL_LINE
            || ends_line(text, skip_spaces(text, word.end))
            || (text[word.end - 1] == b'=' && word.len() % 4 == 0 && ends_word(text, word.end))
    })
}

/// With no end marker, the body lasts as long as full lines of base64 keep coming.
fn cut_body(words: Words<'_>) -> Vec<Range<usize>> {
    let (text, mut last_end) = (words.text, words.at);
    let mut lines = Vec::new();
    for word in words {
        let gap = &text[last_end..word.start];
        let is_redacted = text[word.start - 1..].starts_with(MARK.as_bytes());
        if gap.len() > LONGEST_GAP || names_go_file(gap) || is_redacted {
            break;
        }
        let is_full = word.len() >= SHORTEST_FULL_LINE;
        let follows_directly = (Words { text, at: last_end }).next() == Some(word.clone())
            && gap.iter().all(|byte| b" \t\r\n\\nr".contains(byte));
        let is_cut_off = text[word.end..].starts_with(b"...");
        let is_last = follows_directly && (ends_line(text, word.end) || is_cut_off);
        if is_last || (is_full && (ends_word(text, word.end) || is_cut_off)) {
            last_end = word.end;
            lines.push(word);
        }
    }
    lines
}

/// The runs of base64 characters in a text.
struct Words<'text> {
    text: &'text [u8],
    at: usize,
}

impl Words<'_> {
    /// Past the base64 character at `at`, which JSON may have escaped.
    fn character_end(&self, at: usize) -> Option<usize> {
        let letter = skip_backslashes(self.text, at);
        match &self.text[letter..] {
            [b'/', ..] => Some(letter + 1),
            [b'u', b'0', b'0', b'2', b'b' | b'B', ..]
            | [b'u', b'0', b'0', b'3', b'd' | b'D', ..]
                if letter > at =>
            {
                Some(letter + 5)
            }
            [byte, ..]
                if letter == at && (byte.is_ascii_alphanumeric() || b"+=".contains(byte)) =>
            {
                Some(at + 1)
            }
            _ => None,
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        while self.character_end(self.at).is_none() {
            self.text.get(self.at)?;
            self.at = match escaped_space_end(self.text, self.at) {
                Some(end) => end,
                None if self.text[self.at..].starts_with(b"#012") => self.at + 4,
                None => self.at + 1,
            };
        }
        let start = self.at;
        while let Some(end) = self.character_end(self.at) {
            self.at = end;
        }
        Some(start..self.at)
    }
}
