//! Text to stack traces.
//!
//! Each layer knows only the next: `scan` skips to the words that every crash has; `unwrap` peels
//! strings and markup off each line; `line` makes a token of it; `order` turns a newest-first log
//! over; `assemble` joins the tokens into traces.
//!
//! - A *landmark* is text that only a trace has, such as `panic:`, `goroutine 1 [` or `+0x1d`.
//! - A *margin* is what a logger puts before and after each line, such as a time.
//! - A *writer* is the container, pod or process that a line's prefix names.
//! - A *lane* holds what has been read of one writer's lines.

mod assemble;
mod line;
mod line_history;
mod logical_line;
mod margin;
mod not_crashes;
mod order;
mod powershell;
mod prose;
mod quoted;
mod scan;
mod search;
mod source_lines;
pub mod stamp;
mod unwrap;

pub use not_crashes::{notes, speaks_of_other_runtime};
pub use quoted::{quoted_at, unescape};
pub use scan::{Scanner, landmarks};
pub use search::clip;
