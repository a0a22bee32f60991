//! Of the lines above a stack that look like its message, picks the one that is.
//!
//! A title, a lead-in or a shortened copy may say `panic:` as the runtime does. The runtime's own
//! line has the prefix and the indentation of its stack.

use super::pending::{Challenger, PendingMessage};
use crate::crash::trace::{Certainty, Trace};
use crate::formats::text::assemble::open_stack::OpenStack;
use crate::formats::text::assemble::wording::is_source_code;
use crate::formats::text::line::{MessageKind, StackKind};
use crate::formats::text::margin::Margin;

/// Lines after which a later message is no longer part of an earlier one.
const APART: u32 = 8;

impl PendingMessage {
    /// Whether `later` looks too little like the runtime's own line to replace this one at once.
    pub fn outranks(&self, later: &Self) -> bool {
        if !self.is_firm() || !self.reaches() || self.first_message().is_empty() {
            return false;
        }
        // The code block that has opened since holds the program's output.
        if self.is_fenced_off
            && !self.is_output
            && later.is_output
            && later.kind() != MessageKind::Mention
        {
            return false;
        }
        let is_sure = later.chain[0].is_recovered()
            || later.is_known() && !later.first_message().ends_with(['.', '`']);
        !later.is_printed()
            || !self.has_value_below
                && (later.is_quoted
                    || later.first_message().is_empty()
                    || later.in_prose && !is_sure)
    }

    /// Keeps `later` until the stack shows which of the two is its message.
    pub fn add_challenger(&mut self, later: Self, after_blank: bool, traces: &mut Vec<Trace>) {
        let challenger = Challenger {
            message: later,
            is_apart: self.is_fenced_off || self.distance > APART,
            after_blank: after_blank || self.chain[0].continuation.contains("\n\n"),
        };
        // A mere mention displaces no handler's message.
        let is_weaker = challenger.message.kind() == MessageKind::Mention
            && (self.challenger.as_ref()).is_some_and(|earlier| {
                earlier.message.kind() != MessageKind::Mention
                    && !earlier.message.is_fenced_off
                    && !earlier.message.in_prose
            });
        if !is_weaker && let Some(earlier) = self.challenger.replace(Box::new(challenger)) {
            earlier.retire(traces);
        }
    }

    /// The message that the next message line may continue in this one's place.
    pub fn challenger(&mut self) -> Option<&mut Self> {
        Some(&mut self.challenger.as_mut()?.message)
    }

    /// `runtime ...] with length 2`, as PowerShell shortens a line.
    pub fn is_shortened_copy_of(&self, whole: &Self) -> bool {
        let (short, whole) = (self.first_message(), whole.first_message());
        let start = short.split_once("...").or_else(|| short.split_once('…'));
        start.is_some_and(|(start, _)| {
            start.len() >= 3 && whole.starts_with(start.trim_end()) && short != whole
        })
    }

    /// The message of `stack`, if it is this one, its challenger or a later part of its chain.
    /// The others go to `traces` where they are crashes of their own.
    pub fn for_stack(
        mut self,
        stack: &OpenStack,
        margin: &Margin,
        traces: &mut Vec<Trace>,
    ) -> Option<Self> {
        if let Some(challenger) = self.challenger.take() {
            if challenger.beats(&self, stack, margin) {
                std::mem::replace(&mut self, challenger.message).into_bare_traces(traces);
            } else {
                challenger.retire(traces);
            }
        }
        if let Some(head) = (1..self.chain.len()).rfind(|&at| self.starts_chain(at, stack)) {
            let rest = self.chain.split_off(head);
            let listed = traces.len();
            self.without_signal().into_bare_traces(traces);
            for trace in &mut traces[listed..] {
                trace.certainty = Certainty::Quoted;
            }
            self.chain = rest;
            (self.in_prose, self.is_output, self.has_value_below) = (false, true, false);
        }
        let is_title =
            self.is_fenced_off && !self.is_output && !(self.is_printed() && self.starts_line);
        let is_sentence = self.is_fenced_off
            && (self.in_prose && !self.is_output || is_source_code(self.first_message()));
        (self.is_known() || self.signal.is_some() || !is_title && !is_sentence).then_some(self)
    }

    /// Whether the panic at `at` is the first that the runtime printed. It indents all the others.
    fn starts_chain(&self, at: usize, stack: &OpenStack) -> bool {
        let (earlier, panic) = (&self.chain[at - 1], &self.chain[at]);
        let is_next_line = panic.is_adjacent && panic.has_same_prefix;
        // Goroutines that fail together print their messages one below the other.
        let is_twin = is_next_line
            && (earlier.kind == MessageKind::Fatal
                || panic.kind == MessageKind::Fatal
                || earlier.is_known());
        // A deferred function ran on top of an earlier panic, and this one ended it.
        let is_second = is_next_line
            && at + 1 == self.chain.len()
            && !panic.is_recovered()
            && stack.frames.shows_deferred_call();
        let is_chained = if stack.is_indented {
            earlier.is_recovered() && panic.is_adjacent
        } else {
            earlier.is_recovered() || is_next_line
        };
        stack
            .indent
            .is_some_and(|indent| panic.indent <= indent + 1)
            && !is_chained
            && !is_twin
            && !is_second
    }
}

impl Challenger {
    /// Whether `stack`, whose lines have `margin`, belongs to this message and not to `earlier`.
    fn beats(&self, earlier: &PendingMessage, stack: &OpenStack, margin: &Margin) -> bool {
        let later = &self.message;
        if !later.reaches() || later.first_message().is_empty() {
            return false;
        }
        let is_right_above = !later.is_fenced_off && later.distance <= 1;
        let has_margin = later.margin.is_like(margin)
            && !later.is_fenced_off
            && (later.starts_line || !earlier.margin.is_like(margin) || !later.has_value_below);
        if later.is_printed()
            && (has_margin || is_right_above && earlier.is_fenced_off && later.is_output)
        {
            return true;
        }
        let is_confirmed = earlier.signal.is_some() || earlier.chain[0].is_recovered();
        let was_handled = stack.frames.was_logged()
            || stack.frames.shows_handler()
            || !stack.is_runtime_layout()
            || stack.kind == StackKind::Label
            || stack.frames.shows_panic()
                && later.is_known()
                && !earlier.is_known()
                && !earlier.is_output;
        let may_be_handlers =
            was_handled && is_right_above && !later.is_quoted && !later.has_value_below;
        match later.kind() {
            _ if later.is_fenced_off => false,
            // `recovered from panic: …` reads as a sentence, so it counts only above a handler's stack.
            _ if later.is_printed() && !may_be_handlers => false,
            MessageKind::Mention => earlier.is_fenced_off && was_handled && !is_confirmed,
            _ if self.is_apart => was_handled || is_right_above && later.is_output,
            _ => {
                was_handled
                    && !is_confirmed
                    && (self.after_blank
                        || earlier.has_value_below
                        || !earlier.starts_line && !earlier.is_output)
            }
        }
    }
}
