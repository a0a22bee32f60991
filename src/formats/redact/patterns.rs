//! A project's own patterns, such as one for e-mail addresses or customer numbers.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use super::finding::{Finding, Kind, MARK};
use super::scan::{LOOKAHEAD, names_go_file, run_start, word_end};
use super::value::lines_of;
use crate::formats::payload_marker;

const MOST_PATTERNS: usize = 20;
const LONGEST_PATTERN: usize = 500;
/// Bytes that one compiled pattern may take. A Unicode `\w` takes about 50,000.
const LARGEST_COMPILED: usize = 1024 * 1024;
/// A match of up to this many bytes is always found whole. A search reads at most twice as far,
/// which keeps the time linear whatever the pattern.
const LONGEST_MATCH: usize = 1024;

/// Regular expressions whose matches are removed. Each is matched within one line. Where one has
/// capture groups, only what they capture is removed.
#[derive(Debug, Clone, Default)]
pub struct Patterns(Vec<Regex>);

/// Why a list of patterns was refused. Patterns are numbered from 1.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("there are {0} patterns, and the limit is {MOST_PATTERNS}")]
    TooMany(usize),
    #[error("pattern {0} is longer than the limit of {LONGEST_PATTERN} characters")]
    TooLong(usize),
    #[error(
        "pattern {0} is too complex; use smaller repeat counts, or [A-Za-z0-9_] in place of \\w"
    )]
    TooComplex(usize),
    #[error("pattern {0} is not a valid regular expression: {1}")]
    Invalid(usize, String),
    #[error("pattern {0} matches an empty text; make it need at least one character")]
    MatchesEmpty(usize),
}

/// How much is removed for a match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Match,
    Line,
}

impl Patterns {
    pub fn new(sources: &[impl AsRef<str>]) -> Result<Self, PatternError> {
        if sources.len() > MOST_PATTERNS {
            return Err(PatternError::TooMany(sources.len()));
        }
        let numbered = sources.iter().zip(1..);
        let compiled = numbered.map(|(source, number)| compile(source.as_ref(), number));
        compiled.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn find(&self, text: &[u8], reach: Reach, findings: &mut Vec<Finding>) {
        if self.0.is_empty() {
            return;
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
            let line = &text[start..end];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let free = payload_marker::free_text(line);
            let (line, offset) = (&line[free.clone()], start + free.start);
            let in_text = |part: Range<usize>| part.start + offset..part.end + offset;
            let mut removals = (self.0.iter())
                .flat_map(|pattern| matches(pattern, line))
                .map(|range| parts_to_remove(line, range))
                .filter(|parts| !parts.is_empty());
            match reach {
                Reach::Match => findings.extend(removals.filter_map(|parts| {
                    Finding::in_parts(Kind::Custom, parts.into_iter().map(in_text))
                })),
                Reach::Line => findings.extend(
                    (removals.next()).map(|_| Finding::new(Kind::Custom, in_text(0..line.len()))),
                ),
            }
            start = end + 1;
        }
    }
}

fn compile(source: &str, number: usize) -> Result<Regex, PatternError> {
    if source.chars().count() > LONGEST_PATTERN {
        return Err(PatternError::TooLong(number));
    }
    match RegexBuilder::new(source)
        .size_limit(LARGEST_COMPILED)
        .build()
    {
        Ok(pattern) if pattern.is_match(b"") => Err(PatternError::MatchesEmpty(number)),
        Ok(pattern) => Ok(pattern),
        Err(regex::Error::CompiledTooBig(_)) => Err(PatternError::TooComplex(number)),
        Err(error) => {
            // The lines before the last one repeat the pattern.
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default();
            Err(PatternError::Invalid(
                number,
                cause.trim_start_matches("error: ").to_owned(),
            ))
        }
    }
}

/// What a pattern matches in a line, or what its groups capture.
fn matches(pattern: &Regex, line: &[u8]) -> Vec<Range<usize>> {
    let (mut found, mut position) = (Vec::new(), 0);
    while position < line.len() {
        let window = &line[..line.len().min(position + 2 * LONGEST_MATCH)];
        let is_cut = window.len() < line.len();
        let whole = pattern.find_at(window, position);
        let Some(whole) = whole.filter(|it| !is_cut || it.start() < position + LONGEST_MATCH)
        else {
            position = if is_cut {
                position + LONGEST_MATCH
            } else {
                line.len()
            };
            continue;
        };
        if pattern.captures_len() == 1 {
            found.push(whole.range());
        } else if let Some(groups) = pattern.captures_at(window, whole.start()) {
            found.extend(groups.iter().skip(1).flatten().map(|group| group.range()));
        }
        position = whole.end().max(position + 1);
    }
    found
}

/// Fits a match to what is around it: the escapes of a string stay whole, and so does an earlier
/// replacement. Nothing is left of a match that is replaced already.
fn parts_to_remove(line: &[u8], Range { mut start, mut end }: Range<usize>) -> Vec<Range<usize>> {
    if start == end || is_module_path(line, start..end) {
        return Vec::new();
    }
    let mark_around = |at: usize| {
        (at.saturating_sub(MARK.len() - 1)..at)
            .find(|&from| line[from..].starts_with(MARK.as_bytes()))
    };
    start = mark_around(start).unwrap_or(start);
    end = mark_around(end).map_or(end, |from| from + MARK.len());
    if matches!(line[..=start], [.., b'\\', b'n' | b'r' | b't']) {
        start += 1;
    }
    end = run_start(line, end, end - start, |byte| byte == b'\\');
    let mut parts = lines_of(line, start..end);
    parts.retain(|part| line[part.clone()] != *MARK.as_bytes());
    parts
}

/// Whether a match takes in the version of a frame's module, as in `lib@v1.2.3/lib.go:7`, which a
/// pattern for e-mail addresses cannot tell from one.
fn is_module_path(line: &[u8], range: Range<usize>) -> bool {
    let has_version =
        (line[range.clone()].windows(3)).any(|it| matches!(it, [b'@', b'v', b'0'..=b'9']));
    has_version && names_go_file(&line[range.start..word_end(line, range.end, LOOKAHEAD)])
}
