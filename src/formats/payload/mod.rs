//! What people send, to the one text that is stored, and that text to its crashes.

mod reader;
mod unpack;

pub use reader::{read_redacted, read_stream};
pub use unpack::decode;
#[cfg(test)]
pub use unpack::decode_stream;
