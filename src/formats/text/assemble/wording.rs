//! Judgements about the words of one message.

use std::borrow::Cow;

use crate::formats::text::line::{self, MessageKind};
use crate::formats::text::search::clip;
use crate::go::Class;
use crate::go::list_file::entries;
use crate::go::runtime_message::{self, RuntimeMessage};

/// The message before `[recovered]`, and whether it had that mark.
pub fn without_recovered(message: &str) -> (&str, bool) {
    let marks = [" [recovered]", " [recovered, repanicked]"];
    marks
        .iter()
        .find_map(|mark| message.rsplit_once(mark))
        // A logger's fields may follow the mark, but no more of the message.
        .filter(|(_, after)| {
            let next = after
                .strip_prefix(' ')
                .and_then(|after| after.split(' ').next());
            !next.is_some_and(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        })
        .map_or((message, false), |(before, _)| (before, true))
}

/// The panic's value in a line that may be nothing else, or a logged error.
pub fn value_in_line(text: &str) -> Option<Cow<'_, str>> {
    let is_time =
        |word: &str| word.contains(['/', ':']) && word.starts_with(|c: char| c.is_ascii_digit());
    let mut bare = text.trim();
    while let Some((_, rest)) = bare
        .split_once([' ', '\t'])
        .filter(|(word, _)| is_time(word))
    {
        bare = rest.trim_start();
    }
    // Bugsnag prints the value's type first.
    if let Some((_, value)) = bare
        .split_once(' ')
        .filter(|(kind, _)| kind.starts_with('*') && kind.contains('.'))
    {
        bare = value;
    }
    let is_routine = ["level=", "INFO", "DEBUG", "{\""]
        .iter()
        .any(|mark| bare.contains(mark));
    let is_value = !is_routine
        && !bare
            .split(' ')
            .next()
            .is_some_and(|word| word.contains('/'))
        && bare.starts_with(char::is_alphanumeric)
        && !bare.ends_with([':', '.', '=', '<', '"', '{'])
        && !bare.contains("$ ")
        && !bare.to_ascii_lowercase().ends_with("trace");
    line::field_value(text).or(is_value.then_some(bare.into()))
}

/// The runtime's message on one line, if a wrap broke it before its class or its last type.
pub fn rejoined(text: &str) -> Option<String> {
    let (first, rest) = text.split_once('\n')?;
    let has_class = |text: &str| {
        runtime_message::at_start(text).is_some_and(|known| known.class != Class::RuntimeOther)
    };
    if has_class(first) {
        return rejoined_assertion(text);
    }
    let second = rest.trim_start().lines().next()?;
    ["", " "]
        .into_iter()
        .map(|gap| [first, second].join(gap))
        .find(|whole| has_class(whole))
}

fn rejoined_assertion(text: &str) -> Option<String> {
    let (first, rest) = text
        .split_once('\n')
        .filter(|(first, _)| first.starts_with("interface conversion: "))?;
    let second = rest.trim_start().lines().next()?;
    let is_whole = runtime_message::at_start(first).is_some_and(|known| known.parts.want.is_some())
        && !first.ends_with("interface")
        && first.matches(['[', '{']).count() == first.matches([']', '}']).count();
    let was_at_space = [",", " is", " not", "interface", "{}"]
        .iter()
        .any(|word| first.ends_with(word))
        && !second.starts_with(',')
        || second.starts_with("is ")
        || second.starts_with("not ");
    (!is_whole).then(|| [first, second].join(if was_at_space { " " } else { "" }))
}

/// The runtime's message in a panic's value. `may_be_wrapped` allows other words before it.
pub fn recognise(
    text: &str,
    kind: MessageKind,
    may_be_wrapped: bool,
) -> Option<RuntimeMessage<'_>> {
    let first_line = text.lines().next().unwrap_or("");
    let leading = runtime_message::at_start(first_line.trim_start_matches('"'));
    let is_fatal = matches!(
        kind,
        MessageKind::Fatal | MessageKind::Signal | MessageKind::Race
    );
    leading
        .filter(|known| is_fatal || runtime_message::is_runtime_panic(known))
        .or_else(|| {
            runtime_message::at_start(
                &first_line[runtime_message::find(first_line).filter(|_| may_be_wrapped)?..],
            )
        })
}

/// Drops the end of what held a message and was glued to it: an XML element, a fence or a code span.
pub fn without_closers(text: &str, is_in_code: bool) -> &str {
    let text = text
        .split_once("]]></")
        .map_or(text, |(inside, _)| inside)
        .trim_end();
    let text = ["</error>", "</failure>", "</system-err>", "</system-out>"]
        .iter()
        .find_map(|tag| {
            text.strip_suffix(tag)
                .filter(|inside| !inside.contains(&tag[2..]))
        })
        .unwrap_or(text);
    if !is_in_code {
        return text;
    }
    let text = text.trim_end_matches("```").trim_end();
    text.strip_suffix('`')
        .filter(|before| before.matches('`').count() % 2 == 0)
        .unwrap_or(text)
}

/// Drops a last paragraph that only introduces the stack, such as "The stack is:" or
/// "Restoring terminal...".
pub fn without_lead_in(text: &str) -> &str {
    text.rsplit_once("\n\n")
        .filter(|(_, last)| (last.ends_with(':') || last.ends_with("...")) && !last.contains('\n'))
        .map_or(text, |(message, _)| message)
}

/// One message where two goroutines printed theirs into one line: `panic: panic: AA` or
/// `panic: Apanic: A`.
pub fn without_twin(text: &str) -> &str {
    const OPENING: &str = "panic: ";
    let Some(both) = text.strip_prefix(OPENING) else {
        let twins = text.split_once(OPENING);
        return twins
            .filter(|(one, other)| one == other)
            .map_or(text, |(one, _)| one);
    };
    let both = both.trim_start_matches(OPENING);
    let halves = both.split_at_checked(both.len() / 2);
    match halves.filter(|(one, other)| *one == other.trim_start_matches('\n')) {
        Some((one, _)) if !one.is_empty() => one,
        _ if runtime_message::at_start(both)
            .is_some_and(|known| runtime_message::is_runtime_panic(&known)) =>
        {
            both
        }
        _ => text,
    }
}

/// Whether a line is no part of a message: it has a time, or is a line number, a prompt, or what
/// a test runner, a build tool or an editor prints.
pub fn is_console_noise(text: &str) -> bool {
    let start = clip(text, 32).as_bytes();
    let has_time = start.windows(8).any(|time| {
        time.iter().enumerate().all(|(at, byte)| {
            if at % 3 == 2 {
                *byte == b':'
            } else {
                byte.is_ascii_digit()
            }
        })
    });
    let is_prompt = text
        .split_once(['$', '#', '%'])
        .is_some_and(|(before, after)| {
            before.contains('@')
                && before.contains(['~', ':'])
                && !before.contains(": ")
                && (after.is_empty() || after.starts_with(' '))
        });
    has_time
        || is_prompt
        || matches!(text, "FAIL" | "PASS" | "$")
        || entries(include_str!("console_noise.txt")).any(|start| text.starts_with(start))
        || text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Rules out settings, templates and source code that say `panic:`.
pub fn is_plausible_value(value: &str) -> bool {
    value.contains(char::is_alphanumeric)
        && !is_source_code(value)
        && !matches!(
            value.trim_end_matches(','),
            "true" | "false" | "yes" | "no" | "on" | "off" | "abort" | "unwind" | "bool"
        )
}

/// Whether a value is the rest of a format string or of a statement.
pub fn is_source_code(value: &str) -> bool {
    ["%v", "%s", "%w", "%+v", "%#v", "{}\"", "\\n\""]
        .iter()
        .any(|verb| value.contains(verb))
        || value.ends_with(['{', ';'])
        || value.starts_with(['"', '\'', '<']) && value.contains(['+', ',', '>'])
}
