//! What a logger puts around each line, learnt from where a trace's own landmarks start and end.

use super::search::clip;

const LONGEST: usize = 512;

/// The text before and after one landmark. It matches other lines that differ only in digits
/// and spacing.
#[derive(Debug, Clone, Default)]
pub struct Margin {
    prefix: String,
    suffix: String,
}

impl Margin {
    pub fn learn(&mut self, prefix: &str, suffix: &str) {
        for (known, seen) in [(&mut self.prefix, prefix), (&mut self.suffix, suffix)] {
            known.clear();
            if seen.len() <= LONGEST {
                known.push_str(seen);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.prefix.is_empty() && self.suffix.is_empty()
    }

    /// Whether a logger wrote the prefix, as opposed to indentation or a quote mark.
    pub fn is_stamp(&self) -> bool {
        self.prefix.contains(char::is_alphanumeric)
    }

    /// Where the line's own text starts, if it has this prefix.
    pub fn body_start(&self, line: &str) -> Option<usize> {
        matched_length(self.prefix.chars(), line.chars())
    }

    /// The line without this suffix, if it has it.
    pub fn without_suffix<'a>(&self, line: &'a str) -> &'a str {
        let length = matched_length(self.suffix.chars().rev(), line.chars().rev());
        line[..line.len() - length.unwrap_or(0)].trim_end()
    }
}

/// How many bytes of `line` have the shape of `margin`.
fn matched_length(
    margin: impl Iterator<Item = char>,
    line: impl Iterator<Item = char>,
) -> Option<usize> {
    let (mut margin, mut line) = (margin.peekable(), line.peekable());
    let mut length = 0;
    let mut take = |wanted: &dyn Fn(&char) -> bool, most: usize| {
        let taken = std::iter::from_fn(|| line.next_if(wanted)).take(most);
        let bytes: usize = taken.map(char::len_utf8).sum();
        length += bytes;
        bytes > 0
    };
    while let Some(c) = margin.next() {
        let mut run =
            |same: fn(&char) -> bool| 1 + std::iter::from_fn(|| margin.next_if(same)).count();
        let is_space = |c: &char| c.is_whitespace();
        if c.is_whitespace() {
            let count = run(is_space);
            // Past the margin's last space, white space is the line's own indentation.
            take(
                &is_space,
                if margin.peek().is_some() {
                    usize::MAX
                } else {
                    count
                },
            );
        } else if c.is_ascii_digit() {
            run(char::is_ascii_digit);
            if !take(&char::is_ascii_digit, usize::MAX) {
                return None;
            }
        } else if !take(&|seen| *seen == c, 1) {
            return None;
        }
    }
    Some(length)
}

/// Adds the part of a prefix that names a line's writer, such as a container or a process:
/// its words, without times, counters and the ids of records.
pub fn push_writer(key: &mut String, prefix: &str) {
    let words =
        clip(prefix, LONGEST).split(|c: char| c.is_whitespace() || matches!(c, '"' | ',' | '|'));
    for word in words {
        let is_time = word
            .as_bytes()
            .windows(3)
            .any(|three| matches!(three, [b'0'..=b'9', b':' | b'.', b'0'..=b'9']));
        let is_id = word.len() >= 12
            && word
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
            && word.contains('-');
        if !is_time && !is_id && word.contains(char::is_alphabetic) {
            key.push_str(word);
            key.push(' ');
        }
    }
}

/// Whether the words before a message are a person's sentence and not a logger's prefix.
pub fn is_prose(prefix: &str) -> bool {
    let is_word = |word: &str| {
        let word = word.trim_matches([':', ',', '"', '`', '\'', '(']);
        !word.is_empty()
            && word
                .chars()
                .enumerate()
                .all(|(at, c)| c.is_lowercase() || c == '\'' || (at == 0 && c.is_uppercase()))
    };
    let words = prefix
        .split(' ')
        .rev()
        .skip_while(|word| !word.contains(char::is_alphanumeric));
    let run = words.take(3).take_while(|word| is_word(word)).count();
    let ends_in_word = prefix
        .strip_suffix(' ')
        .is_some_and(|before| before.ends_with(char::is_lowercase));
    let is_long = prefix
        .split_whitespace()
        .rev()
        .take(5)
        .filter(|word| word.split('-').all(is_word))
        .count()
        == 5;
    is_long
        || run == 3
        || (run == 2
            && !prefix.ends_with('\t')
            && (ends_in_word || prefix.ends_with(['"', '`', '\''])))
}
