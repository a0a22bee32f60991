//! Adds the lines that come between a message and its stack: more panics, the signal, more text.

use super::pending::{ChainedPanic, LONGEST_MESSAGE, PendingMessage, Surroundings};
use crate::crash::Signal;
use crate::formats::text::assemble::wording::is_console_noise;
use crate::formats::text::line::{MessageKind, MessageLine};
use crate::formats::text::margin::{Margin, indentation};
use crate::formats::text::prose::is_prose;
use crate::formats::text::quoted::quoted_at;
use crate::formats::text::search::clip;
use crate::formats::text::source_lines::SourceRange;
use crate::go::runtime_message;

const LONGEST_CHAIN: usize = 16;

impl PendingMessage {
    /// Takes back the last line, which has turned out to name the first frame.
    pub fn forget_last_line(&mut self) {
        if let Some(challenger) = &mut self.challenger {
            challenger.message.forget_last_line();
        }
        self.distance = self.distance.saturating_sub(1);
        if let (Some(last), Some(before)) = (self.chain.last_mut(), self.before_last_line.take()) {
            (last.message, last.continuation) = before;
        }
    }

    pub fn add_line(&mut self, source: SourceRange) {
        self.lines.add(source);
    }

    /// Takes a further message line into this message, unless it starts another.
    pub fn absorb(&mut self, message_line: &MessageLine, surroundings: &Surroundings) -> bool {
        let Some(last) = self
            .chain
            .last()
            .filter(|_| self.reaches() && !self.is_fenced_off)
        else {
            return false;
        };
        // "I get this panic:" announces a message, and is none.
        if matches!(last.kind, MessageKind::Panic | MessageKind::Fatal)
            && last.message.is_empty()
            && !message_line.value.is_empty()
        {
            return false;
        }
        if !message_line.kind.is_printed() {
            return self.absorb_logged(message_line, surroundings.source);
        }
        if !matches!(
            (last.kind, message_line.kind),
            (
                MessageKind::Panic | MessageKind::Fatal,
                MessageKind::Panic | MessageKind::Fatal
            )
        ) {
            return false;
        }
        let is_adjacent = self.distance == 0 && !surroundings.after_blank;
        if last.kind == MessageKind::Fatal
            && last.message == message_line.value
            && self.distance <= 1
        {
            // Threads that fail together each print the message.
            self.lines.add(surroundings.source);
            return true;
        }
        let has_same_prefix = self.margin.has_prefix(surroundings.prefix);
        let is_nested = last.is_recovered()
            || (indentation(surroundings.prefix) > self.chain[0].indent + 1
                && !self.in_prose
                && (has_same_prefix || is_adjacent));
        let is_next = is_adjacent && !self.in_prose;
        let is_sentence = !has_same_prefix && is_prose(surroundings.prefix);
        if !(is_nested || is_next)
            || is_sentence
            || self.chain.len() >= LONGEST_CHAIN
            || self.signal.is_some()
        {
            return false;
        }
        self.chain.push(ChainedPanic {
            is_loose: !is_nested,
            is_adjacent,
            has_same_prefix,
            ..ChainedPanic::new(message_line, surroundings)
        });
        self.challenger = None;
        (self.distance, self.awaits_value) = (0, false);
        self.is_open = message_line.kind == MessageKind::Panic;
        true
    }

    fn absorb_logged(&mut self, message_line: &MessageLine, source: SourceRange) -> bool {
        let is_known = |text: &str| runtime_message::at_start(text).is_some();
        if self.is_printed() && !self.awaits_value
            || self.in_prose && !message_line.value.is_empty()
            || self.kind() == MessageKind::Mention && message_line.kind != MessageKind::Mention
        {
            return false;
        }
        let first = &mut self.chain[0];
        let is_better = match is_known(&message_line.value) {
            true => !is_known(&first.message),
            false => first.message.is_empty() && !message_line.value.is_empty(),
        };
        let says_nothing_new = message_line.value.is_empty()
            || first.message.contains(&*message_line.value)
            || message_line.kind == MessageKind::Mention && first.kind != MessageKind::Mention;
        if is_better || (self.awaits_value && is_known(&message_line.value)) {
            first.message = clip(&message_line.value, LONGEST_MESSAGE).to_owned();

            self.awaits_value = false;
        } else if !says_nothing_new {
            return false;
        }
        first.kind = first.kind.min(message_line.kind);
        self.lines.add(source);
        self.distance = 0;
        true
    }

    pub fn add_signal(&mut self, mut signal: Signal, source: SourceRange) {
        if signal.name.is_empty() {
            // `PC=…` follows `SIGABRT: abort` or `Exception 0xc0000005 0x0 0x10 0x1`.
            let mut words = self
                .first_message()
                .split([':', ' '])
                .filter(|word| *word != "Exception");
            signal.name = clip(words.next().unwrap_or(""), 32).to_owned();
            if signal.name.starts_with("0x") {
                (signal.code, signal.address) = (
                    words.next().map(str::to_owned),
                    words.next().map(str::to_owned),
                );
            }
        }
        self.signal = Some(signal);
        self.lines.add(source);
        (self.distance, self.is_open, self.awaits_value) = (0, false, false);
    }

    /// Takes a line that is no landmark. `is_own` says that it has the message's margin.
    pub fn add_text(&mut self, body: &str, source: SourceRange, after_blank: bool, is_own: bool) {
        if let Some(challenger) = &mut self.challenger {
            challenger
                .message
                .add_text(body, source, after_blank, is_own);
        }
        self.distance = self.distance.saturating_add(1);
        let text = body.trim();
        self.is_output |= self.distance == 1 && text.starts_with("exit status ");
        if !self.reaches() {
            return;
        }
        let Some(last) = self.chain.last_mut() else {
            return;
        };
        self.before_last_line = Some((last.message.clone(), last.continuation.clone()));
        if self.awaits_value && last.kind == MessageKind::Panic {
            // The runtime prints a value that starts with a line break as it is.
            // If the line lacks the margin, that was other output on the line of `panic:`.
            let is_next = is_own || self.distance == 1;
            if self.is_open && is_next && !self.in_prose && !is_console_noise(text) {
                self.has_false_margin = !is_own;
                last.message = clip(text, LONGEST_MESSAGE).to_owned();
                last.lines.add(source);
                (self.awaits_value, self.has_value_below) = (false, true);
            }
        } else if self.awaits_value {
            // A handler may print a request first, so its value is the last line before the stack.
            if text.contains(char::is_alphanumeric)
                && !text.ends_with(':')
                && !text.ends_with("...")
            {
                let unquoted = quoted_at(text, 0).filter(|string| string.end == text.len());
                last.message = clip(
                    unquoted.as_ref().map_or(text, |string| &string.text),
                    LONGEST_MESSAGE,
                )
                .to_owned();
                self.lines.add(source);
            }
        } else if self.is_open
            && (is_own || self.has_false_margin)
            && !is_console_noise(text)
            && last.continuation.len() < LONGEST_MESSAGE
        {
            last.continuation
                .push_str(if after_blank { "\n\n" } else { "\n" });
            last.continuation.push_str(clip(text, LONGEST_MESSAGE));
            last.lines.add(source);
        }
    }

    pub fn pass_fence(&mut self) {
        if let Some(challenger) = &mut self.challenger {
            challenger.message.pass_fence();
        }
        (self.is_open, self.is_fenced_off) = (false, true);
    }

    /// Removes a margin that only the stack revealed.
    pub fn trim(&mut self, margin: &Margin) {
        if let Some(challenger) = &mut self.challenger {
            challenger.message.trim(margin);
        }
        for panic in &mut self.chain {
            if self.awaits_value {
                panic.message = panic.message[margin.body_start(&panic.message).unwrap_or(0)..]
                    .trim_start()
                    .to_owned();
            }
            panic
                .message
                .truncate(margin.without_suffix(&panic.message).len());
            let lines: Vec<_> = panic
                .continuation
                .split('\n')
                .map(|line| margin.without_suffix(line))
                .collect();
            panic.continuation = lines.join("\n").trim_end().to_owned();
        }
    }
}
