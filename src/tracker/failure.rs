//! Why a job or a call failed, sorted by what to do about it.

use std::time::Duration;

use crate::triage::Error;

pub type Result<T> = std::result::Result<T, Failure>;

/// Each text is a sentence for the project's owners, with no secret in it.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Worth another try, no sooner than `after`.
    #[error("{why}")]
    Passing { why: String, after: Duration },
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
    pub fn passing(why: impl Into<String>) -> Self {
        Self::Passing {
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

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Internal(cause) => {
                tracing::error!("{cause:#}");
                Self::passing("panicle failed. Its log has the cause.")
            }
            other => Self::passing(other.to_string()),
        }
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Limited { why, after } => Self::RateLimited {
                detail: why,
                retry_after: after,
            },
            other => Self::Conflict(other.to_string()),
        }
    }
}
