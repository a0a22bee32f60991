//! The fields of a structured record that tell of a panic: `error="boom"` or `"level": "panic"`.

use std::borrow::Cow;

use crate::formats::text::quoted::quoted_at;

/// The names that structured logs give to a panic's value, the likeliest first.
const VALUE_FIELDS: [&str; 19] = [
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
    "Error",
    "PanicError",
    "error.message",
    "exception.message",
    "reason",
    "cause",
    "exception",
    "value",
    "e",
];

/// The panic's value among a record's fields.
pub fn field_value(line: &str) -> Option<Cow<'_, str>> {
    VALUE_FIELDS.into_iter().find_map(|key| field(line, key))
}

/// The message of a record whose level is panic. It is also the value that the logger panics with.
pub fn panic_level_message(line: &str) -> Option<Cow<'_, str>> {
    let level = ["level", "lvl", "severity"]
        .into_iter()
        .find_map(|key| field(line, key))?;
    (level.split(' ').next()?.eq_ignore_ascii_case("panic"))
        .then(|| field(line, "msg").or_else(|| field(line, "message")))?
}

fn field<'a>(line: &'a str, key: &str) -> Option<Cow<'a, str>> {
    line.match_indices(key).take(64).find_map(|(at, _)| {
        let (before, after) = (&line[..at], &line[at + key.len()..]);
        let value = match before.chars().next_back() {
            Some('"') => after.strip_prefix("\":")?.trim_start(),
            None | Some(' ' | '\t' | '[' | ',') => after.strip_prefix('=')?,
            _ => return None,
        };
        let text = quoted_at(value, 0).map_or_else(|| unquoted(value).into(), |string| string.text);
        (text.contains(char::is_alphanumeric)
            && !matches!(&*text, "true" | "false" | "null")
            && !text.starts_with('{'))
        .then_some(text)
    })
}

/// A value with no quotes runs to the next key.
fn unquoted(rest: &str) -> &str {
    let value = &rest[..rest.find(['\t', ']', ',', '}']).unwrap_or(rest.len())];
    let first_word = value.find(' ').unwrap_or(value.len());
    let next_key = value[first_word..]
        .find('=')
        .and_then(|equals| value[..first_word + equals].rfind(' '));
    &value[..next_key.unwrap_or(first_word)]
}
