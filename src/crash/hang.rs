//! Finds the stuck goroutine in a dump of a program that hangs.

use super::trace::{Call, Stack, Trace};
use crate::go::Class;
use crate::go::name::{Name, words};
use crate::go::package::Package;
use crate::go::runtime_frames::starts_panic;
use crate::go::standard_library::is_standard;

/// What a goroutine is doing, from the weakest sign of a hang to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    /// It is Go's own, or it is the one that prints the dump.
    Unrelated,
    /// It waits for work, as healthy goroutines do.
    Idle,
    Send,
    Lock,
    /// The runtime has proved that nothing can wake it.
    Leaked,
}

impl Trace {
    /// If this is a dump, makes the goroutine that is most clearly stuck its `stack`, and gives the
    /// place that it had in `others`. The first goroutine stays where none is more stuck.
    pub fn promote_stuck_goroutine(&mut self) -> Option<usize> {
        if self.class == Class::Unknown && !self.others.is_empty() && prints_dump(&self.stack) {
            self.class = Class::GoroutineDump;
        }
        if self.class != Class::GoroutineDump {
            return None;
        }
        let at = self.stuck_goroutine()?;
        let (count, stuck) = &mut self.others[at];
        let first = std::mem::replace(&mut self.stack, stuck.clone());
        *count -= 1;
        self.others.retain(|(count, _)| *count > 0);
        if !first.calls.is_empty() {
            self.others.push((1, first));
        }
        self.others
            .sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        Some(at)
    }

    fn stuck_goroutine(&self) -> Option<usize> {
        let message = self.panics.first().map_or("", |panic| &panic.message);
        let first = wait_of(&self.stack);
        // The signal caught this goroutine at work, so the program spins there.
        let is_running = match self.stack.state.as_str() {
            "" => self.stack.calls.first().is_some_and(is_program),
            state => state == "running",
        };
        if message.starts_with("SIG") && is_running && first != Wait::Unrelated {
            return None;
        }
        // Reversed, because `max_by_key` gives the last of equals and the earliest is wanted.
        let (wait, count, at) = (self.others.iter().enumerate().rev())
            .filter(|(_, (count, _))| *count > 0)
            .map(|(at, (count, stack))| (wait_of(stack), *count, at))
            .max_by_key(|&(wait, count, _)| (wait, count))?;
        let is_like_first = |stack: &Stack| {
            stack
                .calls
                .iter()
                .map(place)
                .eq(self.stack.calls.iter().map(place))
        };
        let twins = self.others.iter().find(|(_, stack)| is_like_first(stack));
        // Of goroutines that are stuck alike, blame the larger crowd. `twins` leaves out the first
        // goroutine itself. A profile lists its most common stack first, so nothing outnumbers that.
        let is_outnumbered =
            !message.contains(" profile: ") && count - 1 > twins.map_or(0, |(count, _)| *count);
        (wait > first || wait == first && wait > Wait::Idle && is_outnumbered).then_some(at)
    }
}

fn place(call: &Call) -> (Option<&str>, Option<u32>) {
    (call.function.as_deref(), call.line)
}

fn is_program(call: &Call) -> bool {
    let (function, file) = (call.function.as_deref(), call.file.as_deref());
    !is_standard(function, file, Package::of(function, file).path.as_deref())
}

fn functions(stack: &Stack) -> impl Iterator<Item = &str> {
    stack
        .calls
        .iter()
        .filter_map(|call| call.function.as_deref())
}

fn wait_of(stack: &Stack) -> Wait {
    let Some(in_program) = stack.calls.iter().position(is_program) else {
        return Wait::Unrelated;
    };
    let mut inner = functions(stack).take(in_program);
    let takes_lock = |function: &str| {
        let method = function.trim_start_matches("internal/");
        (method.starts_with("sync.(*Mutex).") || method.starts_with("sync.(*RWMutex)."))
            && (method.ends_with("Lock") || method.ends_with(".lockSlow"))
    };
    let state = stack.state.as_str();
    if state.contains("(leaked)") {
        Wait::Leaked
    } else if state.starts_with("sync.") && state.ends_with("Lock") || inner.any(takes_lock) {
        Wait::Lock
    } else if state.starts_with("chan send")
        || state.contains("(nil chan)")
        || functions(stack)
            .take(in_program)
            .any(|function| function.starts_with("runtime.chansend"))
    {
        Wait::Send
    } else if prints_dump(stack) {
        Wait::Unrelated
    } else {
        Wait::Idle
    }
}

/// Whether a goroutine is listing the others, in a function such as `DumpStacks`, and not failing.
fn prints_dump(stack: &Stack) -> bool {
    let words_of = |function: &str| words(&Name::parse(function).function);
    let lists = |function: &str| {
        let words = words_of(function);
        let has = |wanted: &str| words.split(' ').any(|word| word == wanted);
        function.starts_with("runtime/pprof.write")
            || function == "runtime.Stack"
            || has("stacks")
            || has("dump") && (has("stack") || has("goroutine") || has("goroutines"))
    };
    let fails =
        |function: &str| starts_panic(Some(function), None) || words_of(function).contains("fatal");
    functions(stack).take(2).any(lists) && !functions(stack).any(fails)
}
