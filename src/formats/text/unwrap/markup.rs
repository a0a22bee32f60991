//! Undoes what HTML, Markdown, and mail and chat programs do to a line.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::terminal::without_control_codes;
use crate::go::name::composed;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static LINE_BREAK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)<br ?/?>|</(?:p|div|li|tr|summary|details|pre)>|<(?:details|summary|pre)(?: [^<>]{0,200})?>",
    )
});

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"</?(?:a|b|i|u|p|em|tt|td|tr|li|div|span|code|font|samp|mark|strong|blockquote)(?: [^<>\n]*)?>",
    )
});

/// Links as Markdown, Slack, Jira and mail programs write them. The text is the only group.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\[((?:[^\[\]\n]|\[\.\.\.\])+)\]\((?:[a-z-]+://|mailto:)(?:[^() \n]|\([^() \n]*\))*\)",
        r"|<(?:https?://|mailto:)[^|<> \n]+\|([^<>\n]+)>",
        r"|\[([^\[\]|\n]+)\|(?:https?://|mailto:)[^\] \n]+\]",
        r"| ?<(?:https?://|mailto:)[^<> \n]+>()",
        r"|(^|[ \t])https?://(?:www\.)?",
    ))
});

static MARKDOWN_ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([*_\[\](){}<>#+.!`|-])"));

/// A link whose text starts with the letter of an escape: `\[nhost/pkg.F](http://nhost/pkg.F)`.
static LINK_IN_ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\\\[([nt](?:[^\[\]\n]|\[\.\.\.\])+)\]\(https?://(?:[^() \n]|\([^() \n]*\))*\)",
        r"|\\<https?://[^|<> \n]+\|([nt][^<>\n]+)>",
    ))
});

/// A line with its markup undone. It may have become several lines.
pub struct Cleaned<'a> {
    pub text: Cow<'a, str>,
    /// Whether that took a guess, as opposed to a lossless decoding.
    pub repaired: bool,
}

fn apply(text: &mut Cow<str>, change: impl FnOnce(&str) -> Cow<str>) -> bool {
    let changed = match change(text) {
        Cow::Owned(changed) if changed != **text => changed,
        _ => return false,
    };
    *text = changed.into();
    true
}

/// The line without the links that a chat program made of a name and the `\n` before it, if it has any.
pub fn without_links_in_escapes(line: &str) -> Option<String> {
    if memchr::memchr(b'\\', line.as_bytes()).is_none() || !line.contains("://") {
        return None;
    }
    let plain = LINK_IN_ESCAPE.replace_all(line, r"\$1$2");
    (plain.len() < line.len()).then(|| plain.into_owned())
}

/// Whether a line opens an element of HTML, or of a JUnit report, that holds text.
pub fn opens_html(line: &str) -> bool {
    memchr::memchr(b'<', line.as_bytes()).is_some()
        && [
            "<pre", "<code", "<p>", "<br", "<failure", "<error", "<system-",
        ]
        .iter()
        .any(|tag| line.contains(tag))
}

pub fn clean(line: &str) -> Cleaned<'_> {
    let mut text = Cow::Borrowed(line);
    let has = |text: &str, byte: u8| memchr::memchr(byte, text.as_bytes()).is_some();
    if !text
        .bytes()
        .fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\t'))
    {
        apply(&mut text, |text| {
            text.chars()
                .filter_map(plain_character)
                .collect::<String>()
                .into()
        });
        // No Go name has a combining mark, but some systems take letters apart.
        apply(&mut text, composed);
    }
    if has(&text, b'#') || has(&text, b'^') || has(&text, b'%') {
        apply(&mut text, without_control_codes);
    }
    if has(&text, b'<') {
        apply(&mut text, |text| LINE_BREAK.replace_all(text, "\n"));
    }
    if has(&text, b'\n') {
        return Cleaned {
            text,
            repaired: false,
        };
    }
    // A panic's own words may hold tags, links and asterisks.
    let is_message = text.contains("panic: ") && !text.contains(".go:");
    let mut repaired = false;
    if has(&text, b'<') {
        apply(&mut text, |text| without_tags(text, is_message));
    }
    if has(&text, b'&') && has(&text, b';') {
        apply(&mut text, html_escape::decode_html_entities);
    }
    // Go's telemetry gives a frame's line only in its link.
    let has_place_in_link = |text: &str| text.contains("`](") && text.contains(";l=");
    if (text.contains("://") || text.contains("mailto:"))
        && !is_message
        && !has_place_in_link(&text)
        && ["(0x", "({", "()", "(...)", ".go:", "](", "created by "]
            .iter()
            .any(|mark| text.contains(mark))
    {
        let only_group = |found: &Captures| {
            found
                .iter()
                .skip(1)
                .flatten()
                .next()
                .map_or("", |text| text.as_str())
                .to_owned()
        };
        repaired |= apply(&mut text, |text| LINK.replace_all(text, only_group));
    }
    if has(&text, b'\\')
        && ["\\*", "\\_", "\\["]
            .iter()
            .any(|escape| text.contains(escape))
        && !text.contains("\\n")
        && !text.contains(":\\")
    {
        apply(&mut text, |text| MARKDOWN_ESCAPE.replace_all(text, "$1"));
    }
    if has(&text, b'*') || has(&text, b'_') {
        repaired |= apply(&mut text, without_emphasis);
    }
    // A pager marks where it chopped a line.
    if text.len() >= 60 && text.ends_with('>') && !text.ends_with("->") && !has(&text, b'<') {
        text.to_mut().pop();
        repaired = true;
    }
    Cleaned { text, repaired }
}

/// Whether HTML has replaced a line's quotes, so that its strings show only once it is cleaned.
pub fn hides_quotes(line: &str) -> bool {
    ["quot;", "#34;", "#39;", "#x27;", "apos;"]
        .iter()
        .any(|entity| line.contains(entity))
}

fn plain_character(c: char) -> Option<char> {
    match c {
        '\t' | '\n' => Some(c),
        '\r' => Some('\n'),
        '\u{200b}'..='\u{200f}' | '\u{feff}' | '\u{ad}' | '\u{2060}' => None,
        // The sides of a box.
        '│' | '┃' | '║' => Some(' '),
        _ if c.is_whitespace() => Some(' '),
        _ if c.is_control() => None,
        _ => Some(c),
    }
}

/// Removes formatting tags, but in a message only those that open before it.
fn without_tags(text: &str, is_message: bool) -> Cow<'_, str> {
    let message_start = text
        .find("panic: ")
        .filter(|_| is_message)
        .unwrap_or(text.len());
    let mut opened_inside = 0_usize;
    TAG.replace_all(text, |found: &Captures| {
        let tag = found.get_match();
        let closes = tag.as_str().starts_with("</");
        let is_kept = tag.start() > message_start && (!closes || opened_inside > 0);
        if !is_kept {
            return String::new();
        }
        opened_inside = if closes {
            opened_inside - 1
        } else {
            opened_inside + 1
        };
        tag.as_str().to_owned()
    })
}

/// Removes `**` anywhere in pairs, and `*` or `_` around a whole line.
fn without_emphasis(text: &str) -> Cow<'_, str> {
    // Three asterisks are a CI system's mask, and `**T` is a Go type.
    let bold = if text.contains("**") {
        text.matches("**").count()
    } else {
        0
    };
    let line = text.trim();
    let is_at_edge = line.starts_with("**") || line.ends_with("**");
    if (bold == 2 && !text.contains("interface conversion") || is_at_edge) && !text.contains("***")
    {
        return match line
            .strip_prefix("**")
            .and_then(|line| line.strip_suffix("**"))
        {
            Some(inner) => inner.to_owned().into(),
            None => text.replace("**", "").into(),
        };
    }
    let inner = ['*', '_']
        .into_iter()
        .find_map(|mark| line.strip_prefix(mark)?.strip_suffix(mark));
    match inner.filter(|inner| inner.starts_with(|c: char| c.is_alphabetic() || c == '/')) {
        Some(inner) => inner.to_owned().into(),
        None => text.into(),
    }
}
