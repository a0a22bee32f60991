//! The built-in lists; each file says what it is for.

use std::sync::LazyLock;

type Phrases = LazyLock<Vec<String>>;

static GUARDS: Phrases = LazyLock::new(|| phrases(include_str!("lists/guards.txt")));
static CONFESSIONS: Phrases = LazyLock::new(|| phrases(include_str!("lists/confessions.txt")));
static COMMON_ERRORS: Phrases = LazyLock::new(|| phrases(include_str!("lists/common_errors.txt")));
static ACCESSORS: LazyLock<Vec<&str>> =
    LazyLock::new(|| entries(include_str!("lists/accessors.txt")).collect());

/// A longer name, such as `GetCurrentUserEmail`, is that of a function with work of its own.
const MOST_ACCESSOR_WORDS: usize = 3;

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// With a space at each end, so that only whole words match.
fn phrases(list: &str) -> Vec<String> {
    entries(list).map(|phrase| format!(" {phrase} ")).collect()
}

/// `words` are in lower case.
pub fn names_a_misuse(words: &[String]) -> bool {
    holds_any(words, &GUARDS)
}

/// `words` are in lower case.
pub fn admits_a_bug(words: &[String]) -> bool {
    holds_any(words, &CONFESSIONS)
}

fn holds_any(words: &[String], phrases: &[String]) -> bool {
    let text = format!(" {} ", words.join(" "));
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// What remains of a message without its everyday phrases. `words` are in lower case.
pub fn without_common_errors(words: &[String]) -> String {
    let mut text = format!(" {} ", words.join(" "));
    for phrase in COMMON_ERRORS.iter() {
        if text.contains(phrase) {
            text = text.replace(phrase, " ");
        }
    }
    text
}

/// `words` are those of a function's name, in lower case.
pub fn is_accessor(words: &[String], is_method: bool) -> bool {
    let whole = words.concat();
    ACCESSORS.iter().any(|entry| match entry.strip_suffix('*') {
        Some(verb) => {
            is_method && (2..=MOST_ACCESSOR_WORDS).contains(&words.len()) && words[0] == verb
        }
        None => *entry == whole,
    })
}
