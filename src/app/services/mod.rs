//! Crashes that running services send by themselves: in shipped logs, and as Sentry events.
//!
//! A batch of logs goes through `shipping`, which sorts it into streams, `routing`, which finds their
//! projects, and `joining`, which adds each to the lines that its stream holds. `stream_reports` makes
//! reports of the traces that are complete, and `ingest` stores or folds those as it does any other.

pub mod drops;
pub mod dsns;
mod inflating;
mod joining;
mod routing;
pub mod sentry;
pub mod shipping;
mod stream_reports;
mod waiting;

pub use inflating::inflate;
pub(super) use waiting::end_quiet_streams;
