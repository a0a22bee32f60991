//! Frames that take one line and have no argument list: those that Bugsnag and Go's telemetry
//! print, and those that people shorten by hand.

use super::call::{bare_name, is_surely_go};
use super::token::Name;
use crate::formats::text::prose::is_log_prefix;

/// A frame's line has a name, a file and at most a short remark.
const LONGEST: usize = 2048;
const MOST_PREFIX_WORDS: usize = 12;

#[derive(Debug)]
pub struct OneLineFrame<'a> {
    pub name: Name<'a>,
    /// Empty where the line has none.
    pub file: &'a str,
    pub line: Option<u32>,
    /// False for `cart/cart.go:12 word`, which may as well be a line of a log.
    pub is_sure: bool,
}

pub fn one_line_frame(text: &str) -> Option<OneLineFrame<'_>> {
    let has_place = [".go", ".s:", ":+", ":=", ":-"]
        .iter()
        .any(|mark| text.contains(mark));
    if text.len() > LONGEST || !has_place {
        return None;
    }
    without_prefixes(text).find_map(frame)
}

fn frame(text: &str) -> Option<OneLineFrame<'_>> {
    if let Some(frame) = telemetry_frame(text) {
        return Some(frame);
    }
    let mut words =
        (text.split_whitespace()).filter(|word| !matches!(*word, "at" | "in" | "-" | "@"));
    let (first, second) = (words.next()?, words.next()?);
    let remark = words.next();
    if let Some((file, line)) = place(second) {
        let name = whole_name(first)
            .filter(|name| is_surely_go(&name.text) || name.text.contains('.') && line.is_some())?;
        let is_remark =
            |word: &str| !word.starts_with(char::is_alphanumeric) && !word.starts_with("+0x");
        return remark.is_none_or(is_remark).then_some(OneLineFrame {
            name,
            file,
            line,
            is_sure: true,
        });
    }
    let (file, line) = place(first).filter(|(_, line)| line.is_some() && remark.is_none())?;
    let unbracketed = second
        .strip_prefix('(')
        .and_then(|inner| inner.strip_suffix(')'));
    let name = whole_name(unbracketed.unwrap_or(second))?;
    let is_sure = name.text.starts_with("(*") || name.text == "gopanic" || is_surely_go(&name.text);
    Some(OneLineFrame {
        name,
        file,
        line,
        is_sure,
    })
}

/// A line that is nothing but the qualified name of a Go function.
pub fn lone_name(text: &str) -> Option<Name<'_>> {
    without_prefixes(text)
        .find_map(whole_name)
        .filter(|name| is_surely_go(&name.text))
}

/// `in Store.Put`, which follows each location in gocheck's layout.
pub fn name_after_in(text: &str) -> Option<Name<'_>> {
    without_prefixes(text).find_map(|text| whole_name(text.strip_prefix("in ")?))
}

/// The line, and what is left of it after each bullet or logger's prefix that it may start with.
fn without_prefixes(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim();
    let ends = (text.match_indices([' ', '\t']).map(|(space, _)| space + 1))
        .filter(|&end| !text[end..].starts_with([' ', '\t']));
    let is_prefix = |prefix: &str| {
        !prefix.contains(char::is_alphabetic) || is_log_prefix(prefix) && !prefix.contains(".go")
    };
    (std::iter::once(0).chain(ends).take(MOST_PREFIX_WORDS))
        .filter(move |&end| is_prefix(&text[..end]))
        .map(|end| &text[end..])
}

fn whole_name(word: &str) -> Option<Name<'_>> {
    let word = word.trim_start_matches(['.', '…']).trim_start_matches('/');
    let (start, name) = bare_name(word)?;
    (start == 0
        && !word.contains(' ')
        && word.ends_with(|c: char| c.is_alphanumeric() || matches!(c, ')' | ']')))
    .then_some(name)
}

/// `cart.go`, `cart.go:12` or `(cart.go:12)`.
fn place(word: &str) -> Option<(&str, Option<u32>)> {
    let word = word.trim_start_matches('(').trim_end_matches([')', ':']);
    let numbered = word
        .rsplit_once(':')
        .and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
    let (file, line) = numbered.unwrap_or((word, None));
    (file.ends_with(".go") || file.ends_with(".s") && line.is_some()).then_some((file, line))
}

/// `pkg.F:+3,+0x1c` counts lines from the function's start, and `pkg.F:=83` from the file's. A
/// link around it may give the place: `[…](https://…:pkg/f.go;l=83)`.
fn telemetry_frame(text: &str) -> Option<OneLineFrame<'_>> {
    let (label, link) = match text.strip_prefix("[`") {
        Some(linked) => linked.split_once("`](")?,
        None => (text.trim_matches('`'), ""),
    };
    let (name, position) = label.rsplit_once(':')?;
    let position = position
        .split_once(",+0x")
        .map_or(position, |(line, _)| line);
    let number: u32 = position.strip_prefix(['+', '-', '='])?.parse().ok()?;
    let name = whole_name(name).filter(|name| is_surely_go(&name.text))?;
    let linked = link.trim_end_matches(')').rsplit_once(";l=");
    let file = linked.and_then(|(address, _)| address.rsplit(':').next());
    let line = linked.and_then(|(_, line)| line.parse().ok());
    Some(OneLineFrame {
        name,
        file: file.filter(|file| !file.starts_with("//")).unwrap_or(""),
        line: line.or(position.starts_with('=').then_some(number)),
        is_sure: true,
    })
}
