//! Keeps reports and statuses in step with a tracker's issues, whatever the tracker.

pub mod answer;
mod closing;
pub mod links;
mod mirror;
pub mod model;
mod texts;

pub use mirror::Source;
pub(super) use mirror::withdraw_confidential;
pub(super) use texts::recount;
