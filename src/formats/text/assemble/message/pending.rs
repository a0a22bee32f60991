//! A message that waits for its stack.

use crate::crash::Signal;
use crate::formats::text::assemble::open_stack::OpenStack;
use crate::formats::text::assemble::wording::{value_in_line, without_recovered};
use crate::formats::text::line::{MessageKind, MessageLine};
use crate::formats::text::margin::{Margin, indentation};
use crate::formats::text::prose::{is_log_prefix, is_prose};
use crate::formats::text::search::clip;
use crate::formats::text::source_lines::{LineSet, SourceRange};
use crate::go::runtime_message;

/// Bytes kept of one message.
pub(super) const LONGEST_MESSAGE: usize = 8 * 1024;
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
    pub(super) indent: usize,
    /// Whether it is on the line right below the panic before it.
    pub(super) is_adjacent: bool,
    /// Whether it has the prefix of the chain's first line.
    pub(super) has_same_prefix: bool,
}

/// Messages that wait for their stack.
#[derive(Debug, Clone)]
pub struct PendingMessage {
    pub(super) chain: Vec<ChainedPanic>,
    pub(super) signal: Option<Signal>,
    /// Lines that belong to the crash and to no message.
    pub(super) lines: LineSet,
    pub(super) margin: Margin,
    /// Whether it is the end of a sentence, or of a word.
    pub(super) in_prose: bool,
    /// Whether a bracket or a quote opens right before it.
    pub(super) is_quoted: bool,
    /// Whether nothing but indentation and code marks comes before it.
    pub(super) starts_line: bool,
    /// Whether a code span or a fence is open, whose end may be glued to the message.
    pub(super) is_in_code: bool,
    /// Whether its place shows that a program printed it: it is code, or part of a log.
    pub(super) is_output: bool,
    /// Whether a code fence has come since.
    pub(super) is_fenced_off: bool,
    /// Whether the value was not on the first line, but on one below.
    pub(super) has_value_below: bool,
    /// Whether the text before its `panic:` was other output and no log prefix, so that the lines
    /// that continue it need not have that text.
    pub(super) has_false_margin: bool,
    /// A later message that looks less like the runtime's. The stack decides between the two.
    pub(super) challenger: Option<Box<Challenger>>,
    /// Whether the value is still to come.
    pub(super) awaits_value: bool,
    /// Whether the lines that follow are still part of the last message.
    pub(super) is_open: bool,
    /// Lines since the last one that belonged to it.
    pub(super) distance: u32,
    /// The last message and its continuation as they were one line ago.
    pub(super) before_last_line: Option<(String, String)>,
    /// Whether it came right after a stack, whose message it may be.
    pub follows_stack: bool,
    pub plugin_version: Option<String>,
}

/// A message that came while a surer one was waiting for its stack.
#[derive(Debug, Clone)]
pub(super) struct Challenger {
    pub(super) message: PendingMessage,
    /// Whether a fence or many lines lie between the two.
    pub(super) is_apart: bool,
    pub(super) after_blank: bool,
}

/// What stands beside a message line.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub prefix: &'a str,
    pub source: SourceRange,
    pub after_blank: bool,
    pub is_in_fence: bool,
    /// Whether the line came out of a structured record.
    pub is_in_record: bool,
}

impl ChainedPanic {
    pub(super) fn new(message_line: &MessageLine, surroundings: &Surroundings) -> Self {
        let source = surroundings.source;
        let mut lines = LineSet::default();
        lines.add(source);
        let message = clip(&message_line.value, LONGEST_MESSAGE).to_owned();
        Self {
            kind: message_line.kind,
            message,
            continuation: String::new(),
            source,
            lines,
            is_loose: false,
            indent: indentation(surroundings.prefix),
            is_adjacent: false,
            has_same_prefix: true,
        }
    }

    pub(super) fn is_known(&self) -> bool {
        runtime_message::at_start(&self.message).is_some()
    }

    pub(super) fn is_recovered(&self) -> bool {
        without_recovered(&self.message).1 || without_recovered(&self.continuation).1
    }
}

impl PendingMessage {
    pub fn new(message_line: &MessageLine, surroundings: &Surroundings) -> Self {
        let prefix = surroundings.prefix;
        let mut margin = Margin::default();
        margin.learn(prefix, "");
        let is_glued = message_line.kind == MessageKind::Panic
            && prefix.ends_with(char::is_lowercase)
            && runtime_message::at_start(&message_line.value).is_none();
        let in_prose = is_prose(prefix) || is_glued;
        let is_in_code = surroundings.is_in_fence || prefix.contains('`');

        Self {
            margin,
            is_quoted: prefix.ends_with(['(', '"', '\'', '“']),
            starts_line: prefix
                .chars()
                .all(|c| c.is_whitespace() || matches!(c, '`' | '>')),
            is_in_code,
            is_output: surroundings.is_in_fence
                || prefix.contains("```")
                || surroundings.is_in_record
                || is_log_prefix(prefix),
            is_fenced_off: false,
            has_value_below: false,
            has_false_margin: false,
            challenger: None,
            chain: vec![ChainedPanic::new(message_line, surroundings)],
            signal: None,
            lines: LineSet::default(),
            in_prose,
            awaits_value: message_line.value.is_empty()
                && matches!(message_line.kind, MessageKind::Handler | MessageKind::Panic),
            is_open: message_line.kind == MessageKind::Panic,
            distance: 0,
            before_last_line: None,
            follows_stack: false,
            plugin_version: None,
        }
    }

    /// Stands for a crash whose `panic:` line is lost, and that starts at its `[signal …]` line.
    pub fn of_signal(signal: Signal, source: SourceRange) -> Self {
        let message_line = MessageLine {
            kind: MessageKind::Mention,
            value: "".into(),
        };
        let mut message = Self::new(
            &message_line,
            &Surroundings {
                source,
                ..Surroundings::default()
            },
        );
        message.signal = Some(signal);
        message
    }

    /// The message of a handler that prints the panic's value with no words of its own.
    pub fn of_line_above(text: &str, source: SourceRange) -> Option<Self> {
        let value = value_in_line(text)?;
        let surroundings = Surroundings {
            source,
            ..Surroundings::default()
        };
        Some(Self::new(
            &MessageLine {
                kind: MessageKind::Field,
                value,
            },
            &surroundings,
        ))
    }

    pub fn kind(&self) -> MessageKind {
        self.chain[0].kind
    }

    /// Whether the runtime itself would print these words.
    pub fn is_printed(&self) -> bool {
        self.kind().is_printed()
    }

    /// Whether it has the runtime's words and is not part of a sentence.
    pub fn is_firm(&self) -> bool {
        self.is_printed() && !self.in_prose
    }

    /// Whether it is a sentence with none of the runtime's words.
    pub fn is_remark(&self) -> bool {
        self.in_prose && !self.is_output && !self.is_known()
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
            MessageKind::RuntimeMessage
            | MessageKind::PanicLevel
            | MessageKind::Logged
            | MessageKind::Field => self.distance <= 8,
            _ => self.distance <= REACH,
        }
    }

    /// Whether its first value is one of the runtime's own messages.
    pub(super) fn is_known(&self) -> bool {
        self.chain[0].is_known()
    }

    /// Whether nothing has come since.
    pub fn is_last_line(&self) -> bool {
        self.distance == 0 && !self.is_fenced_off
    }

    pub fn first_line(&self) -> u32 {
        self.chain[0].lines.first()
    }

    /// Loggers also print stacks for ordinary errors. Says whether this message shows that `stack`
    /// is a crash's.
    pub fn vouches_for(&self, stack: &OpenStack) -> bool {
        match self.kind() {
            _ if stack.has_addresses => true,
            // A recovered panic that became an error, logged with the logger's own stack.
            MessageKind::Panic if self.chain.len() == 1 && self.chain[0].is_recovered() => false,
            MessageKind::Panic
            | MessageKind::Handler
            | MessageKind::Signal
            | MessageKind::PanicLevel
            | MessageKind::Race => true,
            MessageKind::RuntimeMessage | MessageKind::Fatal => {
                self.first_message().starts_with("runtime error")
                    || self.is_printed() && self.is_known()
            }
            MessageKind::Logged | MessageKind::Field | MessageKind::Mention => false,
        }
    }
}
