//! The frames that identify a crash. The fingerprint and the similarity both start from them.

use super::{Crash, Frame, Role};
use crate::go::Class;
use crate::go::name::Name;

/// Go prints at most 100 frames of a goroutine; more come only from other tools.
const FRAMES_READ: usize = 128;
const CALLS_KEPT: usize = 16;
const INNER_KEPT: usize = 4;

/// A frame of an [`Outline`], with its function's name parsed.
pub struct Step<'crash> {
    /// Its place in the crash's `frames`, if it is one of them.
    pub index: Option<usize>,
    pub frame: &'crash Frame,
    pub name: Name,
}

impl<'crash> Step<'crash> {
    pub fn new(index: Option<usize>, frame: &'crash Frame) -> Self {
        let name = Name::parse(frame.function.as_deref().unwrap_or_default());
        Self { index, frame, name }
    }
}

#[derive(Default)]
pub struct Outline<'crash> {
    /// The culprit and its callers, each function once, without the standard library.
    pub calls: Vec<Step<'crash>>,
    /// The standard function, helper or C function that the culprit was calling.
    pub callee: Option<Step<'crash>>,
    /// Whether the culprit calls an unexported standard function, as only `go:linkname` allows.
    pub calls_go_internals: bool,
    /// The innermost standard-library frames above the culprit.
    pub inner: Vec<Step<'crash>>,
    /// Whether `calls` is the cycle of an endless recursion, sorted by name.
    pub is_cycle: bool,
    /// In a data race, the calls of the earlier access.
    pub other_access: Vec<Step<'crash>>,
}

impl<'crash> Outline<'crash> {
    pub fn of(crash: &'crash Crash) -> Self {
        let window = |start: usize| {
            crash
                .frames
                .iter()
                .enumerate()
                .skip(start)
                .take(FRAMES_READ)
        };
        let mut outline = Self {
            other_access: distinct(
                (crash.other_access.iter().take(FRAMES_READ))
                    .filter(|frame| is_program_code(frame))
                    .map(|frame| (None, frame)),
            ),
            ..Self::default()
        };
        if crash.class == Class::StackOverflow {
            outline.calls = cycle(&window(crash.origin_index).collect::<Vec<_>>());
            outline.is_cycle = !outline.calls.is_empty();
            if outline.is_cycle {
                return outline;
            }
        }
        let is_blamed = |frame: &&Frame| !matches!(frame.role, Role::Runtime | Role::Handler);
        let Some(culprit) = crash.culprit.as_ref().filter(is_blamed) else {
            let in_runtime = window(crash.origin_index).filter(|(_, frame)| !raises_panic(frame));
            outline.calls = distinct(in_runtime.map(|(index, frame)| (Some(index), frame)));
            // Of a stack that was cut among helpers, the outermost is all that is known.
            outline.callee = window(crash.origin_index)
                .rfind(|(_, frame)| frame.role == Role::Handler)
                .map(|(index, frame)| Step::new(Some(index), frame));
            return outline;
        };
        let Some(culprit_index) = crash.culprit_index else {
            outline.calls.push(Step::new(None, culprit));
            return outline;
        };

        let standard_only = culprit.role == Role::StandardLibrary;
        let callers = window(culprit_index).filter(|&(index, frame)| {
            index == culprit_index
                || is_program_code(frame)
                || (standard_only && frame.role == Role::StandardLibrary)
        });
        // With no frame of the program on the stack, the `go` statement is its only trace.
        let creator =
            (crash.created_by.iter()).filter(|frame| standard_only && is_program_code(frame));
        outline.calls = distinct(
            (callers.map(|(index, frame)| (Some(index), frame)))
                .chain(creator.map(|frame| (None, frame))),
        );

        let above = || window(crash.origin_index).take_while(|&(index, _)| index < culprit_index);
        outline.inner = above()
            .filter(|(_, frame)| frame.role == Role::StandardLibrary)
            .map(|(index, frame)| Step::new(Some(index), frame))
            .take(INNER_KEPT)
            .collect();
        let callee = above()
            .filter(|(_, frame)| frame.role != Role::Runtime && !is_generated(frame))
            .last()
            .map(|(index, frame)| Step::new(Some(index), frame));
        outline.calls_go_internals = callee.as_ref().is_some_and(is_linked_by_name);
        outline.callee = callee.filter(is_called_by_name);
        outline
    }
}

fn is_program_code(frame: &Frame) -> bool {
    // The names of cgo's glue hold a hash of the build.
    let is_glue = frame
        .file
        .as_deref()
        .is_some_and(|file| file.ends_with("_cgo_gotypes.go"));
    frame.role.is_program() && frame.function.is_some() && !is_generated(frame) && !is_glue
}

/// Whether the compiler wrote this function. Which of these show depends on the Go version.
pub fn is_generated(frame: &Frame) -> bool {
    let function = frame.function.as_deref().unwrap_or_default();
    frame.file.as_deref() == Some("<autogenerated>")
        || ["type..", "type:.", "go.(", "go:("]
            .iter()
            .any(|start| function.starts_with(start))
        || function.ends_with("-fm")
}

/// Whether a frame only raises the panic, or reports the fault.
pub fn raises_panic(frame: &Frame) -> bool {
    let function = frame.function.as_deref().unwrap_or_default();
    let function = function.strip_prefix("runtime.").unwrap_or(function);
    frame.role == Role::Handler
        || ["throw", "fatal", "goexit", "systemstack"]
            .iter()
            .any(|start| function.starts_with(start))
        || function.contains("panic")
        || function.contains("Panic")
}

/// False for the standard library's insides, which the compiler calls on a program's behalf.
fn is_called_by_name(step: &Step<'_>) -> bool {
    step.frame.role != Role::StandardLibrary
        || step.name.function.starts_with("_C")
        || (step.name.function.starts_with(char::is_uppercase)
            && !step.name.package.starts_with("internal/"))
}

fn is_linked_by_name(step: &Step<'_>) -> bool {
    let name = &step.name;
    step.frame.role == Role::StandardLibrary
        && name.function.starts_with(char::is_lowercase)
        && name.receiver.is_empty()
        && !name.is_closure()
        && !name.package.contains("internal")
}

/// Keeps each function's first frame, so that the depth of a recursion makes no difference.
fn distinct<'crash>(
    frames: impl Iterator<Item = (Option<usize>, &'crash Frame)>,
) -> Vec<Step<'crash>> {
    let mut steps: Vec<Step<'crash>> = Vec::new();
    for (index, frame) in frames {
        if steps.len() == CALLS_KEPT {
            break;
        }
        if steps
            .iter()
            .all(|step| step.frame.function != frame.function)
        {
            steps.push(Step::new(index, frame));
        }
    }
    steps
}

/// The functions that keep coming back. Those that merely ran last, or led into the recursion,
/// stay near one end of the stack.
fn cycle<'crash>(frames: &[(usize, &'crash Frame)]) -> Vec<Step<'crash>> {
    let least_span = (frames.len() / 3).max(1);
    let recurring = frames.iter().enumerate().filter(|&(place, (_, frame))| {
        let mut later = frames.iter().skip(place + least_span);
        is_program_code(frame) && later.any(|(_, other)| other.function == frame.function)
    });
    let mut members: Vec<_> = recurring
        .map(|(_, &(index, frame))| (Some(index), frame))
        .collect();
    members.sort_by_key(|(_, frame)| &frame.function);
    let mut steps = distinct(members.into_iter());
    steps.sort_by(|a, b| a.name.cmp(&b.name));
    steps
}
