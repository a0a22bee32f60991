//! Between a use case's error and a job's failure, which says whether to try again.

use crate::app::Error;
use crate::remote::failure::Failure;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Internal(cause) => {
                tracing::error!("{cause:#}");
                Self::transient("panicle failed. Its log has the cause.")
            }
            other => Self::transient(other.to_string()),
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
