//! What people send, to the one text that is stored, and that text to its crashes.
//!
//! `unpack` walks through compression and archives, and `writer` joins the files that it finds,
//! with a marker line before each. `reader` divides the text at those markers again.

mod container;
mod limit;
mod merge;
mod name;
mod reader;
#[cfg(test)]
mod tests;
mod unpack;
mod upload;
mod writer;

pub use reader::{read_redacted, read_redacted_with, read_stream, redact_crash};
#[cfg(test)]
pub use upload::decode_stream;
pub use upload::{decode, decode_files, greatest_size};
