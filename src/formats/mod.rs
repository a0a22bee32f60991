//! A payload to crashes, with its secrets removed.

mod decode;
mod reader;
pub mod redact;
#[cfg(test)]
mod tests;
pub mod text;

pub use decode::{DecodeError, decode, decode_stream};
pub use reader::{Reader, read};
