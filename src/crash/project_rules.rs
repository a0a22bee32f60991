//! A project's own view of its frames.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a project says about its code. It affects roles, culprit and clusters, never fingerprints.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ProjectRules {
    /// Module paths that are the project's own code.
    pub own_modules: Vec<String>,
    /// Functions that only raise a panic for their caller. `*` matches any text.
    pub helper_frames: Vec<String>,
    /// Functions to leave out of blame and comparison. `*` matches any text.
    pub ignored_frames: Vec<String>,
    /// Regular expressions whose first group is the version that a report states.
    pub release_patterns: Vec<String>,
}
