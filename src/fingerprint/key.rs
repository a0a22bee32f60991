//! The fingerprint itself.

use super::Crash;

/// Starts every fingerprint. Raise it whenever a rule changes any fingerprint.
pub const RULES_VERSION: &str = "v1";

/// Hashes what identifies a crash whose roles and culprit are already known.
pub fn fingerprint(crash: &Crash) -> String {
    let functions: Vec<_> = crash
        .frames
        .iter()
        .skip(crash.origin_index)
        .map(|frame| &frame.function)
        .collect();
    let digest = ring::digest::digest(
        &ring::digest::SHA256,
        format!("{}{functions:?}", crash.class).as_bytes(),
    );
    format!("{RULES_VERSION}-{}", hex::encode(&digest.as_ref()[..12]))
}
