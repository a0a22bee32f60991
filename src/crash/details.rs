//! What a text says about a crash, apart from its frames.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A run of lines in a report, counted from 1 at each `\n`, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LineSpan {
    pub first: u32,
    pub last: u32,
}

/// One panic of a chain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Panic {
    pub message: String,
    pub recovered: bool,
}

/// The signal or Windows exception behind a crash. Numbers are hex strings, as printed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Signal {
    pub name: String,
    pub code: Option<String>,
    pub address: Option<String>,
    pub pc: Option<String>,
}

/// A remark on how a text was read, such as what it is instead of a Go crash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Note {
    /// A stable name, such as `go_error` or `rust_panic`.
    pub kind: String,
    /// A sentence for people.
    pub text: String,
    pub line: Option<u32>,
}
