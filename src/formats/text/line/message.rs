//! The lines that say what went wrong.

use std::borrow::Cow;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_while1};
use nom::character::complete::{char, digit1, hex_digit1, space1};
use nom::combinator::{opt, recognize};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use super::token::{Location, LocationStyle, MessageKind, MessageLine, Token, TokenMatch};
use crate::crash::Signal;
use crate::formats::text::quoted::quoted_at;
use crate::formats::text::search::{clip, seek};
use crate::go::list_file::entries;
use crate::go::runtime_message;

/// The names that structured logs give to a panic's value, the likeliest first.
const VALUE_FIELDS: [&str; 17] = [
    "panic",
    "recover",
    "recovered",
    "panicValue",
    "panic_value",
    "panic.value",
    "r",
    "errorMessage",
    "error",
    "err",
    "error.message",
    "exception.message",
    "reason",
    "cause",
    "exception",
    "value",
    "e",
];

fn message_line<'a>(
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
            if prefix.ends_with("Observed a ") {
                return None;
            } else if !is_glued
                || runtime_message::at_start(value).is_some() && !value.starts_with("panic")
            {
                return message_line(MessageKind::Panic, value, prefix.len(), line);
            }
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
        } else if let Some(prefix) = before.strip_suffix("goroutine profile") {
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
        (seek(line, "PC=0x")?, "")
    };
    let signal = Signal {
        name: name.to_owned(),
        code: field("code="),
        address: field("addr="),
        pc: field("pc=").or_else(|| field("PC=")),
    };
    Some(TokenMatch::new(Token::Signal(signal), start, line.len()))
}

/// What recover handlers and loggers print.
pub fn find_logged<'a>(line: &'a str, location: Option<&TokenMatch>) -> Option<TokenMatch<'a>> {
    let ends_in_location = location.is_some_and(|found| {
        matches!(
            found.token,
            Token::Location(Location {
                style: LocationStyle::Plain,
                ..
            })
        )
    });
    let lower = line.to_ascii_lowercase();
    let mention = mention_end(&lower)
        .filter(|_| !ends_in_location && !line.trim_start().chars().all(char::is_alphanumeric));
    let may_have_phrase = !ends_in_location && (lower.contains("panic") || mention.is_some());
    let phrase = may_have_phrase.then_some(()).and_then(|()| {
        entries(include_str!("handler_phrases.txt"))
            .find_map(|phrase| Some((seek(&lower, phrase)?, phrase.len())))
    });
    if let Some(start) = runtime_message::find(line) {
        let kind = if mention.is_some() {
            MessageKind::Handler
        } else {
            MessageKind::RuntimeMessage
        };
        return message_line(
            kind,
            known_value(line, start),
            phrase.map_or(start, |(at, _)| at.min(start)),
            line,
        );
    }
    if let Some((start, length)) = phrase {
        let value = field_value(line).unwrap_or_else(|| value_after(&line[start + length..], true));
        return message_line(MessageKind::Handler, value, start, line);
    }
    if let Some((start, value)) = fatal_log(line) {
        return message_line(MessageKind::Logged, value, start, line);
    }
    let end = mention?;
    let value = field_value(line).unwrap_or_else(|| value_after(&line[end..], false));
    let is_label =
        lower[..end].ends_with("panic") && line[end..].starts_with(':') && !value.is_empty();
    message_line(
        if is_label {
            MessageKind::Logged
        } else {
            MessageKind::Mention
        },
        value,
        0,
        line,
    )
}

/// The runtime's message that starts at `start`, up to the end of any string that holds it.
fn known_value(line: &str, start: usize) -> Cow<'_, str> {
    let quoted = start
        .checked_sub(1)
        .and_then(|quote| quoted_at(line, quote));
    let value = quoted.map_or(Cow::Borrowed(&line[start..]), |string| string.text);
    match value {
        Cow::Borrowed(text) => without_stack_label(text).into(),
        owned => owned,
    }
}

/// Where the first word such as "panic" or "recovered" ends, outside paths and identifiers.
fn mention_end(lower: &str) -> Option<usize> {
    ["panic", "recover", "crashed"]
        .into_iter()
        .filter(|stem| lower.contains(stem))
        .find_map(|stem| {
            lower.match_indices(stem).find_map(|(start, _)| {
                let rest = lower[start..].trim_start_matches(|c: char| c.is_ascii_alphabetic());
                let in_name = lower[..start].ends_with(['/', '.', '_', '-'])
                    || lower[..start].ends_with(char::is_alphabetic)
                    || rest.starts_with(['/', '(', '_', '-'])
                    || rest
                        .strip_prefix('.')
                        .is_some_and(|ending| ending.starts_with(char::is_alphabetic));
                (!in_name).then_some(lower.len() - rest.len())
            })
        })
}

/// The value in the rest of a line that announced a panic.
fn value_after(rest: &str, follows_directly: bool) -> Cow<'_, str> {
    let separated = [": ", " -> ", " => "]
        .iter()
        .filter_map(|mark| Some(rest.find(mark)? + mark.len()))
        .min();
    let direct = rest.trim_start_matches([':', ']', '!', ',', '-', '>', ' ', '\t']);
    let opens_value = rest.starts_with([':', ']']) || direct.starts_with('"');
    let says_where = [
        "in ", "at ", "on ", "from ", "for ", "while ", "when ", "during ",
    ]
    .iter()
    .any(|word| direct.starts_with(word));
    let value = match separated {
        _ if opens_value => direct,
        Some(at) => rest[at..].trim_start(),
        None if follows_directly
            && !rest.starts_with('"')
            && !rest.ends_with(':')
            && !says_where =>
        {
            direct
        }
        None => "",
    };
    // Delve prints its type first.
    let value = value
        .strip_prefix("interface {}(")
        .and_then(|typed| typed.split_once(") "))
        .map_or(value, |(_, value)| value);
    // Kubernetes prints the value twice: `%#v (%v)`.
    if let Some(string) = quoted_at(value, 0)
        .filter(|string| value[string.end..].is_empty() || value[string.end..].starts_with(" ("))
    {
        return string.text;
    }
    let printed = value
        .strip_suffix(')')
        .and_then(|value| value.split_once("} (").or_else(|| value.split_once(") (")));
    without_stack_label(printed.map_or(value, |(_, plain)| plain)).into()
}

/// Drops the words that introduce a stack from the end of a message.
fn without_stack_label(value: &str) -> &str {
    let end = value
        .trim_end_matches([':', ',', '=', '<', '"', ' ', '\t'])
        .len();
    let closes_quote = value[end..].starts_with('"') && value[..end].matches('"').count() % 2 == 1;
    let value = &value[..end + usize::from(closes_quote)];
    let lower = value.to_ascii_lowercase();
    let label = [
        "stack trace",
        "stacktrace",
        "call stack",
        "backtrace",
        "traceback",
        "stack",
        "trace",
    ]
    .iter()
    .find_map(|label| lower.strip_suffix(label))
    .filter(|before| {
        before.is_empty()
            || before
                .trim_end()
                .ends_with([',', ';', '.', ':', '-', '|', ')', ']'])
            || before.ends_with('\t')
    });
    label.map_or(value, |before| {
        value[..before.len()].trim_end_matches([',', ';', ':', '-', '|', ' ', '\t'])
    })
}

/// The panic's value among a structured record's fields: `error="boom"` or `"panic": "boom"`.
pub fn field_value(line: &str) -> Option<Cow<'_, str>> {
    VALUE_FIELDS.into_iter().find_map(|key| {
        line.match_indices(key).take(64).find_map(|(at, _)| {
            let (before, after) = (&line[..at], &line[at + key.len()..]);
            let value = match before.chars().next_back() {
                Some('"') => after.strip_prefix("\":")?.trim_start(),
                None | Some(' ' | '\t' | '[' | ',') => after.strip_prefix('=')?,
                _ => return None,
            };
            let bare = || {
                value
                    .split([' ', '\t', ']', ',', '}'])
                    .next()
                    .map(Cow::Borrowed)
            };
            let text = quoted_at(value, 0)
                .map(|string| string.text)
                .or_else(bare)?;
            (text.contains(char::is_alphanumeric)
                && !matches!(&*text, "true" | "false" | "null")
                && !text.starts_with('{'))
            .then_some(text)
        })
    })
}

/// `F0102 15:04:05.000000  1 main.go:12] message`
fn fatal_log(line: &str) -> Option<(usize, &str)> {
    memchr::memchr_iter(b'F', line.as_bytes())
        .take(16)
        .find_map(|start| {
            let time = (
                digit1,
                char(':'),
                digit1,
                char(':'),
                digit1,
                opt((char('.'), digit1)),
            );
            let head: IResult<_, _> = (
                char('F'),
                digit1,
                space1,
                time,
                space1,
                take_till(|c| c == ']'),
                char(']'),
            )
                .parse(&line[start..]);
            Some((start, head.ok()?.0.trim_start()))
        })
}
