//! Text to stack traces. Pure: no SQL, HTTP or clock.

mod class;
mod decode;
mod facts;

pub use class::Class;
pub use decode::{DecodeError, decode};
pub use facts::{LineSpan, MessageParts, Note, Panic, Signal};
