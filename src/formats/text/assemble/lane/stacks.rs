//! Where a lane's stacks begin and end, and which crash each belongs to.

use super::state::Lane;
use crate::formats::text::assemble::message::PendingMessage;
use crate::formats::text::assemble::open_stack::{Awaited, Layout, MOST_INTERRUPTIONS};
use crate::formats::text::assemble::open_trace::OpenTrace;
use crate::formats::text::line::{MessageKind, Name, StackKind};
use crate::formats::text::logical_line::Line;

/// Lines that a plugin's banner may stand above its message.
const BANNER_REACH: u32 = 8;

impl Lane {
    pub(super) fn open_stack(&mut self, kind: StackKind, id: Option<u64>, state: &str) {
        self.gap = if self.is_open {
            self.stack.distance
        } else {
            u32::MAX
        };
        self.close_stack();
        self.line_above = self.lookback.lines[0].take();
        self.is_below_assertion = std::mem::take(&mut self.after_assertion) && !self.after_blank;
        self.lookback.clear();
        let is_waiting = kind == StackKind::Goroutine && !state.is_empty() && state != "running";
        let has_open_trace = self.open_trace.is_some();
        match self.message.take_if(|message| {
            message.reaches()
                && !message.is_empty()
                && (message.is_printed() || !is_waiting || !has_open_trace)
        }) {
            Some(mut message) => {
                let banner = self.banner.take().filter(|(_, source)| {
                    source.last.saturating_add(BANNER_REACH) >= message.first_line()
                });
                if let Some((_, source)) = banner {
                    message.add_line(source);
                }
                self.start_trace(OpenTrace::new(
                    Some(message),
                    banner.map(|(version, _)| version),
                ));
            }
            None => self.replace_message(None),
        }
        self.stack.restart(kind, id, state);
        (self.is_open, self.is_double_spaced) = (true, false);
    }

    fn start_trace(&mut self, open_trace: OpenTrace) {
        if let Some(finished) = self.open_trace.replace(open_trace) {
            finished.finish(&mut self.traces);
        }
    }

    /// Makes sure that a stack is open which a frame in `layout` can join.
    pub(super) fn make_room(&mut self, layout: Layout) {
        if self.stack.is_only_doubtful() {
            self.close_stack();
        }
        let announces = |message: &PendingMessage| {
            message.kind() != MessageKind::Mention || self.stack.frames.is_complete()
        };
        let was_announced = self.message.as_ref().is_some_and(announces);
        let is_interruption = self.stack.has_header() && layout == Layout::Runtime;
        let continues = self.is_open
            && self
                .stack
                .continues_with(layout, self.after_blank && !self.is_double_spaced);
        if continues && (!was_announced || is_interruption) {
            self.replace_message(None);
        } else {
            self.open_stack(StackKind::Goroutine, None, "");
        }
    }

    pub(super) fn name(&mut self, name: &Name, line: &Line, is_creator: bool) {
        let ends_stack =
            is_creator && self.is_in_stack() && self.stack.distance <= MOST_INTERRUPTIONS;
        if !ends_stack {
            self.make_room(Layout::Runtime);
        }
        self.lookback.clear();
        let name = Name {
            text: (*name.text).into(),
            repaired: name.repaired || line.repaired,
            ..*name
        };
        self.stack
            .push_name(&name, Layout::Runtime, is_creator, line.source);
    }

    pub(super) fn close_stack(&mut self) {
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        let awaits_location = self.stack.awaited == Awaited::Location;
        if let Some(fragment) = self
            .lookback
            .fragment
            .take()
            .filter(|fragment| awaits_location && fragment.is_path())
        {
            self.stack.locate_chopped(&fragment.text, fragment.source);
        }
        self.stack.drop_doubtful();
        if let Some(open_trace) = &mut self.open_trace {
            open_trace.choose_message(&self.stack, &self.margin, &mut self.traces);
        }
        if !self.is_crash_stack() {
            if let Some(mut open_trace) = self
                .open_trace
                .take_if(|open_trace| !open_trace.has_main() && !open_trace.has_system())
            {
                // What passed for a frame was none, or the record's next field may hold the real stack.
                if (self.has_next_field || self.stack.frames.depth() == 0) && self.message.is_none()
                {
                    self.message = open_trace.message.take();
                }
                open_trace.finish(&mut self.traces);
            }
            return;
        }
        if self.starts_crash() {
            let frames = &self.stack.frames;
            if self.is_below_assertion && frames.is_in_test() && !frames.shows_panic() {
                return;
            }
            let banner = (self.line_above.as_ref())
                .filter(|(text, _)| announces_dump(text))
                .map(|(_, source)| *source);
            // Bugsnag's stack starts at the panic, below a line such as `*errors.errorString boom`.
            let above = self.line_above.take().filter(|(text, _)| {
                frames.shows_handler() || text.starts_with('*') && self.stack.has_one_line_frames
            });
            let message =
                above.and_then(|(text, source)| PendingMessage::of_line_above(&text, source));
            let version = self.banner.take().map(|(version, _)| version);
            let mut open_trace = OpenTrace::new(message, version);
            open_trace.dump_banner = banner;
            self.start_trace(open_trace);
        }
        if let Some(open_trace) = &mut self.open_trace {
            open_trace.add(&self.stack);
        }
    }

    /// Whether the stack is more than what a logger adds to an ordinary error.
    fn is_crash_stack(&self) -> bool {
        let (stack, depth) = (&self.stack, self.stack.frames.depth());
        let message = self
            .open_trace
            .as_ref()
            .filter(|open_trace| !open_trace.has_main())
            .and_then(|open_trace| open_trace.message.as_ref());
        stack.has_header()
            || depth > 0
                && (stack.is_runtime_layout()
                    || message.is_some_and(|message| message.vouches_for(stack)))
            || depth > 1 && (stack.frames.shows_panic() || stack.frames.shows_throw())
    }

    /// Whether the stack is a crash with no message, and not one more goroutine of the last.
    fn starts_crash(&self) -> bool {
        let (stack, Some(open_trace)) = (&self.stack, &self.open_trace) else {
            return true;
        };
        match stack.kind {
            _ if !open_trace.has_main() || stack.has_header() && open_trace.may_be_in_message() => {
                false
            }
            _ if !stack.has_header() => true,
            StackKind::Access => true,
            StackKind::Goroutine
                if stack.frames.state() == "running" && stack.frames.depth() > 0 =>
            {
                let stands_apart = self.gap > if open_trace.was_passed_on() { 5 } else { 0 };
                stack.frames.was_logged()
                    || open_trace.main_id() == stack.id
                    || stands_apart && !open_trace.has_others()
            }
            _ => false,
        }
    }
}

/// Whether a line is a program's banner such as `=== BEGIN goroutine stack dump ===`.
fn announces_dump(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.contains("goroutine") && text.contains("dump")
}
