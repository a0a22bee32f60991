//! The stack being read, and the buckets of those already read. Neither allocates per frame.

use std::ops::Range;

use foldhash::HashMap;

use crate::crash::trace::{Call, Stack};
use crate::formats::text::line::Name;
use crate::formats::text::source_lines::LineSet;
use crate::go::runtime_frames::starts_panic;

/// Go prints 100 frames at most; other layouts have no limit.
const MOST_FRAMES: usize = 1000;
/// Distinct stacks that are told apart in one dump.
const MOST_DISTINCT: usize = 10_000;
/// Distinct stacks that a crash keeps, and the frames of each.
const KEPT_BUCKETS: usize = 200;
const KEPT_BUCKET_FRAMES: usize = 100;

#[derive(Debug, Clone, Default)]
struct Slot {
    function: Range<u32>,
    file: Range<u32>,
    line: Option<u32>,
    repaired: bool,
    first_argument_zero: Option<bool>,
    is_creator: bool,
}

/// Frames whose names and files lie in one buffer.
#[derive(Debug, Clone, Default)]
pub struct Frames {
    text: String,
    slots: Vec<Slot>,
    state: Range<u32>,
    pub cut: bool,
    /// Whether the last frame was past the limit, so that its location has no slot.
    overflowed: bool,
}

impl Frames {
    pub fn restart(&mut self, state: &str) {
        self.text.clear();
        self.slots.clear();
        self.state = self.store(state);
        self.cut = false;
        self.overflowed = false;
    }

    fn store(&mut self, text: &str) -> Range<u32> {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        start..self.text.len() as u32
    }

    fn get(&self, range: &Range<u32>) -> Option<&str> {
        Some(&self.text[range.start as usize..range.end as usize]).filter(|text| !text.is_empty())
    }

    /// Adds a frame; `name` is empty where the layout has no names.
    pub fn push(&mut self, name: &Name, is_creator: bool) {
        self.overflowed = self.slots.len() >= MOST_FRAMES;
        if self.overflowed {
            self.cut = true;
        } else {
            let function = self.store(&name.text);
            self.slots.push(Slot {
                function,
                repaired: name.repaired,
                first_argument_zero: name.first_argument_zero,
                is_creator,
                ..Slot::default()
            });
        }
    }

    fn last(&mut self) -> Option<&mut Slot> {
        self.slots.last_mut().filter(|_| !self.overflowed)
    }

    pub fn locate_last(&mut self, file: &str, line: Option<u32>, repaired: bool) {
        if self.last().is_some() {
            let file = self.store(file);
            if let Some(slot) = self.last() {
                (slot.file, slot.line) = (file, line);
                slot.repaired |= repaired;
            }
        }
    }

    pub fn name_last(&mut self, function: &str, repaired: bool) {
        if self.last().is_some() {
            let function = self.store(function);
            if let Some(slot) = self.last() {
                slot.function = function;
                slot.repaired |= repaired;
            }
        }
    }

    /// Appends digits that a wrap moved to the next line.
    pub fn extend_last_line(&mut self, digits: &str) {
        if let Some(slot) = self.last() {
            slot.line = slot
                .line
                .and_then(|line| format!("{line}{digits}").parse().ok());
            slot.repaired = true;
        }
    }

    pub fn pop(&mut self) {
        if !self.overflowed {
            self.slots.pop();
        }
    }

    /// The number of calls, without `created by`.
    pub fn depth(&self) -> usize {
        self.slots.len() - usize::from(self.has_creator())
    }

    pub fn has_creator(&self) -> bool {
        self.slots.last().is_some_and(|slot| slot.is_creator)
    }

    pub fn state(&self) -> &str {
        self.get(&self.state).unwrap_or("")
    }

    pub fn last_function(&self) -> Option<&str> {
        self.get(&self.slots.last()?.function)
    }

    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.slots
            .iter()
            .filter(|slot| !slot.is_creator)
            .filter_map(|slot| self.get(&slot.function))
    }

    /// Whether a program asked for this stack, as recover handlers do.
    pub fn was_logged(&self) -> bool {
        self.functions()
            .next()
            .is_some_and(|top| top.starts_with("runtime/debug."))
    }

    pub fn shows_panic(&self) -> bool {
        self.slots
            .iter()
            .any(|slot| starts_panic(self.get(&slot.function), self.get(&slot.file)))
    }

    /// Whether it starts with the runtime giving up, as the stack of a fatal error does.
    pub fn shows_throw(&self) -> bool {
        matches!(
            self.functions().next(),
            Some("runtime.throw" | "runtime.fatal")
        )
    }

    pub fn is_in_test(&self) -> bool {
        (self.slots.iter()).any(|slot| {
            self.get(&slot.file)
                .is_some_and(|file| file.ends_with("_test.go"))
        })
    }

    /// Whether something ran on top of a panic, as a recover handler does.
    pub fn shows_handler(&self) -> bool {
        self.slots
            .iter()
            .skip(1)
            .any(|slot| starts_panic(self.get(&slot.function), self.get(&slot.file)))
    }

    /// Whether the program's own code is on top of a panic, and not only more of the runtime's.
    pub fn shows_deferred_call(&self) -> bool {
        let is_runtime = |function: &str| function == "panic" || function.starts_with("runtime.");
        self.functions()
            .skip_while(|function| is_runtime(function))
            .any(|function| starts_panic(Some(function), None))
    }

    /// Whether the outermost frame is one that goroutines start from.
    pub fn is_complete(&self) -> bool {
        self.has_creator()
            || matches!(
                self.last_function(),
                Some("main.main" | "runtime.main" | "runtime.goexit" | "goexit")
            )
    }

    pub fn to_stack(&self) -> Stack {
        let call = |slot: &Slot| Call {
            function: self.get(&slot.function).map(str::to_owned),
            file: self.get(&slot.file).map(str::to_owned),
            line: slot.line,
            repaired: slot.repaired,
            first_argument_zero: slot.first_argument_zero,
        };
        let calls = self
            .slots
            .iter()
            .filter(|slot| !slot.is_creator)
            .map(call)
            .collect();
        let created_by = self.slots.iter().find(|slot| slot.is_creator).map(call);
        Stack {
            state: self.state().to_owned(),
            calls,
            created_by,
            cut: self.cut,
        }
    }
}

/// Goroutines counted by state and stack.
#[derive(Debug, Default)]
pub struct Buckets {
    index: HashMap<Vec<u8>, usize>,
    /// Each with the lines of its first goroutine.
    buckets: Vec<(u32, Frames, LineSet)>,
    key: Vec<u8>,
    pub total: u32,
}

impl Buckets {
    pub fn add(&mut self, frames: &Frames, count: u32, lines: &LineSet) {
        self.total = self.total.saturating_add(count);
        self.key.clear();
        self.key.extend_from_slice(frames.text.as_bytes());
        self.key.extend(
            frames
                .slots
                .iter()
                .flat_map(|slot| slot.line.unwrap_or(0).to_le_bytes()),
        );
        if let Some(&at) = self.index.get(&self.key) {
            self.buckets[at].0 = self.buckets[at].0.saturating_add(count);
        } else if self.buckets.len() < MOST_DISTINCT {
            self.index.insert(self.key.clone(), self.buckets.len());
            self.buckets.push((count, frames.clone(), lines.clone()));
        }
    }

    /// The stacks that a crash keeps, and the lines of one goroutine with each.
    pub fn into_most_common(mut self) -> (Vec<(u32, Stack)>, Vec<LineSet>) {
        self.buckets
            .sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
        let kept = self
            .buckets
            .into_iter()
            .take(KEPT_BUCKETS)
            .map(|(count, frames, lines)| {
                let mut stack = frames.to_stack();
                stack.calls.truncate(KEPT_BUCKET_FRAMES);
                ((count, stack), lines)
            });
        kept.unzip()
    }
}
