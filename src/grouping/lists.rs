//! The built-in lists; each file says what it is for. All take words in lower case.

use std::sync::LazyLock;

use crate::go::list_file::{entries, section};

type Phrases = LazyLock<Vec<String>>;

const RUNTIME: &str = include_str!("lists/runtime.txt");
pub static GUARDS: Phrases = LazyLock::new(|| phrases(entries(include_str!("lists/guards.txt"))));
pub static CONFESSIONS: Phrases =
    LazyLock::new(|| phrases(entries(include_str!("lists/confessions.txt"))));
pub static PROGRAM_FAULTS: Phrases = LazyLock::new(|| phrases(section(RUNTIME, "program faults")));
static COMMON_ERRORS: Phrases =
    LazyLock::new(|| phrases(entries(include_str!("lists/common_errors.txt"))));
static ACCESSORS: LazyLock<Vec<&str>> =
    LazyLock::new(|| entries(include_str!("lists/accessors.txt")).collect());

/// A longer name, such as `GetCurrentUserEmail`, is that of a function with work of its own.
const MOST_ACCESSOR_WORDS: usize = 3;

/// With a space at each end, so that only whole words match.
fn phrases<'a>(list: impl Iterator<Item = &'a str>) -> Vec<String> {
    list.map(|phrase| format!(" {phrase} ")).collect()
}

pub fn holds_any(words: &[String], phrases: &[String]) -> bool {
    let text = format!(" {} ", words.join(" "));
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// What remains of a message without its everyday phrases.
pub fn without_common_errors(words: &[String]) -> String {
    let text = format!(" {} ", words.join(" "));
    (COMMON_ERRORS.iter()).fold(text, |text, phrase| text.replace(phrase, " "))
}

pub fn is_accessor(words: &[String], is_method: bool) -> bool {
    let whole = words.concat();
    let is_short_method = is_method && (2..=MOST_ACCESSOR_WORDS).contains(&words.len());
    ACCESSORS.iter().any(|entry| match entry.strip_suffix('*') {
        Some(verb) => is_short_method && words[0] == verb,
        None => *entry == whole,
    })
}

/// Whether a function of the runtime works with the system and its threads, not a program's data.
pub fn calls_the_system(function: &str) -> bool {
    section(RUNTIME, "system functions").any(|start| function.starts_with(start))
}
