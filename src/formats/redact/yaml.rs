//! YAML values that stand below their name: block scalars, and a plain word on the next line.
//!
//! Lines are compared by column, so a log's prefix of a steady width does not matter. The document
//! may be inside a string, with its line breaks escaped.

use std::ops::Range;

use super::scan::{
    LOOKAHEAD, ends_line, ends_word, escaped_space_end, names_go_file, run_end, run_start,
    skip_backslashes, skip_blanks, skip_spaces, word_end,
};

/// The lines of the value whose name starts at `name`, if the name's own line has at `after_colon`
/// only a block's indicator (`|`, `>-`), or nothing.
pub fn value_below(text: &[u8], name: usize, after_colon: usize) -> Option<Vec<Range<usize>>> {
    let mut at = after_colon;
    // A tag or an anchor: `!!binary |`.
    if matches!(text.get(at), Some(b'!' | b'&')) {
        at = skip_spaces(text, word_end(text, at, LOOKAHEAD));
    }
    let is_block = matches!(text.get(at), Some(b'|' | b'>'));
    if !is_block && at > after_colon {
        return None;
    }
    if is_block {
        at = run_end(text, at + 1, 2, |byte| b"+-123456789".contains(&byte));
        at = skip_spaces(text, at);
    }
    let has_comment = is_block && text[at..].starts_with(b"# ");
    if has_comment {
        at = (at..at + LOOKAHEAD).find(|&at| ends_line(text, at))?;
    }
    if !ends_line(text, at) {
        return None;
    }
    let document = Document {
        text,
        backslashes: skip_backslashes(text, at) - at,
    };
    let line_start = document.line_start(name)?;
    // The `n` of an escaped line break passes for the first letter of the name.
    let name = name.max(line_start);
    let mut column = name - line_start;
    let mut indent = name - run_start(text, name, column, |byte| byte == b' ');
    // In `panic: bad config: password: |` the words before the name are on no later line.
    if is_block && indent < column {
        let below = document.next_line(at)?;
        let content = skip_blanks(text, below);
        if (1..=column).contains(&(content - below)) && text[content - 1] == b' ' {
            (column, indent) = (content - below - 1, 0);
        }
    }
    let mut lines = Vec::new();
    while let Some(start) = document.next_line(at) {
        let content = skip_spaces(text, start);
        if document.next_line(content).is_some() {
            at = content;
            continue;
        }
        // A line of the value is blank from where the name's indentation starts to past its column.
        let margin = text.get(start + column - indent..=start + column);
        if !margin.is_some_and(|margin| margin.iter().all(|&byte| byte == b' ')) {
            break;
        }
        at = document.line_end(start);
        let line = skip_spaces(text, start + column)..at;
        // A PEM block has its own rule, which keeps its first and last lines.
        let content = text.get(line.clone());
        if content.is_none_or(|it| names_go_file(it) || it.starts_with(b"-----BEGIN")) {
            break;
        }
        if !is_block {
            return is_lone_word(text, &line).then(|| vec![line]);
        }
        lines.push(line);
    }
    is_block.then_some(lines)
}

/// Whether a line is one word, and no nested name, list or Go call.
fn is_lone_word(text: &[u8], line: &Range<usize>) -> bool {
    let word = &text[line.clone()];
    word.first().is_some_and(u8::is_ascii_alphanumeric)
        && word_end(text, line.start, line.len()) == line.end
        && ends_word(text, line.end)
        && !word.iter().any(|byte| b":(".contains(byte))
}

struct Document<'text> {
    text: &'text [u8],
    /// How many backslashes a line break has: none where it is not escaped.
    backslashes: usize,
}

impl Document<'_> {
    /// Past the line break at `at`, if there is one.
    fn next_line(&self, at: usize) -> Option<usize> {
        let letter = at + self.backslashes;
        match (self.backslashes, self.text.get(letter..)?) {
            (0, [b'\r', b'\n', ..]) => Some(at + 2),
            (0, [b'\n', ..]) => Some(at + 1),
            (0, [b'#', b'0', b'1', b'2', ..]) => Some(at + 4),
            (0, _) => None,
            _ if skip_backslashes(self.text, at) != letter => None,
            (_, [b'n', ..]) => Some(letter + 1),
            (_, [b'r', ..]) => escaped_space_end(self.text, letter + 1),
            _ => None,
        }
    }

    /// Whether the string around the document starts or ends at `at`.
    fn has_outer_quote(&self, at: usize) -> bool {
        let letter = skip_backslashes(self.text, at);
        letter - at < self.backslashes && self.text.get(letter) == Some(&b'"')
    }

    fn line_start(&self, within: usize) -> Option<usize> {
        let earliest = within.saturating_sub(LOOKAHEAD);
        let start = (earliest..=within).rev().find(|&start| {
            let quote = start.saturating_sub(1);
            let escape = run_start(self.text, quote, 8, |byte| byte == b'\\');
            let before = &self.text[..start];
            start == 0
                || before.ends_with(b"\n")
                || before.ends_with(b"#012")
                || (before.ends_with(b"\"") && self.has_outer_quote(escape))
        });
        let escaped = (earliest..within)
            .rev()
            .filter(|_| self.backslashes > 0)
            .find_map(|at| self.next_line(at));
        start.max(escaped)
    }

    fn line_end(&self, mut at: usize) -> usize {
        while !matches!(self.text.get(at), None | Some(b'\n' | b'\r'))
            && self.next_line(at).is_none()
            && !self.has_outer_quote(at)
        {
            let letter = skip_backslashes(self.text, at);
            let is_escaped = letter > at && matches!(self.text.get(letter), Some(b'"' | b'n'));
            at = if is_escaped {
                letter + 1
            } else {
                letter.max(at + 1)
            };
        }
        at
    }
}
