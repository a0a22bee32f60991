//! The fingerprint itself.

use ring::digest::{Context, SHA256};

use super::Crash;
use super::message::Gist;
use super::outline::{Outline, Step};
use crate::go::name::{composed, file_name};

/// Starts every fingerprint. Raise it whenever a rule changes any fingerprint.
pub const RULES_VERSION: &str = "v2";

/// Hashes what identifies a crash. Its roles and culprit must be known, and its secrets removed.
pub fn fingerprint(crash: &Crash) -> String {
    fingerprint_with_message(crash, crash.message.as_deref())
}

/// The fingerprint of a crash that may still hold secrets, given its message without them.
pub fn fingerprint_with_message(crash: &Crash, redacted_message: Option<&str>) -> String {
    let outline = Outline::of(crash);
    let message = match Gist::with_message(crash, redacted_message) {
        Gist::Nothing => String::new(),
        Gist::Types { have, want } => format!("{have}\n{want}"),
        Gist::Text(template) => template.text(),
    };
    // Either access of a data race can be the one that is caught.
    let is_race = !outline.other_access.is_empty();
    let callee = if is_race {
        &[]
    } else {
        outline.callee.as_slice()
    };
    let mut stacks = [
        stack_text(&outline.calls) + &nameless_callers(crash),
        stack_text(&outline.other_access),
    ];
    stacks.sort();

    let mut hash = Context::new(&SHA256);
    for part in [
        crash.class.into(),
        message.as_str(),
        &names(callee),
        &stacks[0],
        &stacks[1],
    ] {
        hash.update(composed(part).as_bytes());
        hash.update(b"\0");
    }
    format!(
        "{RULES_VERSION}-{}",
        hex::encode(&hash.finish().as_ref()[..12])
    )
}

/// The first call's file name tells apart what shares a function name: `init`s, closures and
/// one platform's variant from another's.
fn stack_text(calls: &[Step<'_>]) -> String {
    let file = calls.first().and_then(|call| call.frame.file.as_deref());
    names(calls) + file_name(file.unwrap_or_default())
}

/// Where a layout prints no names, only the callers' files can tell two crashes in one file apart.
fn nameless_callers(crash: &Crash) -> String {
    let Some(culprit) = crash
        .culprit_index
        .filter(|&at| crash.frames[at].function.is_none())
    else {
        return String::new();
    };
    let mut files: Vec<_> = (crash.frames[culprit..].iter())
        .filter(|frame| frame.role.is_program())
        .filter_map(|frame| frame.file.as_deref().map(file_name))
        .collect();
    files.dedup();
    files.iter().flat_map(|file| ["\n", file]).collect()
}

fn names(steps: &[Step<'_>]) -> String {
    let mut text = String::new();
    for Step { name, .. } in steps {
        text.extend([
            &name.package,
            " ",
            &name.receiver,
            " ",
            &name.function,
            " ",
            &name.closure,
            "\n",
        ]);
    }
    text
}
