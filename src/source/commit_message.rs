//! What a commit's message says about a crash.

use std::sync::LazyLock;

use regex::Regex;

use super::objects::Commit;
use crate::go::Class;

/// Finds the commits that may speak of any crash, for git to search by.
pub const ANY_CRASH: &str = "panic|crash|segv|segfault|segmentation|nil |null pointer|\\bnpe\\b|\\brac[ey]|concurrent|deadlock|out of (range|bounds)|closed channel|overflow|recurs";

/// Words for a crash of any class, or of the classes listed.
const CRASH_WORDS: [(&str, &[Class]); 13] = {
    use Class::*;
    [
        (r"panic\w*|crash\w*|fatal error", &[]),
        (
            r"sigsegv|seg ?faults?|segmentation|npe|(nil|null)[ -]?(pointer|ptr|deref\w*|check)|deref\w*|nil",
            &[NilDereference, Signal, Reflect, Unknown],
        ),
        (
            r"conversions?|assertions?|cast\w*|nil",
            &[InterfaceConversion],
        ),
        (
            r"out[ -]of[ -](range|bounds?)|bounds|off[ -]by[ -]one",
            &[IndexOutOfRange, SliceBounds, BadSize, Unknown],
        ),
        (r"nil map|nil", &[NilMapWrite]),
        (r"div\w* by (zero|0)", &[DivideByZero]),
        (
            r"closed? (of )?(closed )?chan\w*|double[ -]clos\w*|twice|rac[ey]s?",
            &[ChannelMisuse],
        ),
        (
            r"concurren\w*|rac[ey]s?|mutex\w*|lock\w*|(thread|goroutine)[ -]safe\w*|seriali[sz]e|synchroni[sz]\w*",
            &[ConcurrentMap, DataRace],
        ),
        (
            r"deadlock\w*|hang\w*",
            &[Deadlock, GoroutineDump, TestTimeout],
        ),
        (
            r"overflow|recurs\w*|cycl\w*|circular|infinite",
            &[StackOverflow],
        ),
        (r"waitgroup|unlock\w*|rac[ey]s?", &[SyncMisuse]),
        (r"(un)?hashable|(un)?comparable", &[Unhashable]),
        (r"out of memory|oom", &[OutOfMemory]),
    ]
};

static CRASH_PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| CRASH_WORDS.iter().map(|(words, _)| any_of(words)).collect());
static FIX_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        r"(bug|hot)?fix\w*|avoid\w*|prevent\w*|guard\w*|handl(e|es|ing)|check\w*|ensure|skip|reject|protect\w*|correct\w*|don't|do not",
    )
});
static CHORE_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        r"refactor\w*|ref|renam\w*|clean ?up|lint\w*|bump|typos?|gofmt|chore|style|docs?|feat|migrat\w*|revert\w*",
    )
});
/// What tools and people add to the subject of a backport.
static BACKPORT_MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\([^)]*(#\d|cherry|backport)[^)]*\)|^\s*\[[^\]]*\]|^(backport|cherry-pick)\S*")
        .unwrap()
});

fn any_of(words: &str) -> Regex {
    Regex::new(&format!(r"(?i-u)\b(?:{words})\b")).unwrap()
}

/// The first word of a text that speaks of this class of crash.
pub fn crash_word(text: &str, class: Class) -> Option<&str> {
    let suiting = (CRASH_WORDS.iter().zip(&*CRASH_PATTERNS))
        .filter(|((_, classes), _)| classes.is_empty() || classes.contains(&class));
    (suiting.filter_map(|(_, pattern)| pattern.find(text)).next()).map(|word| word.as_str())
}

pub fn speaks_of_fixing(commit: &Commit) -> bool {
    FIX_WORDS.is_match(&commit.subject)
}

/// Whether the subject announces a refactoring, a feature or the like.
pub fn speaks_of_other_work(commit: &Commit) -> bool {
    CHORE_WORDS.is_match(&commit.subject)
}

pub fn is_revert(commit: &Commit) -> bool {
    commit.subject.starts_with("Revert ")
}

/// Whether `later` says that it takes `commit` back.
pub fn reverts(later: &Commit, commit: &Commit) -> bool {
    let quoted = later.subject.strip_prefix("Revert \"");
    (later.body).contains(&format!("reverts commit {}", commit.id))
        || quoted.is_some_and(|it| it.starts_with(&format!("{}\"", commit.subject)))
}

/// A subject as a commit and its backports share it.
pub fn plain_subject(commit: &Commit) -> String {
    let subject = BACKPORT_MARKS.replace_all(&commit.subject, "");
    subject.trim().to_lowercase()
}

/// Whether a text has a name as a word of its own.
pub fn names(text: &str, name: &str) -> bool {
    let is_letter = |it: char| it.is_alphanumeric() || it == '_';
    !name.is_empty()
        && text.match_indices(name).any(|(at, _)| {
            !text[..at].ends_with(is_letter) && !text[at + name.len()..].starts_with(is_letter)
        })
}
