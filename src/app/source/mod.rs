//! Reads crashes against source: in a job for stored ones, and at once for a check or a command.
//! git never runs under the lock, and no submission waits for it.

mod cache;
mod fetching;
pub(super) mod job;
pub mod reader;
pub mod settings;
pub mod view;
pub mod website;

pub(super) use cache::tidy;
pub use cache::{SourceCache, announce_proxy};
