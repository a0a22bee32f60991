//! Says what a text is when it is no Go crash.

use std::sync::LazyLock;

use regex::Regex;

use super::search::clip;
use crate::crash::Note;
use crate::go::list_file::entries;

const LONGEST_QUOTE: usize = 160;

/// An entry of `not_crashes.txt`.
struct OtherFailure {
    kind: &'static str,
    says_panic: bool,
    pattern: Regex,
    sentence: &'static str,
}

static OTHER_FAILURES: LazyLock<Vec<OtherFailure>> = LazyLock::new(|| {
    let lines: Vec<_> = entries(include_str!("not_crashes.txt")).collect();
    let failure = |entry: &[&'static str]| OtherFailure {
        kind: entry[0].trim_start_matches('!'),
        says_panic: entry[0].starts_with('!'),
        pattern: Regex::new(&format!("(?m){}", entry[1]))
            .expect("a valid pattern in not_crashes.txt"),
        sentence: entry[2],
    };
    lines.chunks(3).map(failure).collect()
});

/// One note for each kind of failure that the text shows, in the text's order.
pub fn notes(text: &str) -> Vec<Note> {
    let note = |failure: &OtherFailure| {
        let start = failure.pattern.find(text)?.start();
        let line = text[start..].split(['\n', '\r', '\\']).next().unwrap_or("");
        let quote = clip(line, LONGEST_QUOTE).trim_end();
        Some(Note {
            kind: failure.kind.to_owned(),
            text: failure.sentence.replace("{}", quote),
            line: u32::try_from(text[..start].matches('\n').count() + 1).ok(),
        })
    };
    let mut notes: Vec<_> = OTHER_FAILURES.iter().filter_map(note).collect();
    notes.sort_by_key(|note| note.line);
    notes.dedup_by_key(|note| note.line);
    notes
}

/// Whether the text comes from a program that says `panic:` and is not written in Go.
pub fn speaks_of_other_runtime(text: &str) -> bool {
    OTHER_FAILURES
        .iter()
        .any(|failure| failure.says_panic && failure.pattern.is_match(text))
}
