//! Stack traces to crashes: whose code each frame is, the culprit, and the fingerprint.
//! Pure: no SQL, HTTP or clock.

mod crash;
mod key;
mod project_rules;

pub use crash::{Crash, Frame, GoroutineBucket, Reading, ReleaseHint, ReleaseOrigin, Role};
pub use key::{RULES_VERSION, fingerprint};
pub use project_rules::ProjectRules;

/// Finds every distinct crash in a decoded text.
pub fn read(_text: &str) -> Reading {
    Reading::default()
}
