//! Takes a goroutine's labels off its line. They are the program's own words, and may look like a
//! message, a frame or an escaped trace.
//!
//! ```text
//! goroutine 7 [select labels:{"job": "a b"}]:    Go 1.26
//! goroutine 7 [select] {job: "a b", try: 2}:     Go 1.27
//! # labels: {"job":"a b"}                        a profile
//! ```

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_till};
use nom::character::complete::{anychar, char, space0};
use nom::combinator::recognize;
use nom::multi::many0_count;
use nom::{IResult, Parser};

use crate::formats::text::line::goroutine_header;

/// Bytes from a header's first word to its labels.
const LONGEST_HEADER: usize = 256;

/// The line without its labels, if it has any. Those that are still escaped are left for a later
/// layer.
pub fn without_labels(line: &str) -> Option<String> {
    let (mut kept, mut from) = (String::new(), 0);
    for open in memchr::memchr_iter(b'{', line.as_bytes()) {
        if let Some(before) = line.get(from..open).and_then(before_labels)
            && let Ok((rest, _)) = labels(&line[open..])
        {
            kept += before;
            from = line.len() - rest.len();
        }
    }
    (from > 0).then(|| kept + &line[from..])
}

/// What stays of the text before a brace, if labels can start there.
fn before_labels(text: &str) -> Option<&str> {
    if text.ends_with("# labels: ") {
        return Some(text);
    }
    let before = (text.strip_suffix(" labels:"))
        .or_else(|| text.strip_suffix(' ').filter(|it| it.ends_with(']')))?;
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(LONGEST_HEADER))..];
    let (rest, _) = goroutine_header(&near[near.rfind("oroutine ")?..])?;
    rest.is_empty().then_some(before)
}

fn labels(input: &str) -> IResult<&str, &str> {
    let label = || (word, char(':'), space0, word);
    let more = many0_count((tag(", "), label()));
    recognize((char('{'), label(), more, char('}'))).parse(input)
}

/// A key or a value: quoted as in Go, or bare and maybe empty.
fn word(input: &str) -> IResult<&str, &str> {
    let content = many0_count(alt((is_not("\"\\"), recognize((char('\\'), anychar)))));
    let quoted = recognize((char('"'), content, char('"')));
    alt((quoted, take_till(|c| "\"\\{}:, ".contains(c)))).parse(input)
}
