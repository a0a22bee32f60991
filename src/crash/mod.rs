//! Traces to crashes: whose code each frame is, the culprit, the fingerprint and the explanation.

mod blame;
mod copies;
mod details;
pub mod explain;
mod fingerprint;
mod from_trace;
mod hang;
mod helpers;
pub mod message;
mod model;
pub mod occurrences;
pub mod outline;
mod ownership;
mod project_rules;
mod reread;
pub mod trace;

pub use crate::go::runtime_message::MessageParts;
pub use copies::DistinctCrashes;
pub use details::{LineSpan, Note, Panic, Signal};
pub use fingerprint::{RULES_VERSION, fingerprint, fingerprint_with_message};
pub use from_trace::CrashCollector;
pub use model::{Crash, Frame, GoroutineBucket, Reading, ReleaseHint, ReleaseOrigin, Role};
pub use project_rules::ProjectRules;
pub use reread::reread;
