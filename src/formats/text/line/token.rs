//! What one line of a trace can be.

use std::borrow::Cow;

use crate::crash::Signal;

/// What a line is.
#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    Text,
    /// A code fence.
    Fence,
    Message(MessageLine<'a>),
    /// `[signal SIGSEGV: …]`, or `PC=…` with no name.
    Signal(Signal),
    Header(Header<'a>),
    Call(Name<'a>),
    Creator(Name<'a>),
    Location(Location<'a>),
    /// `...12 frames elided...`, or a person's own dots.
    Elided,
}

impl Token<'_> {
    /// Whether a line with this token is surely part of a trace.
    pub fn is_landmark(&self) -> bool {
        match self {
            Self::Text | Self::Fence | Self::Elided => false,
            Self::Location(location) => location.style.is_sure(),
            Self::Message(message_line) => {
                message_line.kind != MessageKind::Mention || !message_line.value.is_empty()
            }
            _ => true,
        }
    }
}

/// A function's name.
#[derive(Debug, Clone, PartialEq)]
pub struct Name<'a> {
    pub text: Cow<'a, str>,
    pub repaired: bool,
    pub first_argument_zero: Option<bool>,
}

impl<'a> Name<'a> {
    pub fn plain(text: &'a str) -> Self {
        Self {
            text: Cow::Borrowed(text),
            repaired: false,
            first_argument_zero: None,
        }
    }
}

/// A token, and the part of the line that it covers.
#[derive(Debug, Clone, PartialEq)]
pub struct TokenMatch<'a> {
    pub token: Token<'a>,
    pub start: usize,
    pub end: usize,
}

impl<'a> TokenMatch<'a> {
    pub(super) fn new(token: Token<'a>, start: usize, end: usize) -> Self {
        Self { token, start, end }
    }
}

/// What a stack belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StackKind {
    #[default]
    Goroutine,
    /// `runtime stack:` or goroutine 0: the scheduler's own stack.
    System,
    /// The access that a race report is about.
    Access,
    PreviousAccess,
    /// Where a goroutine of a race report was started.
    Creation,
    /// `[originating from goroutine N]:` and other stacks that are only context.
    Context,
    /// `Full Stack Trace` and the like: frames follow, in any layout.
    Label,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header<'a> {
    pub kind: StackKind,
    pub id: u64,
    /// How many goroutines share the stack, in a profile.
    pub count: u32,
    /// Such as `chan receive`, without the waiting time.
    pub state: &'a str,
}

/// Who printed a message, from the surest sign of a crash to the least sure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MessageKind {
    /// `panic: …`
    Panic,
    /// `fatal error: …`
    Fatal,
    /// `SIGSEGV: …`, a Windows exception, or the first line of a goroutine profile.
    Signal,
    Race,
    /// A recover handler whose wording is listed in `handler_phrases.txt`.
    Handler,
    /// Any other line that holds one of the runtime's messages.
    RuntimeMessage,
    /// A record that was logged at level panic, after which the logger panics.
    PanicLevel,
    /// A logger's last words: `PANIC: …`, or klog's `F0102 …` above a dump of the goroutines.
    Logged,
    /// The error in a record that also holds a stack.
    Field,
    /// Any other line that speaks of a panic.
    Mention,
}

impl MessageKind {
    /// Whether the runtime prints such a line itself, as opposed to a handler or a logger.
    pub fn is_printed(self) -> bool {
        matches!(self, Self::Panic | Self::Fatal | Self::Signal | Self::Race)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MessageLine<'a> {
    pub kind: MessageKind,
    /// The panic's value; empty when it is on a later line, or nowhere.
    pub value: Cow<'a, str>,
}

/// What follows the line number, from the surest sign of a frame to the least sure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LocationStyle {
    /// ` +0x1d`, as the runtime prints it.
    Offset,
    /// ` (0x42a6e9)`: the function's name comes on the next line, if at all.
    Address,
    /// Nothing.
    Plain,
    /// Other words, as when a log line names its caller.
    Trailed,
}

impl LocationStyle {
    /// Whether only a frame's location looks like this. A log line or a sentence may have the others.
    pub fn is_sure(self) -> bool {
        matches!(self, Self::Offset | Self::Address)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location<'a> {
    pub file: Cow<'a, str>,
    pub line: u32,
    pub style: LocationStyle,
}
