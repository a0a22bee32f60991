//! What is printed above a stack: the chain of panics and the signal.

mod conclude;
mod pending;

pub use pending::{PendingMessage, Surroundings};
