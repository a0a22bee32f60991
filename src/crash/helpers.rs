//! Finds the functions that only raise a panic for their caller, such as `Must` or a logger's `Fatal`.

use std::sync::LazyLock;

use super::{Crash, Frame, ProjectRules, Role};
use crate::go::Class;
use crate::go::import_path::{readable, split_name, without_vendor};
use crate::go::list_file::section;
use crate::go::name::{Name, words};

/// The sections of `helpers.txt`, which says what each is for.
struct Patterns {
    names: Vec<&'static str>,
    private_names: Vec<&'static str>,
    utility_packages: Vec<&'static str>,
    plain_functions: Vec<&'static str>,
    never: Vec<&'static str>,
    packages: Vec<&'static str>,
    logger_entries: Vec<&'static str>,
    logging_words: Vec<&'static str>,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let lines = |name| section(include_str!("helpers.txt"), name);
    let list = |name| lines(name).flat_map(|line| line.split(", ")).collect();
    Patterns {
        names: list("names"),
        private_names: list("private names"),
        utility_packages: list("utility packages"),
        plain_functions: list("plain functions"),
        never: list("never"),
        packages: list("packages"),
        logger_entries: list("logger entries"),
        logging_words: list("logging words"),
    }
});

/// How many frames a logger may put between its `Panic` and the panic itself.
const MOST_LOGGER_LAYERS: usize = 10;

/// Gives the helpers on top of the stack, and the frames that the project ignores, the role `Handler`.
pub fn mark_helpers(crash: &mut Crash, rules: &ProjectRules) {
    // A fault inside a logger or a `Must` is that function's own.
    let is_deliberate =
        matches!(crash.class, Class::Custom | Class::Unknown) && !crash.frames.iter().any(is_fault);
    let is_in = |patterns: &[String], frame: &Frame| {
        let function = without_vendor(frame.function.as_deref().unwrap_or(""));
        patterns.iter().any(|pattern| {
            // A rule may be copied from a trace or from a page.
            let (pattern, function) = (readable(pattern), readable(function));
            let short = function.rsplit('/').next().unwrap_or("");
            matches(&pattern, &function) || matches(&pattern, short)
        })
    };
    let frames = &mut crash.frames[crash.origin_index..];
    let logger_end = if is_deliberate { logger_end(frames) } else { 0 };
    let mut is_raised_by_library = false;
    for at in 0..frames.len() {
        let (frame, callers) = (&frames[at], &frames[at + 1..]);
        let is_built_in = is_deliberate
            && frame.role.is_program()
            && has_caller_to_help(frame, callers, crash.cut)
            && (is_named_as_helper(frame, crash.class)
                // A logger that the standard library panicked under has a bug of its own.
                || !is_raised_by_library && (at < logger_end || is_in_helper_package(frame)));
        is_raised_by_library |= frame.role == Role::StandardLibrary
            && !matches!(
                frame.package.as_deref(),
                Some("log" | "runtime/debug" | "testing")
            );
        if is_built_in || is_in(&rules.helper_frames, frame) {
            frames[at].role = Role::Handler;
        } else if frame.role.is_program() && !is_in(&rules.ignored_frames, frame) {
            break;
        }
    }
    if !rules.ignored_frames.is_empty() {
        for frame in frames
            .iter_mut()
            .filter(|frame| is_in(&rules.ignored_frames, frame))
        {
            frame.role = Role::Handler;
        }
    }
}

fn is_fault(frame: &Frame) -> bool {
    frame.function.as_deref().is_some_and(|function| {
        function.ends_with("sigpanic") || function.starts_with("runtime.goPanic")
    })
}

/// False for the function that a goroutine starts with, and for a callback: no other package can
/// call one of `main`'s functions by name.
fn has_caller_to_help(frame: &Frame, callers: &[Frame], is_cut: bool) -> bool {
    let is_in_main = |frame: &Frame| frame.package.as_deref() == Some("main");
    match callers.iter().find(|caller| caller.role.is_program()) {
        Some(caller) => !is_in_main(frame) || is_in_main(caller),
        None => is_cut,
    }
}

/// Layouts such as gin's print no package before a name.
fn name_of(frame: &Frame) -> Name {
    let printed = frame.function.as_deref().unwrap_or("");
    let lacks_package = !printed.contains('/')
        && frame
            .package
            .as_deref()
            .is_none_or(|package| !printed.starts_with(package));
    if lacks_package {
        Name::parse_in("", printed)
    } else {
        Name::parse(printed)
    }
}

fn matches_any(patterns: &[&str], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

fn is_named_as_helper(frame: &Frame, class: Class) -> bool {
    let name = name_of(frame);
    let words = words(&name.function);
    let is_plain = name.receiver.is_empty() && class == Class::Custom;
    let is_private = name.function.starts_with(char::is_lowercase)
        || matches_any(&PATTERNS.utility_packages, name.package_name());
    !name.is_closure()
        && !matches_any(&PATTERNS.never, &words)
        && (matches_any(&PATTERNS.names, &words)
            || is_private && matches_any(&PATTERNS.private_names, &words)
            || is_plain && matches_any(&PATTERNS.plain_functions, &words))
}

fn is_in_helper_package(frame: &Frame) -> bool {
    let function = without_vendor(frame.function.as_deref().unwrap_or(""));
    let local = split_name(function).map_or(function, |(_, local)| local);
    // Layouts without packages in their names still have them in their paths.
    let package = frame.package.as_deref().unwrap_or("");
    matches_any(&PATTERNS.packages, &format!("{package}.{local}"))
}

/// How many frames on top are the layers of a logger's `Panic` or `Fatal`, such as `write`, `log`
/// and `Panicf`. In a logger that is called as `Panic().Msg(…)`, they come after its closure.
fn logger_end(frames: &[Frame]) -> usize {
    let (mut end, mut builder_package) = (0, None);
    let in_program = (frames.iter().enumerate()).filter(|(_, frame)| frame.role.is_program());
    for (at, frame) in in_program.take(MOST_LOGGER_LAYERS) {
        let name = name_of(frame);
        let words = words(name.maker());
        if matches_any(&PATTERNS.logger_entries, &words) {
            end = at + 1;
            builder_package = name.is_closure().then_some(&frame.package);
        } else if !words
            .split(' ')
            .all(|word| PATTERNS.logging_words.contains(&word))
        {
            break;
        } else if builder_package == Some(&frame.package) {
            end = at + 1;
        }
    }
    end
}

/// Matches a pattern in which `*` is any text, except in a receiver such as `(*T)`.
fn matches(pattern: &str, text: &str) -> bool {
    let stars = pattern.match_indices('*').map(|(at, _)| at).filter(|&at| {
        !(pattern[..at].ends_with('(') && pattern[at + 1..].starts_with(char::is_alphabetic))
    });
    let (mut rest, mut from) = (text, 0);
    for star in stars {
        let piece = &pattern[from..star];
        let found = if from == 0 {
            rest.starts_with(piece).then_some(0)
        } else {
            rest.find(piece)
        };
        let Some(at) = found else {
            return false;
        };
        (rest, from) = (&rest[at + piece.len()..], star + 1);
    }
    if from == 0 {
        text == pattern
    } else {
        rest.ends_with(&pattern[from..])
    }
}
