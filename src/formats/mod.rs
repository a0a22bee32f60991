//! A payload to crashes, with its secrets removed.

mod decode;
pub mod line_index;
pub mod line_labels;
pub mod logs;
mod payload;
pub mod payload_marker;
mod reader;
pub mod redact;
pub mod sentry;
pub mod stated;
#[cfg(test)]
mod tests;
pub mod text;
pub mod watch;

pub use decode::DecodeError;
#[cfg(test)]
use payload::decode_stream;
pub use payload::{
    decode, decode_files, greatest_size, read_redacted, read_redacted_with, read_stream,
    redact_crash,
};
#[cfg(test)]
use reader::Reader;
#[cfg(test)]
pub use reader::read;
