//! The line of a frame that names its function.

use std::borrow::Cow;

use nom::branch::alt;
use nom::bytes::complete::{is_a, tag};
use nom::character::complete::{char, hex_digit0};
use nom::combinator::{eof, recognize};
use nom::multi::many0_count;
use nom::{IResult, Parser};

use super::token::{Name, Token, TokenMatch};
use crate::formats::text::prose::{is_prose, is_sentence};
use crate::formats::text::search::{clip, seek};
use crate::go::runtime_frames::FOREIGN_FUNCTION;

pub const LONGEST_NAME: usize = 1024;

/// The runtime's own form, `pkg.(*T).Method(0x1, {0x2})`, with nothing to undo. The fast path.
pub fn plain_call(line: &str) -> Option<Name<'_>> {
    let line = line.strip_suffix(')')?;
    let open = memchr::memrchr(b'(', line.as_bytes())?;
    let (name, arguments) = (&line[..open], &line[open + 1..]);
    let in_arguments = |byte: u8| {
        byte.is_ascii_hexdigit()
            | matches!(byte, b'x' | b',' | b' ' | b'{' | b'}' | b'?' | b'.' | b'_')
    };
    let are_words = arguments
        .bytes()
        .fold(true, |all, byte| all & in_arguments(byte))
        && (arguments.is_empty() || arguments.starts_with(['0', '{', '.', '_']));
    (are_words && is_plain_name(name)).then(|| Name {
        first_argument_zero: starts_with_zero(arguments),
        ..Name::plain(name)
    })
}

/// A word with a `?` is whatever lay on the stack, and that is often zero too.
fn starts_with_zero(arguments: &str) -> Option<bool> {
    let digits = arguments.trim_start_matches('{').strip_prefix("0x")?;
    let after = digits.trim_start_matches(|c: char| c.is_ascii_hexdigit());
    (!after.starts_with(['?', '%'])).then(|| digits[..digits.len() - after.len()] == *"0")
}

/// The runtime's own `created by pkg.F in goroutine 1`, with nothing to undo. The fast path.
pub fn plain_creator(line: &str) -> Option<Name<'_>> {
    let rest = line.strip_prefix("created by ")?;
    let (name, after) = rest.split_at(memchr::memchr(b' ', rest.as_bytes()).unwrap_or(rest.len()));
    let ends_well = after.is_empty()
        || after
            .strip_prefix(" in goroutine ")
            .is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_digit()));
    (ends_well && is_plain_name(name)).then(|| Name::plain(name))
}

fn is_plain_name(name: &str) -> bool {
    let in_name = |byte: u8| {
        byte.is_ascii_alphanumeric()
            | matches!(byte, b'/' | b'.' | b'_' | b'-' | b'(' | b'*' | b')')
    };
    let is_whole = match memchr::memchr(b'(', name.as_bytes()) {
        Some(receiver) => name[receiver + 1..].starts_with('*') && name[..receiver].ends_with('.'),
        None => name == "panic" || memchr::memrchr(b'.', name.as_bytes()).is_some(),
    };
    // A fold has no early exit, so it compiles to vector instructions.
    is_whole
        && name.bytes().fold(true, |all, byte| all & in_name(byte))
        && name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.ends_with(|c: char| c.is_ascii_alphanumeric())
}

/// An argument list after its `(`: machine words in braces, to the `)` or the line's end.
fn arguments(input: &str) -> IResult<&str, &str> {
    let word = alt((
        recognize((tag("0x"), hex_digit0)),
        is_a("{}, ?._…"),
        tag("%3F"),
    ));
    recognize((
        many0_count(word),
        alt((recognize(char(')')), eof, recognize((char('0'), eof)))),
    ))
    .parse(input)
}

/// Where the argument list that opens at `open` ends, if it is one.
pub fn argument_list_end(line: &str, open: usize) -> Option<usize> {
    if !line[..open].ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | ']' | '}')) {
        return None;
    }
    let (rest, _) = arguments(&line[open + 1..]).ok()?;
    let is_receiver = rest
        .strip_prefix('.')
        .is_some_and(|method| method.starts_with(char::is_alphabetic));
    (!is_receiver).then_some(line.len() - rest.len())
}

pub fn find(line: &str) -> Option<TokenMatch<'_>> {
    if let Some(start) = seek(line, FOREIGN_FUNCTION) {
        let name = Name::plain(FOREIGN_FUNCTION);
        return Some(TokenMatch::new(Token::Call(name), start, line.len()));
    }
    let (open, end) = memchr::memrchr_iter(b'(', line.as_bytes())
        .find_map(|open| Some((open, argument_list_end(line, open)?)))?;
    let start = name_start(&line[..open]);
    let mut name = repair(&line[start..open])?;
    let has_words = line[open..end].contains("0x");

    let is_qualified = name.text.contains('.') || name.text == "panic";
    name.repaired |= !line[..end].ends_with(')');
    name.first_argument_zero = starts_with_zero(&line[open + 1..end]);
    (is_qualified && (has_words || !goes_on_in_prose(&line[end..])))
        .then(|| TokenMatch::new(Token::Call(name), start, end))
}

/// Whether words follow that are no logger's column or field.
fn goes_on_in_prose(rest: &str) -> bool {
    let is_column = ["\t", "  ", " |"].iter().any(|gap| rest.starts_with(gap))
        || rest.starts_with(',') && !rest.starts_with(", ");
    let is_field = rest
        .split(' ')
        .nth(1)
        .is_some_and(|word| word.len() > 2 && word.contains('='));
    rest.contains(char::is_alphanumeric) && !is_column && !is_field
}

pub fn find_creator(line: &str) -> Option<TokenMatch<'_>> {
    const OPENING: &str = "created by ";
    let start = seek(line, OPENING)?;
    let rest = line[start + OPENING.len()..].trim_start();
    let word = rest.split([' ', '\t', '"', '`']).next()?;
    let name = repair(word).filter(|name| name.text.trim_end_matches('.').contains('.'))?;
    let end = line.len() - rest.len() + word.len();
    Some(TokenMatch::new(Token::Creator(name), start, end))
}

/// The name that ends a line with no runtime argument list, and where it starts. It counts only
/// once a location follows.
pub fn bare_name(line: &str) -> Option<(usize, Name<'_>)> {
    let mut text = line.trim_end_matches([',', '"', '\'', '`', '|', ' ', '\t', ':']);
    if let Some((before, offset)) = text.rsplit_once('+')
        && let Some(offset) = offset.strip_prefix("0x")
        && offset.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        text = before.trim_end();
    }
    // Arguments that were edited, or that a debugger printed.
    let arguments = memchr::memchr_iter(b'(', text.as_bytes()).find(|&open| {
        text[..open].ends_with(|c: char| c.is_alphanumeric() || c == ']')
            && text.ends_with(')')
            && !clip(&text[open..], 256).contains("):")
    });
    let text = &text[..arguments.unwrap_or(text.len())];
    let start = name_start(text);
    let name = repair(&text[start..])?;
    (!name.text.ends_with(".go") && !name.text.ends_with('.')).then_some((start, name))
}

/// The name just before a location on its line, as in `at pkg.F (/src/f.go:12)`.
pub fn name_beside(before: &str) -> Option<Name<'_>> {
    let text = before.trim_end_matches([' ', '\t', '(']);
    let text = text
        .strip_suffix(" at")
        .or_else(|| text.strip_suffix(" in"))
        .unwrap_or(text);
    let (_, name) = bare_name(text).filter(|(start, _)| {
        !is_prose(&text[..*start])
            && !is_sentence(&text[..*start])
            && text.len() < before.len()
            && text.ends_with(|c: char| c.is_alphanumeric() || c == ')')
    })?;
    is_surely_go(&name.text).then_some(name)
}

/// Host names and versions have dots too, so a name needs a mark that only Go has.
pub fn is_surely_go(name: &str) -> bool {
    let Some((package, function)) = name
        .rsplit('/')
        .next()
        .and_then(|last| last.split_once('.'))
    else {
        return false;
    };
    let is_go = matches!(package, "main" | "runtime")
        || function.starts_with(|c: char| c == '(' || c.is_uppercase())
        || name.contains('/') && function.starts_with(char::is_alphabetic);
    is_go && !name.starts_with(|c: char| c.is_ascii_digit())
}

/// The name in `<TAB>(*T).Method: source line`, which follows a location in gin's layout.
pub fn source_line_name(body: &str) -> Option<Name<'_>> {
    let body = body.trim_start();
    let word = body
        .split_once(": ")
        .map(|(word, _)| word)
        .or_else(|| body.strip_suffix(':'))?;
    (name_start(word) == 0).then(|| repair(word)).flatten()
}

/// Where the name that ends `text` begins.
fn name_start(text: &str) -> usize {
    let floor = text.ceil_char_boundary(text.len().saturating_sub(LONGEST_NAME));
    let mut start = text.len();
    while let Some(c) = text[floor..start].chars().next_back() {
        let before = &text[floor..start - c.len_utf8()];
        let is_symbol = matches!(
            c,
            '.' | '/' | '_' | '-' | '*' | '%' | '·' | '~' | '+' | '$' | '∕' | '…'
        );
        let is_generated = c == ':'
            && (before.ends_with("type") || before.ends_with("go"))
            && text[start..].starts_with(['.', '(']);
        let opens_chopped_receiver =
            c == '(' && before.ends_with('.') && text[start..].starts_with('*');
        if c.is_alphanumeric() || is_symbol || is_generated || opens_chopped_receiver {
            start -= c.len_utf8();
        } else if let Some(open) = group_start(before, c, &text[start..]) {
            start = floor + open;
        } else {
            break;
        }
    }
    let name = &text[start..];
    let is_old_receiver = name.starts_with('*') && !name.starts_with("**");
    let trimmed = name.trim_start_matches(['-', '.', '+', '~', '$', '…']);
    text.len()
        - if is_old_receiver {
            name.len()
        } else {
            trimmed.trim_start_matches('*').len()
        }
}

/// The opening of a receiver, type arguments or a mask, which `close` ends inside a name.
fn group_start(before: &str, close: char, after: &str) -> Option<usize> {
    let open = match close {
        ')' => '(',
        ']' => '[',
        '>' => '<',
        _ => return None,
    };
    let mut depth = 0;
    let (at, _) = before.char_indices().rev().find(|&(_, c)| {
        depth += i32::from(c == close) - i32::from(c == open);
        depth < 0
    })?;
    let (outside, inside) = (&before[..at], &before[at + 1..]);
    let belongs = match close {
        ')' => {
            (after.starts_with('.') || after.starts_with("-fm"))
                && !outside.ends_with(char::is_alphanumeric)
        }
        ']' => {
            let follows_name =
                outside.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
            let ends_part = after.is_empty() || after.starts_with(['.', '-']);
            inside == "REDACTED"
                || (follows_name && (ends_part || outside.ends_with('.')) && !inside.is_empty())
        }
        _ => {
            inside
                .trim_start_matches('/')
                .starts_with(char::is_alphabetic)
                && !inside.contains(' ')
        }
    };
    belongs.then_some(at)
}

/// Undoes what Markdown does to a name, and rejects what cannot be one.
fn repair(name: &str) -> Option<Name<'_>> {
    let starts_well =
        name.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '(' | '*' | '<' | '['));
    if !starts_well
        || !name.contains(char::is_alphabetic)
        || name.len() > LONGEST_NAME
        || name.starts_with("0x")
    {
        return None;
    }
    let mut text = Cow::Borrowed(name);
    // Go puts only pointer receivers in parentheses. Two asterisks make italics and vanish, or
    // come back as underscores.
    let damaged = name
        .match_indices('(')
        .map(|(at, _)| at + 1)
        .filter(|&at| name[..at].ends_with(".(") && !name[at..].starts_with('*'))
        .filter(|&at| {
            let receiver = name[at..]
                .split_once(").")
                .map_or("", |(receiver, _)| receiver);
            receiver.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && !receiver.contains(['/', ' '])
                && !receiver
                    .split('[')
                    .next()
                    .is_some_and(|word| word.contains('.'))
        });
    for at in damaged.collect::<Vec<_>>().into_iter().rev() {
        let end = at + usize::from(name[at..].starts_with('_'));
        text.to_mut().replace_range(at..end, "*");
    }
    if text.contains('…') {
        text = text.replace('…', "...").into();
    }
    let repaired = matches!(text, Cow::Owned(_));
    Some(Name {
        text,
        repaired,
        first_argument_zero: None,
    })
}
