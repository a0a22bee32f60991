//! A crash as the text prints it, before anyone is blamed.

use super::occurrences::{Dating, Ending};
use super::{LineSpan, MessageParts, Panic, Signal};
use crate::go::Class;

/// One call. A part that the text lacks is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub repaired: bool,
    pub first_argument_zero: Option<bool>,
}

/// One goroutine's calls, innermost first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stack {
    pub state: String,
    pub calls: Vec<Call>,
    pub created_by: Option<Call>,
    pub cut: bool,
}

/// How sure it is that a trace is a crash of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Certainty {
    /// The program printed it.
    #[default]
    Firm,
    /// A message with no stack that may as well be a title. It counts as a copy of a crash with
    /// the same message, and as a crash only in a text with no stack.
    Doubtful,
    /// A message in prose, or frames from the middle of a dump: most often a quotation.
    Quoted,
}

/// One printed crash.
#[derive(Debug, Clone, Default)]
pub struct Trace {
    pub class: Class,
    pub panics: Vec<Panic>,
    pub signal: Option<Signal>,
    pub parts: MessageParts,
    pub stack: Stack,
    pub other_access: Vec<Call>,
    /// The other goroutines, with how many share each stack, most common first.
    pub others: Vec<(u32, Stack)>,
    /// How many other goroutines there are, in `others` or not.
    pub other_count: u32,
    /// In a test timeout, the test that was still running.
    pub stuck_test: Option<Call>,
    /// The version in a plugin's banner or log prefix.
    pub plugin_version: Option<String>,
    pub source_lines: Vec<LineSpan>,
    pub certainty: Certainty,
    /// The container or process that printed it, where a prefix names one.
    pub writer: String,
    pub ending: Option<Ending>,
    pub dating: Dating,
    /// A hash of its lines.
    pub digest: u64,
}
