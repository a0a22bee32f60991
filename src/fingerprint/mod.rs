//! Stack traces to crashes: whose code each frame is, the culprit, and the fingerprint.
//! Pure: no SQL, HTTP or clock.

mod blame;
mod crash;
mod fold;
pub mod import_path;
mod key;
pub mod message;
pub mod name;
pub mod outline;
mod place;
mod project_rules;
mod reader;
#[cfg(test)]
mod tests;
mod toolchain;

pub use crash::{Crash, Frame, GoroutineBucket, Reading, ReleaseHint, ReleaseOrigin, Role};
pub use key::{RULES_VERSION, fingerprint};
pub use project_rules::ProjectRules;
pub use reader::{Reader, read};
