//! The words that a group is found by. PostgreSQL's own parser would keep import paths whole.

use std::collections::BTreeSet;

use crate::crash::Crash;
use crate::store::column;

const MOST_WORDS: usize = 600;
const LONGEST_WORD: usize = 100;

/// Lower-case runs of letters and digits.
pub fn of_text(text: &str) -> impl Iterator<Item = String> {
    runs(text).map(str::to_lowercase)
}

/// Marks that set the words of a culprit's function and file apart, so that the index finds them.
const FUNCTION_MARK: char = '.';
const FILE_MARK: char = '/';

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

/// The words of the message, functions and files, camel-case names also by their later parts.
pub fn of_crash(crash: &Crash) -> Vec<String> {
    let frames = crash.culprit.iter().chain(&crash.frames);
    let names = frames
        .flat_map(|frame| [&frame.function, &frame.file])
        .flatten();
    let message = crash
        .message
        .iter()
        .flat_map(|message| runs(message).take(MOST_WORDS / 3));
    let mut words = BTreeSet::new();
    for run in message.chain(names.flat_map(|name| runs(name))) {
        if words.len() >= MOST_WORDS {
            break;
        }
        words.extend(camel_tails(run).map(str::to_lowercase));
    }
    let parts = (crash.culprit.iter())
        .flat_map(|frame| [(FUNCTION_MARK, &frame.function), (FILE_MARK, &frame.file)]);
    for (mark, name) in parts {
        let own = name
            .iter()
            .flat_map(|name| runs(name).flat_map(camel_tails));
        words.extend(
            own.take(MOST_WORDS / 6)
                .map(|word| format!("{mark}{}", word.to_lowercase())),
        );
    }
    words.into_iter().collect()
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|run| (1..=LONGEST_WORD).contains(&run.len()))
}

/// `getUserName`, `UserName`, `Name`: with prefix search, any part of the name finds it.
fn camel_tails(run: &str) -> impl Iterator<Item = &str> {
    let humps = run.chars().zip(run.char_indices().skip(1));
    let tails = humps.filter(|(before, (_, c))| before.is_lowercase() && c.is_uppercase());
    std::iter::once(run).chain(tails.map(|(_, (at, _))| &run[at..]))
}
