//! What a lane does with the lines of a message, and with the lines that are no part of a trace.

use super::state::{Body, Lane};
use crate::formats::text::assemble::message::{PendingMessage, Surroundings};
use crate::formats::text::assemble::open_stack::Awaited;
use crate::formats::text::line::{MessageKind, MessageLine};
use crate::formats::text::margin::Margin;
use crate::formats::text::prose::is_sentence;

impl Lane {
    /// Takes a line that is no landmark. Always says that it was not used.
    pub(super) fn text(&mut self, body: &Body) -> bool {
        let line = body.line;
        if let Some(message) = &mut self.message {
            message.add_text(
                body.text,
                line.source,
                self.after_blank,
                body.start.is_some() && !body.is_foreign,
            );
        }
        if let Some(version) = body
            .text
            .split_once("tack trace from")
            .and_then(|(_, plugin)| plugin_version(plugin))
        {
            self.banner = Some((version, line.source));
        }
        self.after_assertion =
            tells_of_assertion(body.text) || self.after_assertion && !self.after_blank;
        // The runtime prints no blank line inside a stack, so this is a person's remark below it.
        self.stack.is_ended |= self.is_open
            && self.after_blank
            && !self.is_double_spaced
            && self.stack.frames.depth() > 0
            && self.stack.awaited != Awaited::Location
            && is_sentence(body.text);
        self.stack.pass_line();
        self.lookback.note(body.text, line);
        false
    }

    pub(super) fn message_line(&mut self, message_line: &MessageLine, prefix: &str, body: &Body) {
        if self.stack.is_only_doubtful() {
            self.close_stack();
        }
        let surroundings = Surroundings {
            prefix,
            source: body.line.source,
            after_blank: self.after_blank,
            is_in_fence: self.is_in_fence,
            is_in_record: body.line.nesting > 0 || body.line.is_record,
        };
        if self.message.as_mut().is_some_and(|message| {
            let is_logged = !message_line.kind.is_printed();
            message.absorb(message_line, &surroundings)
                || is_logged
                    && message.challenger().is_some_and(|later| {
                        !later.is_printed()
                            && later.kind() != MessageKind::Mention
                            && later.absorb(message_line, &surroundings)
                    })
        }) {
            return;
        }
        // With `GOTRACEBACK=crash`, each thread adds its own stack to the dump.
        let is_next_thread = self.after_rule
            && message_line.kind == MessageKind::Signal
            && self.open_trace.is_some();
        let repeats_fatal = message_line.kind == MessageKind::Fatal
            && self.is_open
            && self.stack.frames.depth() == 0;
        if is_next_thread || repeats_fatal {
            self.text(body);
            return;
        }
        let mut message = PendingMessage::new(message_line, &surroundings);
        message.plugin_version = plugin_version(prefix);
        message.follows_stack = self.is_open
            && !message.is_remark()
            && self.stack.distance <= 3
            && message_line.kind <= MessageKind::RuntimeMessage;
        if body.line.repaired {
            // In a flattened log, the next line's prefix trails the message.
            let mut next_prefix = Margin::default();
            next_prefix.learn("", prefix.trim_end());
            message.trim(&next_prefix);
        }
        if (self.message.as_ref())
            .is_some_and(|earlier| earlier.reaches() && message.is_shortened_copy_of(earlier))
        {
            return;
        }
        if self
            .message
            .as_ref()
            .is_some_and(|earlier| earlier.outranks(&message))
        {
            // It may well be a line of the earlier message.
            self.text(body);
            if let Some(earlier) = &mut self.message {
                earlier.add_challenger(message, self.after_blank, &mut self.traces);
            }
            return;
        }
        if message.is_firm() {
            self.close_stack();
            self.margin.learn(prefix, "");
        }
        self.stack.pass_line();
        self.lookback.clear();
        self.replace_message(Some(message));
    }
}

/// The version in a plugin's file name, such as `terraform-provider-x_v4.33.0_x5`.
pub(super) fn plugin_version(text: &str) -> Option<String> {
    let (_, rest) = ["-provider-", "-plugin-"]
        .iter()
        .find_map(|kind| text.split_once(kind))?;
    let (_, rest) = rest.split(' ').next()?.split_once("_v")?;
    let version = rest.split(['_', ':', '"']).next()?.trim_end_matches(".exe");
    let is_version = version.starts_with(|c: char| c.is_ascii_digit())
        && version.contains('.')
        && version.len() < 64;
    is_version.then(|| version.to_owned())
}

/// Whether a line is one of those that GoConvey prints above the stack of a failed assertion.
fn tells_of_assertion(text: &str) -> bool {
    let text = text.trim_start();
    ["Expected", "Actual:", "\"Actual\":", "(Should "]
        .iter()
        .any(|start| text.starts_with(start))
}
