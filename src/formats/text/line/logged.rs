//! The lines in which a recover handler or a logger says what went wrong.

use std::borrow::Cow;

use nom::bytes::complete::take_till;
use nom::character::complete::{char, digit1, space1};
use nom::combinator::opt;
use nom::{IResult, Parser};

use super::fields::{field_value, panic_level_message};
use super::printed::message_line;
use super::token::{Location, LocationStyle, MessageKind, Token, TokenMatch};
use crate::formats::text::quoted::quoted_at;
use crate::formats::text::search::seek;
use crate::go::list_file::entries;
use crate::go::runtime_message;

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
    let phrase = may_have_phrase.then(|| handler_phrase(&lower)).flatten();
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
    if let Some(value) = workflow_panic(line) {
        return message_line(MessageKind::Handler, value, 0, line);
    }
    if let Some((start, length)) = phrase {
        let value = field_value(line).unwrap_or_else(|| value_after(&line[start + length..], true));
        return message_line(MessageKind::Handler, value, start, line);
    }
    if let Some((start, value)) = fatal_log(line).or_else(|| compiler_failure(line)) {
        return message_line(MessageKind::Logged, value, start, line);
    }
    let end = mention?;
    if let Some(value) =
        panic_level_message(line).or_else(|| panic_level_column(line).map(Cow::Borrowed))
    {
        return message_line(MessageKind::PanicLevel, value, 0, line);
    }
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

/// The start and length of a phrase of `handler_phrases.txt`, in a line in lower case.
fn handler_phrase(lower: &str) -> Option<(usize, usize)> {
    entries(include_str!("handler_phrases.txt"))
        .find_map(|phrase| Some((seek(lower, phrase)?, phrase.len())))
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
    // gocheck prints an address last, and Delve the type first.
    let value = value
        .rsplit_once(" (PC=0x")
        .map_or(value, |(value, _)| value);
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

/// `./a.go:8:2: internal compiler error: message`: the Go compiler's own crash.
fn compiler_failure(line: &str) -> Option<(usize, &str)> {
    const WORDS: &str = "internal compiler error: ";
    let start = seek(line, WORDS)?;
    Some((start, &line[start + WORDS.len()..]))
}

/// The value before `coroutine root [panic]:`, which Temporal and Cadence print in the place of a
/// goroutine's header. Their plain logger separates keys and values by spaces alone.
fn workflow_panic(line: &str) -> Option<Cow<'_, str>> {
    let before = line.strip_suffix(" [panic]:")?;
    let plain = || {
        let (fields, _) = before.rsplit_once(" StackTrace ")?;
        let (_, value) = fields
            .split_once(" Error ")
            .or_else(|| fields.split_once(" PanicError "))?;
        Some(
            value
                .rsplit_once(" Attempt ")
                .and_then(|(_, rest)| rest.split_once(" Error "))
                .map_or(value, |(_, value)| value)
                .into(),
        )
    };
    Some(field_value(before).or_else(plain).unwrap_or_default())
}

/// The last column of a line whose level is `PANIC`, as in zap's console format.
fn panic_level_column(line: &str) -> Option<&str> {
    let separator = ["\t", " | ", " - ", "  "]
        .into_iter()
        .find(|mark| line.contains(mark))?;
    let mut columns = line
        .split(separator)
        .map(str::trim)
        .filter(|column| !column.is_empty());
    let is_level = |column: &str| {
        column
            .trim_matches(['[', ']'])
            .eq_ignore_ascii_case("panic")
    };
    let level = columns.position(is_level)?;
    let has_time = line
        .split(separator)
        .filter(|column| !column.trim().is_empty())
        .take(level)
        .any(|column| column.contains(|c: char| c.is_ascii_digit()));
    let value = columns
        .take_while(|column| !column.starts_with("{\""))
        .last()
        .filter(|_| has_time)?;
    Some(value.trim_start_matches("- "))
}
