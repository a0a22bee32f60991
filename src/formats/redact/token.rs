//! Credentials that can be told by their shape, wherever they stand.

use std::ops::Range;
use std::sync::LazyLock;

use super::finding::{Finding, Kind};
use super::scan::{LOOKAHEAD, looks_random, run_end, starts_word};
use super::wrap;
use crate::go::list_file;

pub const BEARER_TRIGGERS: &[&str] = &["earer "];

/// A line of `tokens.txt`, which explains the fields.
pub struct Shape {
    pub prefix: &'static str,
    kind: Kind,
    shortest: usize,
    punctuation: &'static str,
    pub keeps_prefix: bool,
}

pub static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    list_file::entries(include_str!("tokens.txt"))
        .map(|line| Shape::parse(line).unwrap_or_else(|| panic!("bad line in tokens.txt: {line}")))
        .collect()
});

impl Shape {
    fn parse(line: &'static str) -> Option<Self> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [
            prefix,
            kind,
            shortest,
            punctuation,
            removed @ ("all" | "rest"),
        ] = fields[..]
        else {
            return None;
        };
        Some(Self {
            prefix,
            kind: kind.parse().ok()?,
            shortest: shortest.parse().ok()?,
            punctuation: if punctuation == "none" {
                ""
            } else {
                punctuation
            },
            keeps_prefix: removed == "rest",
        })
    }
}

pub fn find(text: &[u8], shape: &Shape, prefix: Range<usize>) -> Option<Finding> {
    if !shape.prefix.starts_with('/') && !starts_word(text, prefix.start) {
        return None;
    }
    let (start, is_plausible): (_, fn(&[u8]) -> bool) = match shape.keeps_prefix {
        true => (prefix.end, looks_random),
        false => (prefix.start, |_| true),
    };
    let end = body_end(
        text,
        prefix.end,
        shape.punctuation,
        shape.shortest,
        is_plausible,
    )?;
    Some(Finding::new(shape.kind, start..end))
}

pub fn find_bearer(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    if !matches!(text[..hit.start].last(), Some(b'B' | b'b')) {
        return None;
    }
    let end = body_end(text, hit.end, "_-.~+/=", 12, looks_random)?;
    Some(Finding::new(Kind::Token, hit.end..end))
}

fn body_end(
    text: &[u8],
    start: usize,
    punctuation: &str,
    shortest: usize,
    is_plausible: fn(&[u8]) -> bool,
) -> Option<usize> {
    let accept = |byte: u8| byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(&byte);
    let head_end = run_end(text, start, LOOKAHEAD, accept);
    let head = &text[start..head_end];
    let after = &text[head_end..];
    let is_code = head.ends_with(b".go") || after.starts_with(b".go") || after.starts_with(b"(");
    // A package or folder whose name starts like a token is followed by more of its path.
    let is_path = matches!(after, [b'/' | b'.', next, ..] if next.is_ascii_alphabetic() || *next == b'(')
        && !head.iter().any(u8::is_ascii_uppercase);
    let wrapped = || {
        wrap::continuation(text, head_end)
            .into_iter()
            .map(|part| part.len())
    };
    let is_short = head.len() < shortest && head.len() + wrapped().sum::<usize>() < shortest;
    if is_short || is_code || is_path || !is_plausible(head) {
        return None;
    }
    let end = run_end(text, head_end, usize::MAX, accept);
    // A full stop after a token ends the sentence.
    Some(end - usize::from(text[end - 1] == b'.'))
}
