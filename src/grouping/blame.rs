//! If the culprit is a library: is the fault the library's, or its caller's?

use super::call::{Call, words};
use super::wording::Wording;
use crate::crash::outline::{Outline, Step};
use crate::crash::{Crash, Role};
use crate::go::Class;

pub const OWN_INIT: &str = "it fails in its own init";
pub const UNSAFE_CODE: &str = "the fault is in its unsafe code";

/// A function whose name starts with one of these panics on behalf of its caller.
const CHECKS: [&str; 5] = ["assert", "check", "ensure", "validate", "verify"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The library's own, with the reason.
    Library(&'static str),
    /// The message names a misuse.
    Guard,
    /// It was handed nil, or the fault is so near the call that a bad argument explains it.
    Caller,
    /// The stack ends before it tells.
    Unclear,
}

/// How many calls from the culprit down are in the culprit's repository.
pub fn home_length(calls: &[Call]) -> usize {
    calls
        .iter()
        .take_while(|call| call.is_in_repository_of(&calls[0]))
        .count()
}

/// `calls` were taken out of `outline`.
pub fn judge(crash: &Crash, outline: &Outline<'_>, calls: &[Call], wording: &Wording) -> Blame {
    let (home, outside) = calls.split_at(home_length(calls));
    let (Some(culprit), Some(entry)) = (home.first(), home.last()) else {
        return Blame::Unclear;
    };
    if let Some(blame) = by_kind(crash, outline, home, wording) {
        return blame;
    }
    // Other code cannot call an unexported function, so the library called it or handed it out.
    let is_private = entry.is_private();
    let is_handed_nil = nil_length(calls, wording) >= home.len();
    let unseen = usize::from(is_private && outside.is_empty());
    let is_deep = match wording.class {
        // A nil, closed or shared object is handed from method to method before it faults.
        Class::NilDereference
        | Class::NilMapWrite
        | Class::ConcurrentMap
        | Class::DataRace
        | Class::ChannelMisuse
        | Class::SyncMisuse
        | Class::Reflect
        | Class::Signal
        | Class::Unknown => layers(home) + unseen >= 3,
        // An exported function that panics by choice refuses its arguments, and so do the methods
        // that only pass them to it.
        Class::Custom => match home.iter().position(|call| !is_check(call)) {
            Some(first) if home[first].is_exported() => layers(&home[first..]) + unseen >= 2,
            Some(first) => home.len() - first + unseen >= 2,
            None => false,
        },
        _ => home.iter().skip_while(|call| call.is_accessor()).count() + unseen >= 2,
    };
    let does_own_work = || !culprit.is_accessor() && !culprit.is_standard();
    let lost_own_pointer = wording.class == Class::NilDereference
        && culprit.is_private()
        && culprit.nil_receiver == Some(false);
    let started_itself = || {
        let creator = crash
            .created_by
            .as_ref()
            .map(|frame| Call::new(Step::new(None, frame)));
        creator.is_some_and(|creator| creator.is_in_repository_of(culprit))
    };
    match (outside.is_empty(), culprit.is_standard()) {
        _ if is_handed_nil && !is_private => Blame::Caller,
        _ if is_deep => Blame::Library("the fault is several calls deep in it"),
        _ if wording.is_arithmetic() && does_own_work() => {
            Blame::Library("it does not check its own bounds")
        }
        _ if lost_own_pointer && does_own_work() => {
            Blame::Library("the nil is inside an object of its own")
        }
        (false, false) if is_private => Blame::Library("the fault is in a callback of its own"),
        (false, _) => Blame::Caller,
        (true, false) if started_itself() => {
            Blame::Library("the fault is in a goroutine of its own")
        }
        (true, _) => Blame::Unclear,
    }
}

/// The kinds of crash for which the depth of the fault does not matter.
fn by_kind(
    crash: &Crash,
    outline: &Outline<'_>,
    home: &[Call],
    wording: &Wording,
) -> Option<Blame> {
    let culprit = &home[0];
    let is_unsafe = outline.calls_go_internals
        || (wording.class == Class::Signal
            && (culprit.file.ends_with(".s") || culprit.file.contains("unsafe")));
    // Encoders, loggers and copiers walk maps that are the caller's.
    let walks_foreign_map = wording.class == Class::ConcurrentMap
        && (crash
            .message
            .as_deref()
            .is_some_and(|message| message.contains("iteration"))
            || outline
                .inner
                .iter()
                .any(|step| step.name.package == "reflect"));
    // The stack shows who was waiting, allocating or collecting garbage, not why.
    let is_incidental = culprit.role == Role::Runtime
        || matches!(
            wording.class,
            Class::OutOfMemory | Class::Deadlock | Class::TestTimeout | Class::GoroutineDump
        );
    if home.iter().any(|call| call.name.is_init()) {
        Some(Blame::Library(OWN_INIT))
    } else if is_incidental || walks_foreign_map {
        Some(Blame::Caller)
    } else if is_unsafe {
        Some(Blame::Library(UNSAFE_CODE))
    } else if wording.is_confession {
        Some(Blame::Library("the message blames its own code"))
    } else if wording.is_guard {
        Some(Blame::Guard)
    } else {
        let reason = "its own functions recurse without end";
        outline.is_cycle.then_some(Blame::Library(reason))
    }
}

fn is_check(call: &Call) -> bool {
    let verb = words(&call.name.function).into_iter().next();
    call.is_accessor() || verb.is_some_and(|verb| CHECKS.contains(&verb.as_str()))
}

/// How many calls from the culprit down are methods of a nil object. One nil receiver speaks for
/// the neighbouring methods of its type whose arguments are not shown.
pub fn nil_length(calls: &[Call], wording: &Wording) -> usize {
    if wording.class != Class::NilDereference {
        return 0;
    }
    let mut length = 0;
    for methods in calls.chunk_by(Call::has_receiver_of) {
        let unrefuted = methods
            .iter()
            .take_while(|call| call.nil_receiver != Some(false));
        if !unrefuted.clone().any(|call| call.nil_receiver.is_some()) {
            break;
        }
        let count = unrefuted.count();
        length += count;
        if count < methods.len() {
            break;
        }
    }
    length
}

/// Counts calls, but the methods of one object, or a method and its namesake function, only once.
fn layers(calls: &[Call]) -> usize {
    let is_new_layer = |pair: &&[Call]| {
        let (callee, caller) = (&pair[0], &pair[1]);
        let is_shorthand = caller.name.receiver.is_empty()
            && callee
                .name
                .function
                .eq_ignore_ascii_case(&caller.name.function);
        !callee.has_receiver_of(caller) && !is_shorthand
    };
    1 + calls.windows(2).filter(is_new_layer).count()
}

/// The call that answers for a misuse. Libraries between it and the guard only pass it on,
/// unless one does so from its `init`.
pub fn misuser(calls: &[Call]) -> Option<&Call> {
    let outside = &calls[home_length(calls)..];
    outside
        .iter()
        .find(|call| call.role == Role::Own || call.name.is_init())
}
