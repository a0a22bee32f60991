//! The lines in which the runtime says what went wrong.

use std::borrow::Cow;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{digit1, hex_digit1, space1};
use nom::combinator::recognize;
use nom::sequence::preceded;
use nom::{IResult, Parser};

use super::token::{MessageKind, MessageLine, Token, TokenMatch};
use crate::crash::Signal;
use crate::formats::text::search::{clip, seek};
use crate::go::runtime_message;

/// A message that covers the line from `start` on.
pub fn message_line<'a>(
    kind: MessageKind,
    value: impl Into<Cow<'a, str>>,
    start: usize,
    line: &str,
) -> Option<TokenMatch<'a>> {
    Some(TokenMatch::new(
        Token::Message(MessageLine {
            kind,
            value: value.into(),
        }),
        start,
        line.len(),
    ))
}

/// What the runtime itself prints first.
pub fn find_printed(line: &str) -> Option<TokenMatch<'_>> {
    for colon in memchr::memchr_iter(b':', line.as_bytes()) {
        let (before, after) = (&line[..colon], &line[colon + 1..]);
        if !(after.is_empty() || after.starts_with([' ', '\t'])) {
            continue;
        }
        let value = after.trim_start();
        if let Some(prefix) = before.strip_suffix("panic") {
            let is_glued = prefix
                .trim_end_matches('_')
                .ends_with(|c: char| c.is_lowercase() || c == '/');
            // `gopanic: …` names a frame in gin's layout; `Loadingpanic: …` follows a line with no end.
            let is_function = value.is_empty()
                || ["go", "sig", "do", "re", "no", "on", "_", "/"]
                    .iter()
                    .any(|start| prefix.ends_with(start));
            if prefix.ends_with("Observed a ") {
                return None;
            } else if !is_glued
                || !is_function && !value.starts_with("panic")
                || runtime_message::at_start(value).is_some() && !value.starts_with("panic")
            {
                return message_line(MessageKind::Panic, value, prefix.len(), line);
            }
        } else if let Some((kind, start)) = without_first_letter(before) {
            return message_line(kind, value, start, line);
        } else if let Some(prefix) = before.strip_suffix("fatal error") {
            // A wrapper may say `fatal error: ` of a program that panicked.
            if !value.starts_with("panic: ") {
                return message_line(MessageKind::Fatal, value, prefix.len(), line);
            }
        } else if let Some(prefix) = before
            .strip_suffix("throw")
            .filter(|_| runtime_message::at_start(value).is_some())
        {
            return message_line(MessageKind::Fatal, value, prefix.len(), line);
        } else if let Some(prefix) = before
            .strip_suffix("WARNING")
            .filter(|_| value.starts_with("DATA RACE"))
        {
            return message_line(MessageKind::Race, "DATA RACE", prefix.len(), line);
        } else if let Some(prefix) = ["goroutine profile", "goroutineleak profile"]
            .iter()
            .find_map(|name| before.strip_suffix(name))
        {
            return message_line(
                MessageKind::Signal,
                &line[prefix.len()..],
                prefix.len(),
                line,
            );
        } else if before.ends_with(|c: char| c.is_ascii_uppercase()) {
            let name = before
                .rsplit(|c: char| !c.is_ascii_uppercase())
                .next()
                .unwrap_or(before);
            let start = colon - name.len() + name.find("SIG").unwrap_or(0);
            if name.contains("SIG")
                && !line[..start].ends_with("signal ")
                && runtime_message::at_start(&line[start..]).is_some()
            {
                return message_line(MessageKind::Signal, &line[start..], start, line);
            }
        }
    }
    let start = seek(line, "Exception 0x")?;
    let words: IResult<_, _> = recognize((
        tag("Exception "),
        hex,
        space1,
        hex,
        space1,
        hex,
        space1,
        hex,
    ))
    .parse(&line[start..]);
    message_line(MessageKind::Signal, words.ok()?.1, start, line)
}

/// `anic` or `atal error` at the start of a line, where copying lost the first letter, and its place.
fn without_first_letter(before_colon: &str) -> Option<(MessageKind, usize)> {
    let word = before_colon.trim_start_matches('`');
    let kind = match word {
        "anic" => MessageKind::Panic,
        "atal error" => MessageKind::Fatal,
        _ => return None,
    };
    Some((kind, before_colon.len() - word.len()))
}

fn hex(input: &str) -> IResult<&str, &str> {
    recognize((tag("0x"), hex_digit1)).parse(input)
}

/// `[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x1]` and `PC=0x1 m=0 sigcode=1`.
pub fn find_signal(line: &str) -> Option<TokenMatch<'_>> {
    let field = |key: &str| {
        let value: IResult<_, _> = alt((hex, digit1)).parse(line.split_once(key)?.1);
        Some(clip(value.ok()?.1, 32).to_owned())
    };
    let (start, name) = if let Some(start) = seek(line, "[signal ") {
        let name = alt((
            hex,
            recognize((tag("SIG"), take_while1(|c: char| c.is_ascii_uppercase()))),
        ));
        let parsed: IResult<_, _> = preceded(tag("[signal "), name).parse(&line[start..]);
        (start, clip(parsed.ok()?.1, 32))
    } else {
        // gocheck ends its own message with `(PC=0x1)`.
        (
            seek(line, "PC=0x").filter(|&at| !line[..at].ends_with('('))?,
            "",
        )
    };
    let signal = Signal {
        name: name.to_owned(),
        code: field("code="),
        address: field("addr="),
        pc: field("pc=").or_else(|| field("PC=")),
    };
    Some(TokenMatch::new(Token::Signal(signal), start, line.len()))
}
