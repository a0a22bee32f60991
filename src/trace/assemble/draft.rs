//! A crash whose stacks are still arriving.

use super::frames::{Buckets, Frames};
use super::heading::Heading;
use crate::trace::line::{HeadlineKind, StackKind};
use crate::trace::{Class, Lines, Stack, Standing, Trace};

/// A stack that has been read to its end.
pub struct Finished<'a> {
    pub kind: StackKind,
    /// `None` when it had no `goroutine` line.
    pub id: Option<u64>,
    pub frames: &'a Frames,
    pub lines: &'a Lines,
}

#[derive(Debug, Default)]
pub struct Draft {
    pub heading: Option<Heading>,
    trace: Trace,
    main: Option<MainStack>,
    /// The scheduler's stack, which stands in when no goroutine is shown.
    system: Option<(Stack, Lines)>,
    others: Buckets,
    saw_race_creation: bool,
}

#[derive(Debug)]
struct MainStack {
    id: Option<u64>,
    shows_panic: bool,
    lines: Lines,
}

impl Draft {
    pub fn new(heading: Option<Heading>, plugin_version: Option<String>) -> Self {
        Self {
            heading,
            trace: Trace {
                plugin_version,
                ..Trace::default()
            },
            ..Self::default()
        }
    }

    pub fn has_main(&self) -> bool {
        self.main.is_some()
    }

    pub fn has_system(&self) -> bool {
        self.system.is_some()
    }

    pub fn has_others(&self) -> bool {
        self.others.total > 0
    }

    pub fn main_id(&self) -> Option<u64> {
        self.main.as_ref()?.id
    }

    /// Whether the stack so far may be one that an error carried inside the panic's message.
    pub fn may_be_in_message(&self) -> bool {
        self.main
            .as_ref()
            .is_some_and(|main| main.id.is_none() && !main.shows_panic)
            && self.heading.as_ref().is_some_and(Heading::is_printed)
    }

    pub fn add(&mut self, stack: &Finished) {
        match stack.kind {
            StackKind::System if self.system.is_none() => {
                self.system = Some((stack.frames.to_stack(), stack.lines.clone()))
            }
            StackKind::PreviousAccess => {
                self.trace.other_access = stack.frames.to_stack().calls;
                self.trace.lines.append(stack.lines);
            }
            StackKind::Creation if !self.saw_race_creation => {
                self.saw_race_creation = true;
                self.trace.stack.created_by = stack.frames.to_stack().calls.into_iter().next();
                self.trace.lines.append(stack.lines);
            }
            StackKind::System | StackKind::Creation | StackKind::Context => {}
            _ if self.main.is_none() || stack.id.is_some() && self.may_be_in_message() => {
                self.trace.stack = stack.frames.to_stack();
                self.trace.stack.cut |=
                    !stack.frames.is_complete() && !may_end_anywhere(&self.trace.stack, stack.kind);
                self.main = Some(MainStack {
                    id: stack.id,
                    shows_panic: stack.frames.shows_panic(),
                    lines: stack.lines.clone(),
                });
            }
            _ => {
                self.others.add(stack.frames);
                self.note_stuck_test(stack);
            }
        }
    }

    fn note_stuck_test(&mut self, stack: &Finished) {
        let timed_out = self
            .heading
            .as_ref()
            .is_some_and(|heading| heading.first_message().starts_with("test timed out"));
        if !timed_out || self.trace.stuck_test.is_some() {
            return;
        }
        let only_waits = |function: &str| {
            matches!(
                function,
                "testing.(*T).Run"
                    | "testing.(*T).Parallel"
                    | "testing.tRunner.func1"
                    | "testing.runTests"
            )
        };
        let runner = stack
            .frames
            .functions()
            .position(|function| function == "testing.tRunner");
        if let Some(test) = runner.and_then(|runner| runner.checked_sub(1))
            && !stack.frames.functions().any(only_waits)
        {
            self.trace.stuck_test = stack.frames.to_stack().calls.into_iter().nth(test);
            self.trace.lines.append(stack.lines);
        }
    }

    pub fn finish(self, traces: &mut Vec<Trace>) {
        let Self {
            heading,
            mut trace,
            main,
            system,
            others,
            ..
        } = self;
        let (has_header, shows_panic) = main
            .as_ref()
            .map_or((false, false), |main| (main.id.is_some(), main.shows_panic));
        match (main, system) {
            (Some(main), None) => trace.lines.append(&main.lines),
            (Some(main), Some(_)) if !trace.stack.calls.is_empty() => {
                trace.lines.append(&main.lines)
            }
            (_, Some((stack, lines))) => {
                trace.stack = stack;
                trace.lines.append(&lines);
            }
            (None, None) => {}
        }
        let top = trace
            .stack
            .calls
            .first()
            .and_then(|call| call.function.as_deref())
            .unwrap_or("");
        let has_handler = shows_panic && !top.ends_with("panic");
        let was_logged = top.starts_with("runtime/debug.");
        let is_profile = top.starts_with("runtime/pprof.writeGoroutine");
        let is_running = trace.stack.state.starts_with("run") || trace.stack.state.is_empty();
        let heading = heading.filter(|heading| match heading.kind() {
            HeadlineKind::Mention => {
                shows_panic || was_logged && !heading.first_message().is_empty()
            }
            HeadlineKind::RuntimeMessage => !is_profile,
            _ => true,
        });
        match heading {
            Some(heading) if trace.stack.calls.is_empty() && !has_header => {
                return heading.into_bare_traces(traces);
            }
            None if trace.stack.calls.is_empty() => return,
            Some(heading) => heading.describe(&mut trace, has_handler || was_logged),
            None if is_profile => trace.class = Class::GoroutineDump,
            None if shows_panic => {}
            // Someone asked for this stack, and it shows no panic.
            None if was_logged && !trace.stack.cut => return,
            None => {
                if !is_running && others.total > 0 {
                    trace.class = Class::GoroutineDump;
                }
                if !is_running || !has_header || was_logged {
                    trace.standing = Standing::Quoted;
                }
            }
        }
        trace.other_count = others.total;
        trace.others = others.into_most_common();
        traces.push(trace);
    }
}

/// Package initialisers and the accesses of a race have no fixed outermost frame.
fn may_end_anywhere(stack: &Stack, kind: StackKind) -> bool {
    let outermost = stack.calls.last();
    let is_entry = |name: &str| name.ends_with(".init") || name.contains(".init.");
    kind == StackKind::Access
        || outermost
            .and_then(|call| call.function.as_deref())
            .is_some_and(is_entry)
        || outermost
            .and_then(|call| call.file.as_deref())
            .is_some_and(|file| file.contains("runtime/asm_") || file.ends_with("runtime/proc.c"))
}
