//! Who wrote a line, as far as its prefix tells: which container, pod or process.

use crate::formats::text::search::clip;

const LONGEST_PREFIX: usize = 512;
/// What loggers put in brackets that names no writer.
const TAGS: [&str; 14] = [
    "trace", "debug", "info", "notice", "warn", "warning", "err", "error", "crit", "fatal",
    "panic", "stack", "stdout", "stderr",
];

/// Adds the words of a prefix that may name its writer, without times, counters and the ids of
/// records. A word keeps the `|` that follows it, as in compose's `web | `.
pub fn push_words(writer: &mut String, prefix: &str) {
    let prefix = clip(prefix, LONGEST_PREFIX);
    let (before_bar, after_bar) = match memchr::memchr(b'|', prefix.as_bytes()) {
        Some(bar) => (&prefix[..bar], Some(&prefix[bar + 1..])),
        None => (prefix, None),
    };
    push_plain_words(writer, before_bar);
    if let Some(after_bar) = after_bar {
        if writer.pop().is_some() {
            writer.push_str("| ");
        }
        push_plain_words(writer, after_bar);
    }
}

fn push_plain_words(writer: &mut String, text: &str) {
    let words = text.split(|c: char| c.is_whitespace() || matches!(c, '"' | ',' | '|'));
    for word in words.filter(|word| !word.is_empty()) {
        let is_time = (word.as_bytes().windows(3))
            .any(|three| matches!(three, [b'0'..=b'9', b':' | b'.', b'0'..=b'9']));
        let is_id = || {
            word.len() >= 12
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
                && word.contains('-')
        };
        if !is_time && !is_id() && word.contains(char::is_alphabetic) {
            writer.push_str(word);
            writer.push(' ');
        }
    }
}

/// Whether two prefixes have one form, and so may be those of different writers.
pub fn may_differ(one: &str, other: &str) -> bool {
    let words = |writer: &str| writer.matches(' ').count();
    !one.starts_with(other) && !other.starts_with(one) && words(one) == words(other)
        || surely_differ(one, other)
}

/// Whether two prefixes first differ in the name of an instance, such as `web-1` and `web-2`.
/// Whatever follows that name does not matter.
pub fn surely_differ(one: &str, other: &str) -> bool {
    let mut pairs = one
        .split_terminator(' ')
        .zip(other.split_terminator(' '))
        .enumerate();
    let Some((at, (a, b))) = pairs.find(|(_, (a, b))| a != b) else {
        return false;
    };
    // The rest of a wrapped line has no prefix, and may start with anything.
    let have_one_form = at > 0
        || a.get(..3) == b.get(..3)
        || a.ends_with('|') && b.ends_with('|')
        || a.starts_with('[') && b.starts_with('[')
        || pairs.next().is_some_and(|(_, (a, b))| a == b);
    have_one_form && names_instance(a) && names_instance(b) && !a.ends_with(b) && !b.ends_with(a)
}

/// The words of a prefix that name an instance.
pub fn instance(writer: &str) -> String {
    let words = writer
        .split_terminator(' ')
        .filter(|word| names_instance(word));
    words.flat_map(|word| [word, " "]).collect()
}

fn names_instance(word: &str) -> bool {
    let name = word.trim_matches(|c: char| !c.is_alphanumeric());
    let is_marked = word.ends_with('|')
        || word.starts_with('[') && word.ends_with(']')
        || name.contains(|c: char| c.is_ascii_digit() || c == '/' || c == '-');
    is_marked
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_./[".contains(&byte)
        })
        && (word.ends_with('|')
            || name.contains(|c: char| c.is_ascii_lowercase() && !c.is_ascii_hexdigit()))
        && !name.contains(".go")
        && !TAGS.contains(&name)
}
