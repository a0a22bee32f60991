//! Stacks to crashes: whose code each frame is, the culprit, the fingerprint and the explanation.

pub mod blame;
pub mod explain;
mod facts;
mod fingerprint;
pub mod fold;
pub mod message;
mod model;
pub mod outline;
pub mod place;
mod project_rules;
pub mod toolchain;

pub use facts::{LineSpan, MessageParts, Note, Panic, Signal};
pub use fingerprint::{RULES_VERSION, fingerprint};
pub use model::{Crash, Frame, GoroutineBucket, Reading, ReleaseHint, ReleaseOrigin, Role};
pub use project_rules::ProjectRules;
