//! Values that their name gives away: `password=…`, `"token": "…"`, `--api-key …`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::finding::{Finding, Kind, MARK};
use super::key_name::{self, Meaning};
use super::scan::{
    LOOKAHEAD, ends_line, ends_word, is_name_byte, looks_random, names_go_file, run_end, run_start,
    skip_blanks, skip_colours, skip_spaces, word_end,
};
use super::value::{Quote, bare_end, lines_of};
use super::yaml;

const LONGEST_NAME: usize = 64;
const SHORTEST_RANDOM_VALUE: usize = 12;

/// Values that say there is no secret here, or that are replaced already.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?:
            (?i: true | false | yes | no | null | nil | none | undefined | string | eof | redacted
               | empty | invalid | expired | missing | required | fatal ) \.?
          | [*.|>{(\[-]+ | %[sqv] | <[\w\ -]+> | \(sensitive.* | \$[A-Z_]+
          | \$\{.*\}.* | \$\(.*\).* | \{\{.*\}\}.*
          | 0x[0-9a-f]{1,16}\??    # a pointer or a frame's argument
          | -----BEGIN.*           # left to the rule for PEM blocks
        )$",
    )
});
/// The first word of a placeholder or of a Go value, where no quotes say that it is a string.
static PLACEHOLDER_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:<[\w-]+$|\$[{(]|\{\{|\(\*|&?[\w.]*\{.*:|map\[)"));
/// What follows a name in `name: DB_PASSWORD, value: …`, as Kubernetes lists variables.
static VALUE_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:[,\s]|\\+n){1,40}(?:\\*")?[vV]alue(?:\\*")?"#));
/// What Go and Python print between a name and its value.
static VALUE_OPENER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:\[\]string\{|\[ ?)?(?:([ub])\\*['"])?"#));

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("the pattern is valid")
}

/// What stands between a name and its value, by how surely it makes an assignment.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    /// `name=value`, `"name": value`, `Name:value`, `<name>value`
    Firm,
    /// `name:<TAB>value`, as in a table.
    Tabbed,
    /// `name: value`, `name = value` or `--name value`, which prose and source code also have.
    Loose,
}

pub fn find(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    let name_end = run_end(text, hit.start, LONGEST_NAME, is_name_byte);
    // Most triggers are in a frame's function or path.
    if matches!(text.get(name_end), None | Some(b'(' | b')' | b'/' | b'@')) {
        return None;
    }
    let name = run_start(text, hit.start, LONGEST_NAME, is_name_byte)..name_end;
    let (separator, start) = separator_after(text, &name)?;
    let before = &text[..name.start];
    let is_query_parameter = [b"?".as_slice(), b"&", b"&amp;"]
        .iter()
        .any(|start| before.ends_with(start))
        || text[name.clone()].starts_with(b"u0026");
    let meaning = key_name::meaning(&text[name.clone()], is_query_parameter)?;
    if let Meaning::Secret(kind) | Meaning::SecretIfRandom(kind) = meaning
        && let Some(lines) = yaml::value_below(text, name.start, start)
    {
        return Finding::in_parts(kind, lines);
    }
    let start = skip_opener(text, skip_colours(text, start))?;
    let quote = Quote::at(text, start);
    let start = start + quote.map_or(0, Quote::width);
    if quote.is_some_and(|quote| closes_outer_string(text, quote, start)) {
        return None;
    }
    let (kind, start) = match meaning {
        Meaning::Secret(kind) | Meaning::SecretIfRandom(kind) => (kind, start),
        Meaning::Authorization => (Kind::Token, skip_scheme(text, start)),
        Meaning::Cookies => return cookies(text, start),
    };
    if text[start..].starts_with(MARK.as_bytes()) {
        return None;
    }
    let is_secret = |value: &[u8]| {
        let head = &value[..value.len().min(LOOKAHEAD)];
        let is_random = head.len() >= SHORTEST_RANDOM_VALUE && looks_random(head);
        let is_path = match kind {
            Kind::Password => head.starts_with(b"/") && text[name.clone()].ends_with(b"PWD"),
            _ => is_file_path(head),
        };
        let is_placeholder =
            PLACEHOLDER.is_match(head) || (quote.is_none() && PLACEHOLDER_START.is_match(head));
        !(head.is_empty() || is_path || names_go_file(head) || is_placeholder)
            && (is_random || !matches!(meaning, Meaning::SecretIfRandom(_)))
    };

    if let Some(end) = quote.and_then(|quote| quote.content_end(text, start))
        && !names_go_file(&text[start..end])
    {
        return is_secret(&text[start..end])
            .then(|| Finding::in_parts(kind, lines_of(text, start..end)))?;
    }
    let head = start..bare_end(text, start, LOOKAHEAD);
    let has_scheme = meaning == Meaning::Authorization && follows_scheme(text, start);
    let is_firm = separator == Separator::Firm || quote.is_some() || has_scheme;
    if !is_secret(&text[head.clone()]) {
        return None;
    }
    if !is_firm && is_test_verdict(text, &name, &head) {
        return None;
    }
    if !is_firm && kind == Kind::Password && starts_line(text, name.start) {
        let end = run_end(text, start, LOOKAHEAD, |b| {
            b.is_ascii_alphanumeric() || b == b' '
        });
        if end > head.end && ends_line(text, end) {
            return Some(Finding::new(kind, start..end));
        }
    }
    (is_firm || !is_prose(text, &name, separator, &head, kind))
        .then(|| Finding::new(kind, start..bare_end(text, start, usize::MAX)))
}

/// Reads what joins a name to its value, and says where the value starts.
fn separator_after(text: &[u8], name: &Range<usize>) -> Option<(Separator, usize)> {
    let closing_quote = Quote::at(text, name.end);
    let mut at = skip_colours(text, name.end + closing_quote.map_or(0, Quote::width));
    let next_word = run_end(text, at, LOOKAHEAD, |byte| {
        byte <= b' ' || b",\\n\"".contains(&byte)
    });
    if matches!(text.get(next_word), Some(b'v' | b'V'))
        && let Some(field) = VALUE_FIELD.find(window(text, at))
    {
        at += field.end();
    }
    let sign = skip_blanks(text, at);
    let sign_end = match &text[sign..] {
        [b'=', b'=', ..] | [b':', b':' | b'/', ..] => return None,
        [b'=', b'>', ..] | [b':', b'=', ..] => sign + 2,
        [b'=' | b':', ..] => sign + 1,
        [b'>', ..] if text[..name.start].ends_with(b"<") => sign + 1,
        [next, ..] if *next != b'-' && sign > at && is_flag(&text[name.clone()]) => {
            return Some((Separator::Loose, sign));
        }
        _ => return None,
    };
    let sign_end = skip_colours(text, sign_end);
    let start = skip_blanks(text, sign_end);
    if start == sign_end || closing_quote.is_some() {
        return Some((Separator::Firm, start));
    }
    // In `password= user=ann` the password is empty.
    let is_empty = sign == at && text[sign] == b'=';
    let separator = match start == skip_spaces(text, sign_end) {
        true => Separator::Loose,
        false => Separator::Tabbed,
    };
    (!is_empty).then_some((separator, start))
}

/// Whether the quote before `start` ends the string that the name is in, as in
/// `{"msg":"enter password:","user":"ann"}`, and does not open a value such as `",abc"`. The next
/// quote tells: after a value comes a delimiter, and after the opening of a string, its text.
fn closes_outer_string(text: &[u8], quote: Quote, start: usize) -> bool {
    if !matches!(text.get(start), Some(b',' | b'}' | b']' | b')' | b' ')) {
        return false;
    }
    let near = &text[..text.len().min(start + LOOKAHEAD)];
    quote.content_end(near, start).is_none_or(|end| {
        let after = end + quote.width();
        let is_closed = text
            .get(after)
            .is_some_and(|byte| b",;.:})] \t".contains(byte))
            || ends_line(text, after)
            || Quote::at(text, after).is_some_and(|next| next.width() < quote.width());
        let is_between_strings = (text[start..end].iter()).all(|byte| b", {}[]".contains(byte));
        !is_closed || is_between_strings
    })
}

/// Whether `PASS: …` is a test runner speaking, not a setting on a line of its own.
fn is_test_verdict(text: &[u8], name: &Range<usize>, value: &Range<usize>) -> bool {
    text[name.clone()] == *b"PASS"
        && (text[..name.start].ends_with(b"--- ")
            || text[value.clone()].starts_with(b"Test")
            || !(ends_line(text, value.end) || Quote::at(text, value.end).is_some()))
}

fn window(text: &[u8], from: usize) -> &[u8] {
    &text[from..text.len().min(from + LOOKAHEAD)]
}

/// Base64 may start with a slash too, but has no dot.
fn is_file_path(value: &[u8]) -> bool {
    matches!(value, [b'/', ..] | [b'~' | b'.', b'/', ..]) && value.contains(&b'.')
}

fn is_flag(name: &[u8]) -> bool {
    name.starts_with(b"-")
}

fn skip_opener(text: &[u8], at: usize) -> Option<usize> {
    if text[at..].starts_with(MARK.as_bytes()) {
        return None;
    }
    let opener = VALUE_OPENER.captures(window(text, at))?;
    let length = opener.get(1).or(opener.get(0))?.end();
    Some(at + length)
}

const SCHEMES: [&str; 7] = [
    "basic ",
    "bearer ",
    "token ",
    "negotiate ",
    "ntlm ",
    "apikey ",
    "bot ",
];

fn skip_scheme(text: &[u8], at: usize) -> usize {
    let scheme = SCHEMES.iter().find(|scheme| {
        (text.get(at..at + scheme.len())).is_some_and(|s| s.eq_ignore_ascii_case(scheme.as_bytes()))
    });
    at + scheme.map_or(0, |scheme| scheme.len())
}

fn follows_scheme(text: &[u8], at: usize) -> bool {
    (SCHEMES
        .iter()
        .filter_map(|scheme| at.checked_sub(scheme.len())))
    .any(|start| skip_scheme(text, start) == at)
}

/// `name=value; name=value`, all of it.
fn cookies(text: &[u8], start: usize) -> Option<Finding> {
    let name_end = run_end(text, start, LONGEST_NAME, is_name_byte);
    if name_end == start || text.get(name_end) != Some(&b'=') {
        return None;
    }
    let mut end = word_end(text, start, usize::MAX);
    while text[..end].ends_with(b";") && text.get(end) == Some(&b' ') && !ends_word(text, end + 1) {
        end = word_end(text, end + 1, usize::MAX);
    }
    let end = run_start(text, end, LOOKAHEAD, |byte| b",)]}".contains(&byte));
    Some(Finding::new(Kind::Cookie, start..end))
}

fn starts_line(text: &[u8], at: usize) -> bool {
    let indent = run_start(text, at, LOOKAHEAD, |byte| byte == b' ');
    matches!(text[..indent].last(), None | Some(b'\n'))
}

/// Whether the word after a loose separator is part of a sentence or of code, as in
/// `invalid token: unexpected end` or `token := parse(input)`.
fn is_prose(
    text: &[u8],
    name: &Range<usize>,
    separator: Separator,
    value: &Range<usize>,
    kind: Kind,
) -> bool {
    let word = &text[value.clone()];
    let is_call = text.get(run_end(text, value.start, LOOKAHEAD, is_name_byte)) == Some(&b'(');
    if word.ends_with(b":") || is_call {
        return true;
    }
    if separator == Separator::Tabbed || (looks_random(word) && word.len() >= 6) {
        return false;
    }
    let is_last = {
        let next = skip_spaces(text, value.end);
        ends_line(text, next) || (next == value.end) || matches!(text[next], b'-' | b'#')
    };
    let follows_word =
        matches!(text[..name.start], [.., letter, b' '] if letter.is_ascii_alphabetic());
    let is_plain_name = text[name.start + 1..name.end]
        .iter()
        .all(u8::is_ascii_lowercase);
    if is_flag(&text[name.clone()]) {
        // `--password is required`
        return !is_last && word.iter().all(u8::is_ascii_lowercase) && word.len() < 6;
    }
    !is_last || (kind != Kind::Password && is_plain_name && (follows_word || word.len() < 6))
}
