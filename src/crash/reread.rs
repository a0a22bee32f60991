//! Applies today's rules to a crash that older rules stored.

use super::from_trace::crash_of;
use super::trace::{Call, Stack, Trace};
use super::{Crash, Frame, Panic, fingerprint};
use crate::go::{Class, runtime_message};

/// The stored crash with its frames placed, blamed and fingerprinted by today's built-in rules.
///
/// It gets the fingerprint that its text now gets, unless the older parser misread that text:
/// a lost frame or message cannot be made up for.
pub fn reread(stored: &Crash) -> Crash {
    let stack = |state: &str, frames: &[Frame], created_by: &Option<Frame>| Stack {
        state: state.to_owned(),
        calls: frames.iter().map(call_of).collect(),
        created_by: created_by.as_ref().map(call_of),
        cut: false,
    };
    let state = stored.goroutine_state.as_deref().unwrap_or("");
    let mut panics = stored.panics.clone();
    if panics.is_empty() {
        panics.extend(stored.message.clone().map(|message| Panic {
            message,
            recovered: false,
        }));
    }
    let mut trace = Trace {
        class: class_today(stored),
        panics,
        signal: stored.signal.clone(),
        parts: stored.message_parts.clone(),
        stack: Stack {
            cut: stored.cut,
            ..stack(state, &stored.frames, &stored.created_by)
        },
        other_access: stored.other_access.iter().map(call_of).collect(),
        others: (stored.goroutines.iter())
            .map(|bucket| {
                (
                    bucket.count,
                    stack(&bucket.state, &bucket.frames, &bucket.created_by),
                )
            })
            .collect(),
        other_count: stored.goroutine_count,
        stuck_test: (stored.culprit.as_ref())
            .filter(|_| stored.culprit_index.is_none())
            .map(call_of),
        source_lines: stored.source_lines.clone(),
        ..Trace::default()
    };
    trace.promote_stuck_goroutine();
    let mut crash = Crash {
        copies: stored.copies,
        occurrences: stored.occurrences,
        printings: stored.printings.clone(),
        go_version: stored.go_version.clone(),
        platform: stored.platform.clone(),
        release_hint: stored.release_hint.clone(),
        ..crash_of(trace)
    };
    crash.fingerprint = fingerprint(&crash);
    crash
}

/// `runtime_other` is the class of a message that the older rules did not know.
fn class_today(stored: &Crash) -> Class {
    (stored.message.as_deref())
        .filter(|_| stored.class == Class::RuntimeOther)
        .and_then(runtime_message::at_start)
        .map_or(stored.class, |known| known.class)
}

fn call_of(frame: &Frame) -> Call {
    Call {
        function: frame.function.clone(),
        file: frame.file.clone(),
        line: frame.line,
        repaired: frame.repaired,
        first_argument_zero: frame.first_argument_zero,
    }
}
