//! From a submitted text to stored crashes, and out again.
//!
//! A report goes through `intake`, which reads it, `new_report`, which prepares its rows, `writer`,
//! which takes the lock, `repeats`, which finds what is new in it, and `storing`, which places and
//! counts its crashes.

pub mod check;
pub mod deleting;
pub(super) mod indexing;
pub mod intake;
pub mod memory;
pub(super) mod moving;
pub mod new_report;
pub(super) mod occurrences;
pub(super) mod patterns;
pub mod renewal;
mod repeats;
pub(super) mod search;
pub(super) mod stated;
pub(super) mod storing;
pub mod submit;
pub(super) mod twins;
pub(super) mod writer;

pub use check::check;
pub use deleting::delete_report;
pub use submit::submit;
