//! Splits texts and queries into the words of the search index. PostgreSQL's own parser would keep
//! import paths whole, and its idea of letters and their case depends on the locale.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::crash::{Crash, Signal};
use crate::go::import_path::readable;
use crate::store::column;

const MOST_WORDS: usize = 600;
/// As many as the longest query can have.
const MOST_MESSAGE_WORDS: usize = 1000;
const LONGEST_WORD: usize = 60;
/// The characters of a report's text that are indexed.
pub const INDEXED_TEXT: usize = 100_000;

/// What Go prints around a message, or a list before a function, and no crash keeps.
const MARKERS: [&str; 7] = [
    "called by ",
    "panic:",
    "fatal error:",
    "fatal:",
    "WARNING:",
    "[recovered]",
    "[recovered, repanicked]",
];

/// What Go prints after a signal's name.
const SIGNAL_DESCRIPTIONS: [(&str, &str); 8] = [
    ("SIGSEGV", "segmentation violation"),
    ("SIGBUS", "bus error"),
    ("SIGFPE", "floating-point exception"),
    ("SIGILL", "illegal instruction"),
    ("SIGABRT", "abort"),
    ("SIGTRAP", "trace trap"),
    ("SIGSYS", "bad system call"),
    ("SIGQUIT", "quit"),
];

/// Marks that set the words of a culprit's function and file apart, so that the index finds them.
const FUNCTION_MARK: char = '.';
const FILE_MARK: char = '/';

/// The words that a search asks for, without the parts of a pasted line that are not indexed.
pub fn of_query(query: &str) -> Vec<String> {
    let unmarked = (MARKERS.into_iter()).fold(query.to_owned(), |text, marker| {
        without_marker(&text, marker)
    });
    let terms = unmarked.split_whitespace();
    let mut words: Vec<_> = terms.flat_map(|term| of_text(without_line(term))).collect();
    if words.is_empty() {
        words.extend(of_text(query));
    }
    words
}

/// Only where it starts a term: `errPanic:` is a word.
fn without_marker(text: &str, marker: &str) -> String {
    format!(" {text}")
        .replace(&format!(" {marker}"), " ")
        .replace(&format!("\"{marker}"), " ")
}

/// Lines are not indexed, and people paste `server.go:42`.
pub fn without_line(term: &str) -> &str {
    match term.rsplit_once(':') {
        Some((file, line))
            if (file.ends_with(".go") || file.ends_with(".s")) && line.parse::<u32>().is_ok() =>
        {
            file
        }
        _ => term,
    }
}

/// Words that a culprit has if `part` is in its function.
pub fn in_function(part: &str) -> impl Iterator<Item = String> {
    of_text(part).map(|word| format!("{FUNCTION_MARK}{word}"))
}

/// The same for its file. Nearly all files end alike.
pub fn in_file(part: &str) -> impl Iterator<Item = String> {
    of_text(part.trim_end_matches(".go")).map(|word| format!("{FILE_MARK}{word}"))
}

/// A `tsquery` for texts in which each of `words` starts a word.
pub fn as_query(words: &[String]) -> String {
    let prefix = |word: &String| format!("'{}':*", word.replace(['\'', '\\'], ""));
    column(words, prefix).join(" & ")
}

/// The words of a crash's class, functions and files, and the start of its messages.
pub fn of_crash(crash: &Crash) -> Vec<String> {
    let mut words: BTreeSet<_> = of_text(crash.class.title()).collect();
    words.extend(of_text(crash.class.into()));
    words.extend(in_messages(crash).take(MOST_WORDS / 3));
    let frames = (crash.culprit.iter().chain(&crash.frames))
        .chain(crash.created_by.iter().chain(&crash.other_access));
    let names = frames
        .flat_map(|frame| [&frame.function, &frame.file])
        .flatten();
    for word in names.flat_map(|name| in_name(name)) {
        if words.len() >= MOST_WORDS {
            break;
        }
        words.insert(word);
    }
    let parts = (crash.culprit.iter())
        .flat_map(|frame| [(FUNCTION_MARK, &frame.function), (FILE_MARK, &frame.file)]);
    for (mark, name) in parts {
        let own = name.iter().flat_map(|name| in_name(name));
        words.extend(own.take(MOST_WORDS / 6).map(|word| format!("{mark}{word}")));
    }
    words.into_iter().collect()
}

/// The words of a crash's signal and chain of panics, in order and with spaces between them. Unlike
/// its frames, these differ among the crashes of a group.
pub fn of_messages(crash: &Crash) -> String {
    joined(in_messages(crash).take(MOST_MESSAGE_WORDS))
}

/// The words of a title and of a text's start, with spaces between them.
pub fn of_report(title: Option<&str>, text: Option<&str>) -> String {
    let text = text.unwrap_or_default();
    let end = text.char_indices().nth(INDEXED_TEXT);
    let start = &text[..end.map_or(text.len(), |(at, _)| at)];
    joined(with_parts(title.unwrap_or_default()).chain(of_text(start)))
}

fn joined(words: impl Iterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(words)).join(" ")
}

fn in_messages(crash: &Crash) -> impl Iterator<Item = String> {
    let later = crash.panics.iter().skip(1).map(|panic| &panic.message);
    // A long message leaves room for those after it.
    let share = MOST_MESSAGE_WORDS / crash.panics.len().clamp(1, 10);
    let messages = crash.message.iter().chain(later);
    (crash.signal.iter().flat_map(in_signal))
        .chain(messages.flat_map(move |message| with_parts(message).take(share)))
}

/// As in `[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x4a5b6c]`.
fn in_signal(signal: &Signal) -> impl Iterator<Item = String> {
    let description = (SIGNAL_DESCRIPTIONS.iter())
        .find(|(name, _)| *name == signal.name)
        .map_or("", |(_, description)| description);
    let values = [
        ("code", &signal.code),
        ("addr", &signal.address),
        ("pc", &signal.pc),
    ];
    let values = (values.into_iter()).filter_map(|(name, value)| Some([name, value.as_deref()?]));
    ["signal", &signal.name, description]
        .into_iter()
        .chain(values.flatten())
        .flat_map(of_text)
}

/// As printed, and as pages spell it.
fn in_name(name: &str) -> Vec<String> {
    let mut words: Vec<_> = with_parts(name).collect();
    if let Cow::Owned(spelt) = readable(name) {
        words.extend(with_parts(&spelt));
    }
    words
}

fn of_text(text: &str) -> impl Iterator<Item = String> {
    runs(text).map(fold)
}

/// Also the later parts of camel-case names.
fn with_parts(text: &str) -> impl Iterator<Item = String> {
    runs(text).flat_map(camel_tails).map(fold)
}

/// Runs of letters and digits. In a script with no spaces between words, each letter is one.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let first = rest.chars().next()?;
        let length = if is_unspaced(first) {
            first.len_utf8()
        } else {
            (rest.find(|c: char| !c.is_alphanumeric() || is_unspaced(c))).unwrap_or(rest.len())
        };
        let (run, after) = rest.split_at(length);
        rest = after;
        Some(run)
    })
}

/// Thai and Lao, Burmese, Khmer, kana, and Han.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Lower case by way of upper case, so that `ß` meets `SS`, `ς` meets `Σ`, and `ı` and `İ` meet `i`.
fn fold(run: &str) -> String {
    if run.is_ascii() {
        return run[..run.len().min(LONGEST_WORD)].to_ascii_lowercase();
    }
    (run.chars().flat_map(char::to_lowercase))
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .filter(|c| c.is_alphanumeric())
        .take(LONGEST_WORD)
        .collect()
}

/// `getUserName`, `UserName`, `Name`: with prefix search, any part of the name finds it.
fn camel_tails(run: &str) -> impl Iterator<Item = &str> {
    let humps = run.chars().zip(run.char_indices().skip(1));
    let tails = humps.filter(|(before, (_, c))| before.is_lowercase() && c.is_uppercase());
    std::iter::once(run).chain(tails.map(|(_, (at, _))| &run[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_letter_is_one_word_in_either_case() {
        for letter in (char::MIN..=char::MAX).filter(|c| c.is_lowercase() || c.is_uppercase()) {
            let own = fold(&letter.to_string());
            assert!(!own.is_empty(), "{letter}");
            assert_eq!(fold(&letter.to_uppercase().to_string()), own);
            assert_eq!(fold(&letter.to_lowercase().to_string()), own);
        }
    }

    #[test]
    fn a_query_leaves_out_what_is_not_indexed() {
        for (query, words) in [
            ("panic: no cart [recovered]", "no cart"),
            ("\"fatal error: stack overflow\"", "stack overflow"),
            ("errPanic: cart.go:42", "errpanic cart go"),
            ("panic:", "panic"),
            ("«Größe»：空指针x", "grösse 空 指 针 x"),
        ] {
            assert_eq!(of_query(query).join(" "), words);
        }
    }
}
