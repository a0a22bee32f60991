//! If the culprit is a library: is the fault the library's, or its caller's?

use crate::fingerprint::Role;
use crate::trace::Class;

use super::call::Call;
use super::wording::Wording;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The library's own, with the reason.
    Library(&'static str),
    /// The message names a misuse.
    Guard,
    /// The fault is so near the call that a bad argument or receiver explains it.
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

pub fn judge(calls: &[Call], wording: &Wording, creator: Option<&Call>, is_cycle: bool) -> Blame {
    let (home, outside) = calls.split_at(home_length(calls));
    let Some(culprit) = home.first() else {
        return Blame::Unclear;
    };
    if home.iter().any(|call| call.name.is_init()) {
        return Blame::Library("it fails in its own init");
    }
    if wording.is_guard {
        return Blame::Guard;
    }
    if is_cycle {
        return Blame::Library("its own functions recurse without end");
    }
    let is_deep = match wording.class {
        // The stack shows who was waiting or allocating, not why.
        Class::OutOfMemory | Class::Deadlock | Class::TestTimeout | Class::GoroutineDump => {
            return Blame::Caller;
        }
        Class::RuntimeOther => return Blame::Library("its own code breaks a rule of the runtime"),
        // A nil, closed or shared object is handed from method to method before it faults.
        Class::NilDereference
        | Class::NilMapWrite
        | Class::ConcurrentMap
        | Class::DataRace
        | Class::ChannelMisuse
        | Class::SyncMisuse
        | Class::Reflect
        | Class::Signal
        | Class::Unknown => layers(home) >= 3,
        _ => home.iter().skip_while(|call| call.is_accessor()).count() >= 2,
    };
    let started_itself = creator.is_some_and(|creator| creator.is_in_repository_of(culprit));
    // Other code cannot call an unexported function, unless the library itself handed it out.
    let is_callback = !outside.is_empty()
        && !culprit.is_standard()
        && home.last().is_some_and(|entry| {
            entry.name.function.starts_with(char::is_lowercase) && !entry.name.is_closure()
        });
    if is_deep {
        Blame::Library("the fault is several calls deep in it")
    } else if is_callback {
        Blame::Library("the fault is in a callback of its own")
    } else if !outside.is_empty() {
        Blame::Caller
    } else if started_itself && !culprit.is_standard() {
        Blame::Library("the fault is in a goroutine of its own")
    } else {
        Blame::Unclear
    }
}

/// Counts calls, but the methods of one object and a wrapper of the same name only once.
fn layers(calls: &[Call]) -> usize {
    let is_new_layer = |pair: &&[Call]| {
        let (callee, caller) = (&pair[0], &pair[1]);
        !callee.has_receiver_of(caller)
            && !callee
                .name
                .function
                .eq_ignore_ascii_case(&caller.name.function)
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
