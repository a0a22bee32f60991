//! One logical line to one token.
//!
//! Every parser looks for its own landmark (an argument list, `file.go:12`, `goroutine 1 [`) and
//! works outwards from it, so whatever a logger put before or after does not matter.

mod call;
mod header;
mod headline;
mod location;

use std::borrow::Cow;

pub use call::{
    FOREIGN_FUNCTION, LONGEST_NAME, argument_list_end, bare_name, name_beside, plain_call,
    plain_creator, source_line_name,
};
pub use header::{Header, StackKind, goroutine_header};
pub use headline::{Headline, HeadlineKind, field_value};
pub use location::{Location, LocationStyle, location_ends, plain_location};

use super::clip;
use super::unwrap::Line;
use crate::crash::Signal;

/// Bytes of one line that are read.
const LONGEST_LINE: usize = 64 * 1024;

/// What a line is.
#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    Text,
    /// A code fence.
    Fence,
    Headline(Headline<'a>),
    /// `[signal SIGSEGV: …]`, or `PC=…` with no name.
    Signal(Signal),
    Header(Header<'a>),
    Call(Name<'a>),
    Creator(Name<'a>),
    Location(Location<'a>),
    /// `...12 frames elided...`, or a person's own dots.
    Elided,
}

impl Token<'_> {
    /// Whether a line with this token is surely part of a trace.
    pub fn is_landmark(&self) -> bool {
        match self {
            Self::Text | Self::Fence | Self::Elided => false,
            Self::Location(location) => location.style <= LocationStyle::Address,
            Self::Headline(headline) => {
                headline.kind != HeadlineKind::Mention || !headline.value.is_empty()
            }
            _ => true,
        }
    }
}

/// A function's name.
#[derive(Debug, Clone, PartialEq)]
pub struct Name<'a> {
    pub text: Cow<'a, str>,
    pub repaired: bool,
    pub first_argument_zero: Option<bool>,
}

impl<'a> Name<'a> {
    pub fn plain(text: &'a str) -> Self {
        Self {
            text: Cow::Borrowed(text),
            repaired: false,
            first_argument_zero: None,
        }
    }
}

/// A token, and the part of the line that it covers.
#[derive(Debug, Clone, PartialEq)]
pub struct Found<'a> {
    pub token: Token<'a>,
    pub start: usize,
    pub end: usize,
}

impl<'a> Found<'a> {
    fn new(token: Token<'a>, start: usize, end: usize) -> Self {
        Self { token, start, end }
    }
}

/// Reads a line that has come out of its wrappers.
pub fn read_unwrapped<'a>(line: &Line<'a>) -> Found<'a> {
    let found = read(line.text);
    let is_lambda = clip(line.text, 256).contains("errorMessage");
    let is_settled =
        matches!(&found.token, Token::Headline(headline) if headline.kind != HeadlineKind::Mention);
    if !(line.is_record || is_lambda) || is_settled {
        return found;
    }
    // Whatever a record says, its error is the message of the stack that it holds.
    let token = match field_value(clip(line.text, LONGEST_LINE)) {
        Some(value) => Token::Headline(Headline {
            kind: HeadlineKind::Field,
            value,
        }),
        None if matches!(found.token, Token::Headline(_)) => found.token,
        None => Token::Text,
    };
    Found::new(token, 0, line.text.len())
}

/// Reads a line that has no trailing white space.
pub fn read(line: &str) -> Found<'_> {
    let line = clip(line, LONGEST_LINE);
    if let Some(found) = header::find(line)
        .or_else(|| headline::find_printed(line))
        .or_else(|| headline::find_signal(line))
    {
        return found;
    }
    let location = location::find(line);
    let is_loose = |found: &Found| matches!(&found.token, Token::Location(at) if at.style >= LocationStyle::Plain);
    match location {
        Some(found) if !is_loose(&found) => found,
        _ => call::find_creator(line)
            .or_else(|| call::find(line))
            .or_else(|| headline::find_logged(line, location.as_ref()))
            .or(location)
            .unwrap_or_else(|| Found::new(filler(line), 0, line.len())),
    }
}

fn filler(line: &str) -> Token<'static> {
    let word = line.rsplit(char::is_whitespace).next().unwrap_or(line);
    let core = word.trim_matches(['[', ']', '(', ')', '<', '>', '.', '…', '-']);
    let is_dots = core.is_empty() && (word.contains("..") || word.contains('…'));
    if line.contains(" frames elided") || is_dots || (core == "snip" && core != word) {
        Token::Elided
    } else if line.contains("```") || line.contains("~~~") {
        Token::Fence
    } else {
        Token::Text
    }
}
