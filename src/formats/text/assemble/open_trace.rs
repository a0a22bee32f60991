//! A crash whose stacks are still arriving.

use super::frames::Buckets;
use super::message::PendingMessage;
use super::open_stack::OpenStack;
use crate::crash::occurrences::Ending;
use crate::crash::trace::{Certainty, Stack, Trace};
use crate::formats::text::line::{MessageKind, StackKind};
use crate::formats::text::margin::Margin;
use crate::formats::text::source_lines::{LineSet, SourceRange};
use crate::go::Class;

#[derive(Debug, Default)]
pub struct OpenTrace {
    pub message: Option<PendingMessage>,
    /// The line above the first stack, if it says that all goroutines follow.
    pub dump_banner: Option<SourceRange>,
    trace: Trace,
    lines: LineSet,
    main: Option<MainStack>,
    /// The scheduler's stack, which stands in when no goroutine is shown.
    system: Option<(Stack, LineSet)>,
    others: Buckets,
    saw_race_creation: bool,
}

/// What is remembered of the stack that the message belongs to. Its frames are in `trace`.
#[derive(Debug)]
struct MainStack {
    id: Option<u64>,
    kind: StackKind,
    shows_panic: bool,
    was_logged: bool,
    is_runtime_layout: bool,
    lines: LineSet,
}

impl OpenTrace {
    pub fn new(message: Option<PendingMessage>, plugin_version: Option<String>) -> Self {
        Self {
            message,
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

    pub fn lacks_message(&self) -> bool {
        self.has_main()
            && self
                .message
                .as_ref()
                .is_none_or(|message| message.first_message().is_empty())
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
            .is_some_and(|main| !main.is_runtime_layout && !main.shows_panic)
            && self
                .message
                .as_ref()
                .is_some_and(PendingMessage::is_printed)
    }

    /// Whether the stack so far is one that a handler put in the message of a second panic.
    pub fn was_passed_on(&self) -> bool {
        self.main.as_ref().is_some_and(|main| main.was_logged)
            && self.message.as_ref().is_some_and(PendingMessage::is_firm)
    }

    /// Settles which message belongs to the first stack.
    pub fn choose_message(&mut self, stack: &OpenStack, margin: &Margin, traces: &mut Vec<Trace>) {
        if !self.has_main() && !self.has_system() {
            self.message =
                (self.message.take()).and_then(|message| message.for_stack(stack, margin, traces));
        }
    }

    pub fn add(&mut self, stack: &OpenStack) {
        match stack.kind {
            StackKind::System if self.system.is_none() => {
                self.system = Some((stack.frames.to_stack(), stack.lines.clone()))
            }
            StackKind::PreviousAccess => {
                self.trace.other_access = stack.frames.to_stack().calls;
                self.lines.append(&stack.lines);
            }
            StackKind::Creation if !self.saw_race_creation => {
                self.saw_race_creation = true;
                self.trace.stack.created_by = stack.frames.to_stack().calls.into_iter().next();
                self.lines.append(&stack.lines);
            }
            StackKind::System | StackKind::Creation | StackKind::Context => {}
            _ if self.main.is_none() || stack.id.is_some() && self.may_be_in_message() => {
                self.trace.stack = stack.frames.to_stack();
                self.trace.stack.cut |=
                    !stack.frames.is_complete() && !may_end_anywhere(&self.trace.stack, stack.kind);
                self.main = Some(MainStack {
                    id: stack.id,
                    kind: stack.kind,
                    shows_panic: stack.frames.shows_panic(),
                    was_logged: stack.frames.was_logged(),
                    is_runtime_layout: stack.is_runtime_layout(),
                    lines: stack.lines.clone(),
                });
            }
            _ => {
                // Without a message, only a second goroutine shows that this is a dump.
                if self.message.is_none() && !self.has_others() {
                    self.lines.append(&stack.lines);
                }
                self.others.add(&stack.frames, stack.count, &stack.lines);
                self.note_stuck_test(stack);
            }
        }
    }

    fn note_stuck_test(&mut self, stack: &OpenStack) {
        let timed_out = self
            .message
            .as_ref()
            .is_some_and(|message| message.first_message().starts_with("test timed out"));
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
            self.lines.append(&stack.lines);
        }
    }

    pub fn finish(self, traces: &mut Vec<Trace>) {
        let Self {
            message,
            mut trace,
            mut lines,
            main,
            system,
            others,
            dump_banner,
            ..
        } = self;
        let has_header = main.as_ref().is_some_and(|main| main.id.is_some());
        let shows_panic = main.as_ref().is_some_and(|main| main.shows_panic);
        let was_logged = main.as_ref().is_some_and(|main| main.was_logged);
        let is_race = main
            .as_ref()
            .is_some_and(|main| main.kind == StackKind::Access);
        let stack_lines = match (main, system) {
            (Some(main), None) => main.lines,
            (Some(main), Some(_)) if !trace.stack.calls.is_empty() => main.lines,
            (_, Some((stack, system_lines))) => {
                trace.stack = stack;
                system_lines
            }
            (None, None) => LineSet::default(),
        };
        let top = trace
            .stack
            .calls
            .first()
            .and_then(|call| call.function.as_deref())
            .unwrap_or("");
        let has_handler = shows_panic && !top.ends_with("panic");

        let is_profile = top.starts_with("runtime/pprof.writeGoroutine");
        let is_running = trace.stack.state.starts_with("run") || trace.stack.state.is_empty();
        let message = message.filter(|message| match message.kind() {
            MessageKind::Mention => {
                shows_panic || was_logged && !message.first_message().is_empty()
            }
            MessageKind::Field => shows_panic,
            MessageKind::RuntimeMessage => !is_profile,
            _ => true,
        });
        match message {
            Some(message) if trace.stack.calls.is_empty() && !has_header => {
                return message.into_bare_traces(traces);
            }
            None if trace.stack.calls.is_empty() => return,
            Some(message) => {
                // The logger goes on to panic, and the runtime's own copy is the better one.
                if message.kind() == MessageKind::PanicLevel && !shows_panic && !has_header {
                    trace.certainty = Certainty::Quoted;
                }
                let kind = message.kind();
                message.describe(&mut trace, &mut lines, has_handler || was_logged);
                trace.ending = ending(&trace, kind, has_handler, was_logged);
            }
            None if is_profile => trace.class = Class::GoroutineDump,
            None if is_race => trace.class = Class::DataRace,
            None if shows_panic => {}
            None if let Some(banner) = dump_banner
                && others.total > 0 =>
            {
                trace.class = Class::GoroutineDump;
                lines.add(banner);
            }
            // Someone asked for this stack, and it shows no panic.
            None if was_logged && !may_end_in_handler(&trace.stack) => return,
            None => {
                if !is_running && others.total > 0 {
                    trace.class = Class::GoroutineDump;
                }
                if !is_running || !has_header || was_logged {
                    trace.certainty = Certainty::Quoted;
                }
            }
        }
        trace.other_count = others.total;
        let (buckets, other_lines) = others.into_most_common();
        trace.others = buckets;
        let stuck = trace.promote_stuck_goroutine();
        if let Some(at) = stuck {
            lines.append(&other_lines[at]);
        }
        // Without a message, it may be the first goroutine that shows this to be a dump.
        if stuck.is_none() || trace.panics.is_empty() {
            lines.append(&stack_lines);
        }
        trace.source_lines = lines.into_spans();
        traces.push(trace);
    }
}

/// The runtime prints a crash only as the process dies, and a handler's stack shows the handler.
fn ending(trace: &Trace, kind: MessageKind, has_handler: bool, was_logged: bool) -> Option<Ending> {
    let was_raised_again = trace.panics.len() > 1 || trace.panics.iter().any(|it| it.recovered);
    match kind {
        // A race or a profile stops nothing, and a logger's panic is still to come.
        MessageKind::Race | MessageKind::PanicLevel => None,
        MessageKind::Signal
            if trace
                .panics
                .iter()
                .any(|it| it.message.contains(" profile: ")) =>
        {
            None
        }
        MessageKind::Fatal | MessageKind::Signal => Some(Ending::Died),
        MessageKind::Panic if was_raised_again || !has_handler && !was_logged => Some(Ending::Died),
        MessageKind::Handler => Some(Ending::Recovered),
        _ => (has_handler || was_logged).then_some(Ending::Recovered),
    }
}

/// Whether a stack was cut among the frames of a recover handler, above the panic's own.
fn may_end_in_handler(stack: &Stack) -> bool {
    let is_handler = |function: &String| {
        ["recover", "panic"]
            .iter()
            .any(|word| function.to_lowercase().contains(word))
    };
    stack.cut
        && (stack.calls.len() <= 3
            || stack
                .calls
                .iter()
                .filter_map(|call| call.function.as_ref())
                .any(is_handler))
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
