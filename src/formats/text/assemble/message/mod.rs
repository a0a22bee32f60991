//! What is printed above a stack: the chain of panics and the signal.

mod choose;
mod conclude;
mod extend;
mod pending;

pub use pending::{PendingMessage, Surroundings};
