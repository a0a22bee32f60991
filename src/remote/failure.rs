//! Why a job or a call failed, sorted by what to do about it.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, Failure>;

/// Each text is a sentence for the project's owners, with no secret in it.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Worth another try, no sooner than `after`.
    #[error("{why}")]
    Transient { why: String, after: Duration },
    /// A rate limit or our own cap: nothing is wrong but the time.
    #[error("{why}")]
    Limited { why: String, after: Duration },
    /// Deleted, moved, or hidden from our token.
    #[error("{0}")]
    Missing(String),
    /// It will not work until someone changes something.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    pub fn transient(why: impl Into<String>) -> Self {
        Self::Transient {
            why: why.into(),
            after: Duration::ZERO,
        }
    }
}

/// Turns `Missing` into `None`.
pub fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Failure::Missing(_)) => Ok(None),
        other => other.map(Some),
    }
}
