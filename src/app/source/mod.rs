//! Reads crashes against source: in a job for stored ones, and at once for a check or a command.
//! git never runs under the lock, and no submission waits for it.

mod cache;
mod fetching;
pub(super) mod job;
pub mod reader;
pub mod settings;
mod upkeep;
pub mod view;
pub mod website;

pub use cache::SourceCache;
pub use upkeep::announce_proxy;
pub(super) use upkeep::tidy;
