//! The version that a reporter states for the program: in a form's field, in the output of a
//! command, or in a sentence.
//!
//! `mentions` finds the versions in the prose around the crashes, and `words` says whose each one
//! is. When two are equally likely, a crash gets none.

mod mentions;
mod patterns;
mod program;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Ordering;

use super::text::clip;
use crate::crash::{Crash, ReleaseHint, ReleaseOrigin};
use crate::go::release;
use mentions::{Mention, mentions};
pub use patterns::release_pattern;
pub use program::Program;
use words::{Names, Owner};

/// Only so many bytes at the start of a text are searched. Further down a log, the program may
/// have been upgraded since its banner.
pub const PROSE_BYTES: usize = 256 * 1024;
pub const LONGEST_REPLY: usize = 80;

/// Gives a release to the crashes of `text` whose traces show none.
pub fn add_stated_releases(crashes: &mut [Crash], text: &str, program: Program<'_>) {
    if crashes.iter().all(|crash| crash.release_hint.is_some()) {
        return;
    }
    let text = clip(text, PROSE_BYTES);
    let found = mentions(text, crashes, program);
    if found.is_empty() {
        return;
    }
    let last_line = text.lines().count() as u32;
    let start = |crash: &Crash| crash.source_lines.first().map_or(0, |span| span.first);
    let mut starts = Vec::from_iter(crashes.iter().map(start).filter(|&at| at <= last_line));
    starts.sort_unstable();
    starts.dedup();
    for crash in crashes.iter_mut().filter(|it| it.release_hint.is_none()) {
        if let Ok(place) = starts.binary_search(&start(crash)) {
            crash.release_hint = choose(&found, &starts, place).map(|version| ReleaseHint {
                version: version.to_owned(),
                origin: ReleaseOrigin::Stated,
            });
        }
    }
}

/// The one version that a text states, for a crash that came beside it, as in a file. `crashes` are
/// the text's own.
pub fn stated_release(text: &str, crashes: &[Crash], program: Program<'_>) -> Option<String> {
    let found = mentions(clip(text, PROSE_BYTES), crashes, program);
    surest(&found).map(str::to_owned)
}

/// The version in an issue's title, which may also open it, as in "[1.2.3] It crashes".
pub fn release_in_title(title: &str, program: Program<'_>) -> Option<String> {
    let title = title.trim_start_matches(['[', '(']);
    let opens_it = (title.trim_start_matches('v')).starts_with(|it: char| it.is_ascii_digit());
    let label = if opens_it { "On " } else { "" };
    stated_release(&format!("{label}{title}"), &[], program)
        .or_else(|| mentions::in_brackets(title).map(str::to_owned))
}

/// The version in a reply that says nothing else, such as "I am on 1.2.3". A longer one may as well
/// name the version that its writer has upgraded to.
pub fn replied_release(reply: &str, program: Program<'_>) -> Option<String> {
    if reply.len() > LONGEST_REPLY {
        return None;
    }
    let words = words::words_of(&mentions::without_versions(reply));
    let owner = Names::new(program.project, &[]).sole_owner(&words);
    let tells_of_change = words.iter().any(|it| ["now", "to"].contains(&it.as_str()));
    if tells_of_change || !matches!(owner, Owner::Program | Owner::Unnamed) {
        return None;
    }
    stated_release(&format!("Version:\n{reply}"), &[], program)
}

/// The version of the crash that starts at the line `starts[place]`.
fn choose<'a>(found: &'a [Mention], starts: &[u32], place: usize) -> Option<&'a str> {
    // Gap 0 is before the first crash, and the last gap is after the last crash.
    let gap = |number: usize| {
        let end = |number: usize| {
            (starts.get(number)).map_or(found.len(), |&at| found.partition_point(|it| it.line < at))
        };
        &found[number.checked_sub(1).map_or(0, end)..end(number)]
    };
    let top = |some: &[Mention]| some.iter().map(|it| it.certainty).max();
    if starts.len() == 1 {
        // What follows the crash may be other people's comments, so it has to be surer to count.
        return surest(gap(usize::from(top(gap(1)) > top(gap(0)))));
    }
    let comes_after = gap(0).is_empty() && !gap(starts.len()).is_empty();
    match gap(place + usize::from(comes_after)) {
        [] => surest(found).filter(|version| found.iter().all(|it| is_same(&it.version, version))),
        own => surest(own),
    }
}

/// The version that is stated most surely, unless two are.
fn surest(found: &[Mention]) -> Option<&str> {
    let top = found.iter().map(|it| it.certainty).max()?;
    let best = || found.iter().filter(|it| it.certainty == top);
    let longest = &best().max_by_key(|it| it.version.len())?.version;
    let is_its_series = |version: &str| {
        let bare = |version| str::trim_start_matches(version, 'v');
        bare(longest).starts_with(&format!("{}.", bare(version)))
    };
    best()
        .all(|it| is_same(&it.version, longest) || is_its_series(&it.version))
        .then_some(longest)
}

fn is_same(one: &str, other: &str) -> bool {
    one == other || release::compare(one, other) == Some(Ordering::Equal)
}
