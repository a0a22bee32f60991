//! What a lane remembers between lines.

use crate::crash::trace::Trace;
use crate::formats::text::assemble::lookback::Lookback;
use crate::formats::text::assemble::message::PendingMessage;
use crate::formats::text::assemble::open_stack::{Awaited, MOST_INTERRUPTIONS, OpenStack};
use crate::formats::text::assemble::open_trace::OpenTrace;
use crate::formats::text::logical_line::Line;
use crate::formats::text::margin::Margin;
use crate::formats::text::source_lines::SourceRange;

#[derive(Debug, Default)]
pub struct Lane {
    /// Who writes these lines, as far as their prefix tells.
    pub writer: String,
    /// How many landmarks in a row named that writer.
    pub agreements: u32,
    pub traces: Vec<Trace>,
    /// Whether the line at hand is inside a code fence.
    pub is_in_fence: bool,
    pub(super) margin: Margin,
    /// Messages that have no stack yet.
    pub(super) message: Option<PendingMessage>,
    pub(super) open_trace: Option<OpenTrace>,
    pub(super) stack: OpenStack,
    /// Whether `stack` is being read. A closed one is kept for its buffers.
    pub(super) is_open: bool,
    /// Lines between the open stack and the one before.
    pub(super) gap: u32,
    /// The line above the open stack, if that has no message.
    pub(super) line_above: Option<(String, SourceRange)>,
    pub(super) lookback: Lookback,
    pub(super) after_blank: bool,
    /// The last lines, if they held nothing but the margin.
    pub(super) blank_lines: Option<SourceRange>,
    pub(super) is_double_spaced: bool,
    /// Whether the last line was the `-----` that separates the threads of one dump.
    pub(super) after_rule: bool,
    /// Whether the lines since the last blank one tell of a test's failed assertion.
    pub(super) after_assertion: bool,
    /// Whether the open stack came right below a test's failed assertion.
    pub(super) is_below_assertion: bool,
    /// Whether the line at hand is in a later field of the record that holds the open stack.
    pub(super) has_next_field: bool,
    /// A plugin's version from a banner, and the banner's line.
    pub(super) banner: Option<(String, SourceRange)>,
}

/// A line with the lane's margin taken off.
pub(super) struct Body<'a> {
    pub(super) line: &'a Line<'a>,
    pub(super) text: &'a str,
    /// Where it starts in the line, if the line has the margin.
    pub(super) start: Option<usize>,
    /// Whether its prefix names another writer.
    pub(super) is_foreign: bool,
}

impl Lane {
    /// Whether a message that the runtime printed is waiting for its stack.
    pub fn awaits_stack(&self) -> bool {
        self.message
            .as_ref()
            .is_some_and(PendingMessage::is_printed)
    }

    /// Whether a message is waiting for its stack, and is more than a mention of the word "panic".
    pub fn has_message(&self) -> bool {
        self.message
            .as_ref()
            .is_some_and(|message| !message.is_empty() && message.reaches())
    }

    /// Whether the last line was the runtime's message.
    pub(super) fn is_below_message(&self) -> bool {
        (self.message.as_ref()).is_some_and(|message| message.is_firm() && message.is_last_line())
    }

    pub fn is_in_stack(&self) -> bool {
        self.is_open && !self.stack.frames.has_creator()
    }

    pub fn expects_frame(&self) -> bool {
        let is_midway = self.stack.awaited == Awaited::Location || !self.stack.frames.is_complete();
        self.is_open
            && self.stack.has_header()
            && is_midway
            && !self.stack.is_ended
            && self.stack.distance <= MOST_INTERRUPTIONS
    }

    pub fn blank(&mut self) {
        self.after_blank = true;
    }

    /// Makes `message` the waiting one. The one before it goes to the last stack if that lacks a
    /// message, and otherwise counts as a crash with no stack.
    pub(super) fn replace_message(&mut self, message: Option<PendingMessage>) {
        let Some(unused) = std::mem::replace(&mut self.message, message) else {
            return;
        };
        match &mut self.open_trace {
            // Some handlers print the stack first and the message after it.
            Some(open_trace)
                if unused.follows_stack && !self.is_open && open_trace.lacks_message() =>
            {
                open_trace.message = Some(unused)
            }
            _ => unused.into_bare_traces(&mut self.traces),
        }
    }
}
