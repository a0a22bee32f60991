//! The messages that Go's runtime prints: their classes, and their variable parts.

use std::sync::LazyLock;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till};
use nom::character::complete::{char, i64 as integer};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Class;
use super::list_file::entries;

const RUNTIME_ERROR: &str = "runtime error: ";

/// A line of `runtime_messages.txt`.
struct ListedMessage {
    class: Class,
    words: &'static str,
    is_whole: bool,
    counts_anywhere: bool,
}

static LISTED_MESSAGES: LazyLock<Vec<ListedMessage>> = LazyLock::new(|| {
    let wording = |entry: &'static str| {
        let (class, rest) = entry.split_once(' ')?;
        let (shape, words) = rest.split_once(' ')?;
        Some(ListedMessage {
            class: class.parse().ok()?,
            words,
            is_whole: shape.ends_with('='),
            counts_anywhere: shape.starts_with('A'),
        })
    };
    entries(include_str!("runtime_messages.txt"))
        .map(|entry| wording(entry).expect("a valid line in runtime_messages.txt"))
        .collect()
});

/// The variable parts of a runtime message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct MessageParts {
    /// The type that the value has; `nil` for an empty interface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub have: Option<String>,
    /// The type that the code asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub want: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<i64>,
    /// A slice expression's bounds, such as `:5`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<i64>,
}

/// A message of the runtime.
#[derive(Debug, PartialEq, Eq)]
pub struct RuntimeMessage<'a> {
    pub class: Class,
    /// The message without whatever a logger put after it.
    pub text: &'a str,
    pub parts: MessageParts,
}

/// Recognises the runtime's message at the start of `text`, even a chopped one.
pub fn at_start(text: &str) -> Option<RuntimeMessage<'_>> {
    let body = text.strip_prefix(RUNTIME_ERROR).unwrap_or(text);
    let has_prefix = body.len() < text.len();
    let mut parts = MessageParts::default();
    let is_chopped =
        |words: &str| body.len() >= if has_prefix { 7 } else { 18 } && words.starts_with(body);
    let wording = LISTED_MESSAGES
        .iter()
        .find(|wording| match body.strip_prefix(wording.words) {
            Some(rest) => {
                !(wording.is_whole
                    && rest.starts_with(char::is_alphanumeric)
                    && wording.words.len() < 16)
            }
            None => is_chopped(wording.words),
        });
    let Some(wording) = wording else {
        return has_prefix.then_some(RuntimeMessage {
            class: Class::RuntimeOther,
            text,
            parts,
        });
    };
    let rest = body.get(wording.words.len()..).unwrap_or("");
    let after = match wording.class {
        _ if wording.is_whole => rest,
        Class::NilDereference if !rest.contains(" called using nil ") => return None,
        Class::IndexOutOfRange | Class::SliceBounds => bounds(rest, wording.class, &mut parts),
        Class::InterfaceConversion => conversion(rest, &mut parts).unwrap_or(""),
        Class::Unhashable => {
            let (name, after) = type_name(rest.trim_start_matches([':', ' ']));
            parts.have = Some(name.to_owned()).filter(|name| !name.is_empty());
            after
        }
        _ => "",
    };
    Some(RuntimeMessage {
        class: wording.class,
        text: &text[..text.len() - after.len()],
        parts,
    })
}

/// Whether only the runtime would panic with this message, since a program may well say
/// "out of memory" or "index out of range" itself.
pub fn is_runtime_panic(known: &RuntimeMessage) -> bool {
    let is_generic = matches!(
        known.class,
        Class::OutOfMemory
            | Class::StackOverflow
            | Class::IndexOutOfRange
            | Class::DivideByZero
            | Class::Signal
            | Class::DataRace
            | Class::GoroutineDump
    );
    !is_generic || known.text.starts_with(RUNTIME_ERROR)
}

/// Where the first message of the runtime starts in a line.
pub fn find(line: &str) -> Option<usize> {
    let prefixed = line
        .match_indices(RUNTIME_ERROR)
        .map(|(at, _)| at)
        .take(8)
        .find(|&at| {
            // C's sanitizers and several interpreters use the same prefix.
            let rest = &line[at + RUNTIME_ERROR.len()..];
            let is_go = [
                "cgo ",
                "negative shift",
                "range function",
                "cannot convert slice",
                "unsafe.",
                "integer overflow",
                "floating point error",
            ];
            at_start(&line[at..]).is_some_and(|known| {
                !matches!(
                    known.class,
                    Class::RuntimeOther | Class::StackOverflow | Class::OutOfMemory | Class::Signal
                )
            }) || is_go.iter().any(|words| rest.starts_with(words))
        });
    static ANYWHERE: LazyLock<aho_corasick::AhoCorasick> = LazyLock::new(|| {
        let words = LISTED_MESSAGES
            .iter()
            .filter(|wording| wording.counts_anywhere)
            .map(|wording| wording.words);
        let mut builder = aho_corasick::AhoCorasick::builder();
        builder
            .match_kind(aho_corasick::MatchKind::LeftmostFirst)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA));
        builder.build(words).expect("a small set of words")
    });
    prefixed
        .or_else(|| ANYWHERE.find(line).map(|found| found.start()))
        .or_else(|| {
            // Any program may say "index out of range", but only the runtime adds these numbers.
            const WORDS: &str = "index out of range [";
            let at = line.contains(WORDS).then(|| line.find(WORDS))??;
            at_start(&line[at..])?.parts.index.map(|_| at)
        })
}

/// Reads ` [5] with length 3` or ` [:5] with capacity 3`, and gives what follows.
fn bounds<'a>(input: &'a str, class: Class, parts: &mut MessageParts) -> &'a str {
    let limit = (
        preceded(tag(" with "), alt((tag("length "), tag("capacity ")))),
        integer,
    );
    let inside = take_till(|c: char| !(c.is_ascii_digit() || c == ':' || c == '-'));
    let parsed: IResult<_, _> = (delimited(tag(" ["), inside, char(']')), opt(limit)).parse(input);
    let Ok((rest, (inside, limit))) = parsed else {
        return input;
    };
    match class {
        Class::IndexOutOfRange => parts.index = inside.parse().ok(),
        _ => parts.bounds = Some(inside.to_owned()),
    }
    match limit {
        Some(("length ", length)) => parts.length = Some(length),
        Some((_, capacity)) => parts.capacity = Some(capacity),
        None => {}
    }
    rest
}

/// Reads `I is T, not U` or `T is not I: missing method M`, and gives what follows.
fn conversion<'a>(input: &'a str, parts: &mut MessageParts) -> Option<&'a str> {
    let (subject, rest) = input.split_once(" is ")?;
    if let Some((want, rest)) = rest
        .strip_prefix("not ")
        .and_then(|rest| rest.split_once(": missing method "))
    {
        let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        parts.have = Some(subject.to_owned());
        parts.want = Some(want.to_owned());
        parts.missing_method = Some(rest[..rest.len() - after.len()].to_owned());
        return Some(after);
    }
    let (have, rest) = rest.split_once(", not ")?;
    let (want, after) = type_name(rest);
    parts.have = Some(have.to_owned());
    parts.want = Some(want.to_owned());
    let remarks = [
        " (types from different scopes)",
        " (types from different packages)",
    ];
    Some(
        remarks
            .iter()
            .find_map(|remark| after.strip_prefix(remark))
            .unwrap_or(after),
    )
}

/// Splits a Go type off the start of the input.
fn type_name(input: &str) -> (&str, &str) {
    let mut depth = 0_u32;
    let end = input.char_indices().find(|&(at, c)| match c {
        '(' | '[' | '{' => {
            depth += 1;
            false
        }
        ')' | ']' | '}' if depth > 0 => {
            depth -= 1;
            false
        }
        _ if depth > 0 => false,
        ' ' => {
            let (before, after) = (&input[..at], &input[at + 1..]);
            let has_result = before.ends_with(')') && !after.starts_with("(types from");
            !(has_result
                || ["interface", "struct", "chan", "chan<-"]
                    .iter()
                    .any(|word| before.ends_with(word)))
        }
        _ => !(c.is_alphanumeric() || matches!(c, '.' | '*' | '_' | '/' | '<' | '-' | '·')),
    });
    let name = input[..end.map_or(input.len(), |(at, _)| at)].trim_end_matches(['.', ' ']);
    input.split_at(name.len())
}
