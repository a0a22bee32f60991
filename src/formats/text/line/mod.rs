//! One logical line to one token.
//!
//! Every parser looks for its own landmark (an argument list, `file.go:12`, `goroutine 1 [`) and
//! works outwards from it, so whatever a logger put before or after does not matter.

mod call;
mod fields;
mod header;
mod location;
mod logged;
mod one_line_frame;
mod printed;
mod token;

pub use call::{
    LONGEST_NAME, argument_list_end, bare_name, name_beside, plain_call, plain_creator,
    source_line_name,
};
pub use fields::field_value;
pub use header::{goroutine_header, header_at};
pub use location::{location_ends, plain_location};
pub use one_line_frame::{OneLineFrame, lone_name, name_after_in, one_line_frame};
pub use token::{
    Header, Location, LocationStyle, MessageKind, MessageLine, Name, StackKind, Token, TokenMatch,
};

use super::logical_line::Line;
use super::search::clip;

/// Bytes of one line that are read.
const LONGEST_LINE: usize = 64 * 1024;

/// Reads a line that has come out of its wrappers.
pub fn read_unwrapped<'a>(line: &Line<'a>) -> TokenMatch<'a> {
    let found = read(line.text);
    let is_lambda = clip(line.text, 256).contains("errorMessage");
    let is_settled = matches!(&found.token, Token::Message(message_line) if message_line.kind != MessageKind::Mention);
    if !(line.is_record || is_lambda) || is_settled {
        return found;
    }

    // Whatever a record says, its error is the message of the stack that it holds.
    let token = match field_value(clip(line.text, LONGEST_LINE)) {
        Some(value) => Token::Message(MessageLine {
            kind: MessageKind::Field,
            value,
        }),
        None if matches!(found.token, Token::Message(_)) => found.token,
        None => Token::Text,
    };
    TokenMatch::new(token, 0, line.text.len())
}

/// Reads a line that has no trailing white space.
pub fn read(line: &str) -> TokenMatch<'_> {
    let line = clip(line, LONGEST_LINE);
    if let Some(found) = header::find(line)
        .or_else(|| printed::find_printed(line))
        .or_else(|| printed::find_signal(line))
    {
        return found;
    }
    let location = location::find(line);
    let is_loose =
        |found: &TokenMatch| matches!(&found.token, Token::Location(at) if !at.style.is_sure());
    match location {
        Some(found) if !is_loose(&found) => found,
        _ => call::find_creator(line)
            .or_else(|| call::find(line))
            .or_else(|| logged::find_logged(line, location.as_ref()))
            .or(location)
            .unwrap_or_else(|| TokenMatch::new(filler(line), 0, line.len())),
    }
}

/// Whether a line is part of the hex dump that the runtime prints of a broken stack:
/// `0x00c000050e00:  0x0000000000437571 …`, or the same with no `0x`.
pub fn is_memory_dump(line: &str) -> bool {
    let is_word = |word: &str| {
        let digits = word
            .trim_start_matches(['<', '>', '!'])
            .trim_start_matches("0x");
        digits.len() >= 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let mut words = line.split_whitespace();
    let address = words.next().and_then(|word| word.strip_suffix(':'));
    address.is_some_and(is_word) && words.next().is_some_and(is_word)
}

fn filler(line: &str) -> Token<'static> {
    let word = line.rsplit(char::is_whitespace).next().unwrap_or(line);
    let core = word.trim_matches(['[', ']', '(', ')', '<', '>', '.', '…', '-']);
    let is_dots = core.is_empty() && (word.contains("..") || word.contains('…'));
    if line.contains(" frames elided") || is_dots || (core == "snip" && core != word) {
        Token::Elided
    } else if line.contains("```") || line.trim_start_matches([' ', '>']).starts_with("~~~") {
        Token::Fence
    } else {
        Token::Text
    }
}
