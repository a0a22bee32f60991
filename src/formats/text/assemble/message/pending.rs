//! Collects the lines of a message until its stack begins.

use crate::crash::Signal;
use crate::formats::text::assemble::open_stack::OpenStack;
use crate::formats::text::assemble::wording::{looks_logged, value_in_line, without_recovered};
use crate::formats::text::line::{MessageKind, MessageLine};
use crate::formats::text::margin::{self, Margin};
use crate::formats::text::quoted::quoted_at;
use crate::formats::text::search::clip;
use crate::formats::text::source_lines::{LineSet, SourceRange};
use crate::go::runtime_message;

/// Bytes kept of one message.
pub(super) const LONGEST_MESSAGE: usize = 8 * 1024;
const LONGEST_CHAIN: usize = 16;
/// Lines that may lie between a message and its stack.
const REACH: u32 = 50;

/// One `panic:` line of a chain, with the lines that continue it.
#[derive(Debug, Clone)]
pub(super) struct ChainedPanic {
    pub(super) kind: MessageKind,
    pub(super) message: String,
    /// The lines after the first, which are the message's own only if a stack follows.
    pub(super) continuation: String,
    pub(super) source: SourceRange,
    pub(super) lines: LineSet,
    /// Whether only nearness says that it belongs to the chain.
    pub(super) is_loose: bool,
}

/// Messages that wait for their stack.
#[derive(Debug, Clone)]
pub struct PendingMessage {
    pub(super) chain: Vec<ChainedPanic>,
    pub(super) signal: Option<Signal>,
    /// Lines that belong to the crash and to no message.
    pub(super) lines: LineSet,
    pub(super) in_prose: bool,
    /// Whether the value is still to come, on the last line before the stack.
    pub(super) awaits_value: bool,
    /// Whether the lines that follow are still part of the last message.
    pub(super) is_open: bool,
    /// Lines since the last one that belonged to it.
    pub(super) distance: u32,
    pub(super) indent: usize,
    /// The last message and its continuation as they were one line ago.
    pub(super) before_last_line: Option<(String, String)>,
    /// Whether it came right after a stack, whose message it may be.
    pub follows_stack: bool,
    pub plugin_version: Option<String>,
}

/// What stands beside a message line.
pub struct Surroundings<'a> {
    pub prefix: &'a str,
    pub source: SourceRange,
    pub after_blank: bool,
}

impl ChainedPanic {
    fn new(message_line: &MessageLine, source: SourceRange, is_loose: bool) -> Self {
        let mut lines = LineSet::default();
        lines.add(source);
        let message = clip(&message_line.value, LONGEST_MESSAGE).to_owned();
        Self {
            kind: message_line.kind,
            message,
            continuation: String::new(),
            source,
            lines,
            is_loose,
        }
    }

    fn is_recovered(&self) -> bool {
        without_recovered(&self.message).1 || without_recovered(&self.continuation).1
    }
}

fn indentation(prefix: &str) -> usize {
    prefix
        .chars()
        .rev()
        .take_while(|c| c.is_whitespace())
        .map(|c| if c == '\t' { 4 } else { 1 })
        .sum()
}

impl PendingMessage {
    pub fn new(message_line: &MessageLine, setting: &Surroundings) -> Self {
        Self {
            chain: vec![ChainedPanic::new(message_line, setting.source, false)],
            signal: None,
            lines: LineSet::default(),
            in_prose: margin::is_prose(setting.prefix),
            awaits_value: message_line.value.is_empty()
                && matches!(message_line.kind, MessageKind::Handler | MessageKind::Panic),
            is_open: message_line.kind == MessageKind::Panic,
            distance: 0,
            indent: indentation(setting.prefix),
            before_last_line: None,
            follows_stack: false,
            plugin_version: None,
        }
    }

    /// A message whose message is lost, with only its signal line left.
    pub fn of_signal(signal: Signal, source: SourceRange) -> Self {
        let message_line = MessageLine {
            kind: MessageKind::Mention,
            value: "".into(),
        };
        let mut message = Self::new(
            &message_line,
            &Surroundings {
                prefix: "",
                source,
                after_blank: false,
            },
        );
        message.signal = Some(signal);
        message
    }

    /// The message of a handler that prints the panic's value with no words of its own.
    pub fn of_line_above(text: &str, source: SourceRange) -> Option<Self> {
        let value = value_in_line(text)?;
        let setting = Surroundings {
            prefix: "",
            source,
            after_blank: false,
        };
        Some(Self::new(
            &MessageLine {
                kind: MessageKind::Field,
                value,
            },
            &setting,
        ))
    }

    pub fn kind(&self) -> MessageKind {
        self.chain[0].kind
    }

    /// Whether the runtime itself would print these words.
    pub fn is_printed(&self) -> bool {
        self.kind() <= MessageKind::Race
    }

    pub fn is_firm(&self) -> bool {
        self.is_printed() && !self.in_prose
    }

    /// Whether it only speaks of a panic, and says nothing about one.
    pub fn is_empty(&self) -> bool {
        self.kind() == MessageKind::Mention
            && self.first_message().is_empty()
            && self.signal.is_none()
    }

    pub fn first_message(&self) -> &str {
        &self.chain[0].message
    }

    /// Whether a stack that starts now is near enough to be this message's.
    pub fn reaches(&self) -> bool {
        match self.kind() {
            MessageKind::Mention => self.distance <= 1,
            MessageKind::RuntimeMessage | MessageKind::Logged | MessageKind::Field => {
                self.distance <= 8
            }
            _ => self.distance <= REACH,
        }
    }

    pub fn distance(&self) -> u32 {
        self.distance
    }

    pub fn first_line(&self) -> u32 {
        self.chain[0].lines.first()
    }

    /// Takes back the last line, which has turned out to name the first frame.
    pub fn forget_last_line(&mut self) {
        self.distance = self.distance.saturating_sub(1);
        if let (Some(last), Some(before)) = (self.chain.last_mut(), self.before_last_line.take()) {
            (last.message, last.continuation) = before;
        }
    }

    pub fn add_line(&mut self, source: SourceRange) {
        self.lines.add(source);
    }

    /// Takes a further message line into this message, unless it starts another.
    pub fn absorb(&mut self, message_line: &MessageLine, setting: &Surroundings) -> bool {
        let Some(last) = self.chain.last().filter(|_| self.reaches()) else {
            return false;
        };
        if message_line.kind > MessageKind::Race {
            return self.absorb_logged(message_line, setting.source);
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
        let is_adjacent = self.distance == 0 && !setting.after_blank;
        if last.kind == MessageKind::Fatal
            && last.message == message_line.value
            && self.distance <= 1
        {
            // Threads that fail together each print the message.
            self.lines.add(setting.source);
            return true;
        }
        let is_nested = last.is_recovered()
            || (indentation(setting.prefix) > self.indent + 1 && !self.in_prose);
        if !(is_nested || is_adjacent) || self.chain.len() >= LONGEST_CHAIN || self.signal.is_some()
        {
            return false;
        }
        self.chain
            .push(ChainedPanic::new(message_line, setting.source, !is_nested));
        (self.distance, self.awaits_value) = (0, false);
        self.is_open = message_line.kind == MessageKind::Panic;
        true
    }

    fn absorb_logged(&mut self, message_line: &MessageLine, source: SourceRange) -> bool {
        let is_known = |text: &str| runtime_message::at_start(text).is_some();
        if self.is_printed() && !self.awaits_value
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
        self.distance = self.distance.saturating_add(1);
        let text = body.trim();
        if !self.reaches() {
            return;
        }
        let Some(last) = self.chain.last_mut() else {
            return;
        };
        self.before_last_line = Some((last.message.clone(), last.continuation.clone()));
        if self.awaits_value {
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
            && is_own
            && !looks_logged(text)
            && last.continuation.len() < LONGEST_MESSAGE
        {
            last.continuation
                .push_str(if after_blank { "\n\n" } else { "\n" });
            last.continuation.push_str(clip(text, LONGEST_MESSAGE));
            last.lines.add(source);
        }
    }

    pub fn close_message(&mut self) {
        self.is_open = false;
    }

    /// Removes a margin that only the stack revealed.
    pub fn trim(&mut self, margin: &Margin) {
        for link in &mut self.chain {
            if self.awaits_value {
                link.message = link.message[margin.body_start(&link.message).unwrap_or(0)..]
                    .trim_start()
                    .to_owned();
            }
            link.message
                .truncate(margin.without_suffix(&link.message).len());
            let lines: Vec<_> = link
                .continuation
                .split('\n')
                .map(|line| margin.without_suffix(line))
                .collect();
            link.continuation = lines.join("\n").trim_end().to_owned();
        }
    }

    /// Whether it makes a crash of a stack that any logger could have printed.
    pub fn vouches_for(&self, stack: &OpenStack) -> bool {
        match self.kind() {
            _ if stack.has_addresses => true,
            // A recovered panic that became an error, logged with the logger's own stack.
            MessageKind::Panic if self.chain.len() == 1 && self.chain[0].is_recovered() => false,
            MessageKind::Panic | MessageKind::Handler | MessageKind::Signal | MessageKind::Race => {
                true
            }
            MessageKind::RuntimeMessage | MessageKind::Fatal => {
                self.first_message().starts_with("runtime error")
                    || self.is_printed()
                        && runtime_message::at_start(self.first_message()).is_some()
            }
            MessageKind::Logged | MessageKind::Field | MessageKind::Mention => false,
        }
    }
}
