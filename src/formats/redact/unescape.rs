//! Passages with their escapes and markup undone, so that the rules see `password&#61;x` as
//! `password=x`. Each passage knows where its bytes came from, so the original can be edited.
//!
//! The rules themselves know `\n`, `\t` and escaped quotes, which stay as they are.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input};

use super::scan::{LOOKAHEAD, run_end, run_start, searcher};

/// How much of a long line a passage takes in, before its first escape and after its last.
const MARGIN: usize = 4096;
/// A longer stretch is read as several passages that overlap, to bound the memory for positions.
const LONGEST_PASSAGE: usize = 256 * 1024;
const LONGEST_ENTITY: usize = 10;
/// Tags that can stand within a word or between a name and its value.
const INLINE_TAGS: [&str; 13] = [
    "a", "b", "code", "em", "font", "i", "mark", "samp", "span", "strong", "tt", "u", "wbr",
];
/// How the escape character of a colour code is written. With backslashes, see `backslash`.
const ESCAPE_CHARACTERS: [&str; 4] = ["\x1b", "^[", "#033", "␛"];

/// A passage is unescaped only where one of these, or `&`, `%` or `<`, starts an escape. Each further
/// string here slows the search of every text.
///
/// Colour codes are left out: they fill some logs, and the rules skip those between a name and its
/// value anyway. The exception is `[K`, which grep puts inside words.
static OPENERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(&[
        r"\u", r"\x", r"\/", r"\_", "**", "[K", "\u{a0}", "\u{200b}", r"\0",
    ])
});
/// The first bytes of whatever `escape_at` reads.
static STARTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let starts = "&# &a &c &e &g &l &n &p &q &s &u &T \\u \\x \\0 \\e \\/ \\_ \\- \\. \\* %0 %1 %2 %3 %4 %5 \
        %6 %7 </ <a <b <c <e <f <i <m <s <t <u <w ** \x1b[ ^[ #03 ␛ \u{a0} \u{ad} \u{200b} \u{2060} \u{feff}";
    searcher(&starts.split(' ').collect::<Vec<_>>())
});

/// One escape or piece of markup.
struct Escape {
    range: Range<usize>,
    /// What it stands for: nothing, if it is markup.
    plain: Option<char>,
}

/// Some lines, or a part of one, with a layer of escapes undone.
pub struct Passage {
    pub text: Vec<u8>,
    /// Whether undoing them can have made new ones, as `&amp;#61;` does.
    pub may_hold_escapes: bool,
    start: usize,
    /// Where each escape's character is in `text`, and where the escape ends in the source.
    escapes: Vec<(Range<usize>, usize)>,
}

impl Passage {
    fn new(source: &[u8], start: usize) -> Self {
        let (mut text, mut escapes) = (Vec::with_capacity(source.len() - start), Vec::new());
        let (mut copied, mut may_hold_escapes) = (start, false);
        while let Some(escape) = next_escape(source, copied) {
            text.extend_from_slice(&source[copied..escape.range.start]);
            let plain_start = text.len();
            if let Some(plain) = escape.plain {
                text.extend_from_slice(plain.encode_utf8(&mut [0; 4]).as_bytes());
                may_hold_escapes |= "&#;\\%<>*\x1b".contains(plain);
            }
            copied = escape.range.end;
            escapes.push((plain_start..text.len(), copied));
        }
        text.extend_from_slice(&source[copied..]);
        Self {
            text,
            may_hold_escapes,
            start,
            escapes,
        }
    }

    /// The bytes of the source that a range of `text` came from, without markup at either end.
    pub fn in_source(&self, range: &Range<usize>) -> Range<usize> {
        let position = |at: usize, escapes_before: usize| match escapes_before.checked_sub(1) {
            Some(last) => {
                let (plain, source_end) = &self.escapes[last];
                source_end + at.saturating_sub(plain.end)
            }
            None => self.start + at,
        };
        let escapes = &self.escapes;
        let before_start = escapes
            .partition_point(|(plain, _)| plain.start < range.start || plain.end == range.start);
        let before_end = escapes.partition_point(|(plain, _)| plain.start < range.end);
        position(range.start, before_start)..position(range.end, before_end)
    }
}

/// The passages of a text that hold escapes.
pub fn passages(text: &[u8]) -> impl Iterator<Item = Passage> {
    let mut openers = openers(text).peekable();
    std::iter::from_fn(move || {
        let first = openers.next()?;
        let mut last = first;
        let is_near = |last: usize, at: usize| {
            let gap = &text[last..at];
            gap.len() <= MARGIN && memchr::memchr_iter(b'\n', gap).nth(1).is_none()
        };
        while let Some(at) =
            openers.next_if(|&at| at - first <= LONGEST_PASSAGE && is_near(last, at))
        {
            last = at;
        }
        let (earliest, latest) = (first.saturating_sub(MARGIN), text.len().min(last + MARGIN));
        let start =
            memchr::memrchr(b'\n', &text[earliest..first]).map_or(earliest, |at| earliest + at + 1);
        let end = memchr::memchr(b'\n', &text[last..latest]).map_or(latest, |at| last + at + 1);
        Some(Passage::new(&text[..end], start))
    })
}

/// Where the escapes start that open a passage, in order.
fn openers(text: &[u8]) -> impl Iterator<Item = usize> {
    let mut signs = memchr::memchr3_iter(b'&', b'%', b'<', text).peekable();
    let mut others = OPENERS.find_iter(text).map(|hit| hit.start()).peekable();
    let both = std::iter::from_fn(move || {
        let is_first = |at: &usize| others.peek().is_none_or(|other| at < other);
        signs.next_if(is_first).or_else(|| others.next())
    });
    both.filter(
        |&at| match (text[at], escape_at(&text[at..], text[..at].last())) {
            (b'[', _) => true,
            // An escaped colour code.
            (b'\\', Some((_, None))) => false,
            (_, escape) => escape.is_some(),
        },
    )
}

fn next_escape(text: &[u8], from: usize) -> Option<Escape> {
    STARTS
        .find_iter(Input::new(text).range(from..))
        .find_map(|hit| {
            let at = hit.start();
            let (length, plain) = escape_at(&text[at..], text[..at].last())?;
            // A string within a string doubles its backslashes.
            let start = match text[at] {
                b'\\' => run_start(text, at, (at - from).min(7), |byte| byte == b'\\'),
                _ => at,
            };
            Some(Escape {
                range: start..at + length,
                plain: plain.and_then(visible),
            })
        })
}

/// The length of the escape that `rest` starts with, and its character.
fn escape_at(rest: &[u8], before: Option<&u8>) -> Option<(usize, Option<char>)> {
    let spelling = ESCAPE_CHARACTERS
        .iter()
        .find(|it| rest.starts_with(it.as_bytes()));
    if let Some(spelling) = spelling {
        return colour(rest, spelling.len());
    }
    match rest {
        [b'&', ..] => entity(rest),
        [b'\\', ..] => backslash(rest),
        [b'%', ..] => Some((3, Some(sign(hexadecimal(rest.get(1..3)?)?)?))),
        [b'<', ..] => Some((inline_tag(rest)?, None)),
        // Bold type. More asterisks are a mask.
        [b'*', b'*', after @ ..] => {
            (before != Some(&b'*') && !after.starts_with(b"*")).then_some((2, None))
        }
        _ => {
            let first = rest[..rest.len().min(4)]
                .utf8_chunks()
                .next()?
                .valid()
                .chars()
                .next()?;
            Some((first.len_utf8(), Some(first)))
        }
    }
}

/// Drops characters of no width, and makes every other kind of space a plain one.
fn visible(character: char) -> Option<char> {
    match character {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        _ if character.is_whitespace() && !character.is_ascii() => Some(' '),
        _ => Some(character),
    }
}

fn entity(rest: &[u8]) -> Option<(usize, Option<char>)> {
    let name = 1 + usize::from(rest.starts_with(b"&#"));
    let end = run_end(rest, name, LONGEST_ENTITY, |byte| {
        byte.is_ascii_alphanumeric()
    });
    let entity = str::from_utf8(rest.get(..=end)?)
        .ok()
        .filter(|it| it.ends_with(';'))?;
    let plain = html_escape::decode_html_entities(entity);
    (plain != entity).then(|| (entity.len(), plain.chars().next()))
}

fn backslash(rest: &[u8]) -> Option<(usize, Option<char>)> {
    let (length, plain) = match rest[1..] {
        [b'u', ..] => (6, char::from_u32(hexadecimal(rest.get(2..6)?)?)?),
        [b'x', ..] => (4, sign(hexadecimal(rest.get(2..4)?)?)?),
        [b'0', high @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
            (4, sign(u32::from((high - b'0') * 8 + low - b'0'))?)
        }
        [b'e', ..] => return colour(rest, 2),
        // JSON may escape a slash, and Markdown the others.
        [plain @ (b'/' | b'_' | b'-' | b'.' | b'*'), ..] => (2, char::from(plain)),
        _ => return None,
    };
    let colour = (plain == '\x1b').then(|| colour(rest, length));
    colour.flatten().or(Some((length, Some(plain))))
}

/// A colour code whose escape character ends at `from`.
fn colour(rest: &[u8], from: usize) -> Option<(usize, Option<char>)> {
    rest.get(from).filter(|&&byte| byte == b'[')?;
    let end = run_end(rest, from + 1, 32, |byte| {
        byte.is_ascii_digit() || byte == b';'
    });
    rest.get(end)?
        .is_ascii_alphabetic()
        .then_some((end + 1, None))
}

fn inline_tag(rest: &[u8]) -> Option<usize> {
    let start = 1 + usize::from(rest.starts_with(b"</"));
    let name_end = run_end(rest, start, 8, |byte| byte.is_ascii_alphanumeric());
    let end = run_end(rest, name_end, LOOKAHEAD, |byte| !b"<>\n".contains(&byte));
    let is_tag = INLINE_TAGS
        .iter()
        .any(|tag| *tag.as_bytes() == rest[start..name_end])
        && rest.get(end) == Some(&b'>')
        && matches!(rest[name_end], b' ' | b'>' | b'/');
    is_tag.then_some(end + 1)
}

/// The ASCII sign with this code. Encoders leave letters and digits alone, so `\x64` is a folder.
fn sign(code: u32) -> Option<char> {
    char::from_u32(code).filter(|it| it.is_ascii() && !it.is_ascii_alphanumeric())
}

fn hexadecimal(digits: &[u8]) -> Option<u32> {
    (digits.iter()).try_fold(0, |value, &digit| {
        Some(value * 16 + char::from(digit).to_digit(16)?)
    })
}
