//! Watches a program's output, and sends its crashes as they happen.

pub mod courier;
pub mod pipe;
pub mod rotating;
mod spool;
mod tap;

pub use spool::SpoolArgs;

/// Writes to standard error. Unlike `eprintln!`, it goes on if that is closed.
pub fn warn(text: &str) {
    use std::io::Write;
    let line = format!("panicle: {}\n", super::terminal::printable(text));
    let _ = std::io::stderr().write_all(line.as_bytes());
}
