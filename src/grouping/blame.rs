//! Whose fault a crash is: Go's, a library's, or that of whoever called it.

use super::call::{Call, words};
use super::lists::{self, holds_any};
use super::wording::Wording;
use crate::crash::outline::{Outline, Step, raises_panic};
use crate::crash::{Crash, Role};
use crate::go::Class;

/// A function whose name starts with one of these panics on behalf of its caller.
const CHECKS: [&str; 5] = ["assert", "check", "ensure", "validate", "verify"];

/// Who is at fault, if the culprit is a library.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    Library(Flaw),
    /// The message names a misuse.
    Guard,
    /// It was handed nil, or the fault is so near the call that a bad argument explains it.
    Caller,
    /// The stack ends before it tells.
    Unclear,
}

/// What shows that a library is itself at fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    Init,
    UnsafeCode,
    /// Any other sign, in words.
    Other(&'static str),
}

impl Flaw {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Init => "it fails in its own init",
            Self::UnsafeCode => "the fault is in its unsafe code",
            Self::Other(reason) => reason,
        }
    }
}

/// Splits calls after the last of those from the culprit down that are in its repository.
pub fn split_home(calls: &[Call]) -> (&[Call], &[Call]) {
    let is_home = |call: &&Call| call.is_in_repository_of(&calls[0]);
    calls.split_at(calls.iter().take_while(is_home).count())
}

/// `calls` were taken out of `outline`. The first sign that fits decides.
pub fn judge(crash: &Crash, outline: &Outline<'_>, calls: &[Call], wording: &Wording) -> Blame {
    use Blame::{Caller, Guard, Library, Unclear};
    use Class::{BadSize, DivideByZero, IndexOutOfRange, NilDereference, SliceBounds};
    let (home, outside) = split_home(calls);
    let named = home.first().filter(|culprit| culprit.is_named());
    let (Some(culprit), Some(entry)) = (named, home.last()) else {
        return if wording.is_guard() { Guard } else { Unclear };
    };
    let (class, library) = (wording.class, |reason| Library(Flaw::Other(reason)));
    let is_unsafe = outline.calls_go_internals
        || (class == Class::Signal
            && (culprit.file.ends_with(".s") || culprit.file.contains("unsafe")));
    // Encoders, loggers and copiers walk maps that are the caller's.
    let walks_foreign_map = class == Class::ConcurrentMap
        && (crash.message.iter().any(|text| text.contains("iteration"))
            || outline.inner.iter().any(|it| it.name.package == "reflect"));
    // Other code cannot call an unexported function, so the library called it or handed it out.
    let unseen = usize::from(entry.is_private() && outside.is_empty());
    let does_own_work = !culprit.is_accessor() && !culprit.is_standard();
    let has_own_nil = culprit.is_private() && culprit.nil_receiver == Some(false);
    let creator = (crash.created_by.as_ref()).map(|frame| Call::new(Step::new(None, frame)));
    let is_own_goroutine = creator.is_some_and(|creator| {
        creator.is_in_repository_of(culprit) || (creator.is_standard() && !crash.cut)
    });
    match class {
        _ if home.iter().any(|call| call.name.is_init()) => Library(Flaw::Init),
        _ if culprit.role == Role::Runtime || wording.is_incidental() || walks_foreign_map => {
            Caller
        }
        _ if is_unsafe => Library(Flaw::UnsafeCode),
        _ if holds_any(&wording.words, &lists::CONFESSIONS) => {
            library("the message blames its own code")
        }
        _ if wording.is_guard() => Guard,
        _ if outline.is_cycle => library("its own functions recurse without end"),
        _ if nil_length(calls, wording) >= home.len() && !entry.is_private() => Caller,
        _ if depth(home, class) + unseen >= 2 => library("the fault is several calls deep in it"),
        IndexOutOfRange | SliceBounds | DivideByZero | BadSize if does_own_work => {
            library("it does not check its own bounds")
        }
        NilDereference if has_own_nil && does_own_work => {
            library("the nil is inside an object of its own")
        }
        _ if outside.is_empty() && is_own_goroutine => {
            library("the fault is in a goroutine of its own")
        }
        _ if outside.is_empty() => Unclear,
        _ if entry.is_private() && !culprit.is_standard() => {
            library("the fault is in a callback of its own")
        }
        _ => Caller,
    }
}

/// How many of a library's calls had a chance to check what it was handed.
fn depth(home: &[Call], class: Class) -> usize {
    use Class::*;
    let is_check = |call: &Call| {
        let verb = words(&call.name.function).into_iter().next();
        call.is_accessor() || verb.is_some_and(|verb| CHECKS.contains(&verb.as_str()))
    };
    match class {
        // A nil, closed or shared object is handed from method to method before it faults.
        NilDereference | NilMapWrite | ConcurrentMap | DataRace | ChannelMisuse | SyncMisuse
        | Reflect | Signal | Unknown => layers(home) - 1,
        // An exported function that panics by choice refuses its arguments, and so do the methods
        // that only pass them to it.
        Custom => match home.iter().position(|call| !is_check(call)) {
            Some(first) if home[first].is_exported() => layers(&home[first..]),
            Some(first) => home.len() - first,
            None => 0,
        },
        _ => home.iter().skip_while(|call| call.is_accessor()).count(),
    }
}

/// Counts calls, but the methods of one object, or a method and its namesake function, only once.
fn layers(calls: &[Call]) -> usize {
    let is_one_layer = |callee: &Call, caller: &Call| {
        let (inner, outer) = (&callee.name, &caller.name);
        callee.has_receiver_of(caller)
            || (outer.receiver.is_empty() && inner.function.eq_ignore_ascii_case(&outer.function))
    };
    calls.chunk_by(is_one_layer).count()
}

/// How many calls from the culprit down are methods of a nil object. One nil receiver speaks for
/// the neighbouring methods of its type whose arguments are not shown.
pub fn nil_length(calls: &[Call], wording: &Wording) -> usize {
    let mut length = 0;
    for methods in calls.chunk_by(Call::has_receiver_of) {
        let unrefuted = (methods.iter()).take_while(|call| call.nil_receiver != Some(false));
        let is_nil = unrefuted.clone().any(|call| call.nil_receiver.is_some());
        if !is_nil || wording.class != Class::NilDereference {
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

/// The call that answers for a misuse. Libraries between it and the guard only pass it on,
/// unless one does so from its `init`.
pub fn misuser(calls: &[Call]) -> Option<&Call> {
    (split_home(calls).1.iter()).find(|call| call.role == Role::Own || call.name.is_init())
}

/// What failed in Go itself, whoever called it: a check of the runtime's, its dealings with the
/// system, or a C function of the standard library.
pub fn toolchain_fault(crash: &Crash, wording: &Wording) -> Option<String> {
    let inner =
        (crash.frames.iter().skip(crash.origin_index)).take_while(|it| !it.role.is_program());
    let message = crash.message.as_deref()?;
    if crash.class == Class::RuntimeOther {
        let is_programs = message.starts_with("runtime error")
            || holds_any(&wording.words, &lists::PROGRAM_FAULTS);
        let is_thrown = inner.clone().next()?.role == Role::Runtime && crash.origin_index == 0;
        return (is_thrown && !is_programs).then(|| format!("the check {}", wording.quote()));
    }
    let mut inner = inner.filter(|frame| crash.class == Class::Signal && !raises_panic(frame));
    let mut next = || inner.next().map(|frame| Call::new(Step::new(None, frame)));
    let (first, second) = (next()?, next());
    // Other signals, such as an abort, come from outside and find any thread anywhere.
    let is_systems = (message.starts_with("unexpected signal") && first.role == Role::Runtime)
        && lists::calls_the_system(&first.name.function);
    let is_stub =
        |it: &Call| it.role == Role::StandardLibrary && it.name.function.starts_with("_C");
    let found = Some(first).filter(|it| is_systems || is_stub(it));
    found.or(second.filter(is_stub)).map(|call| call.label())
}
