//! Why a use case failed.

use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The text of each variant but `Internal` is a sentence for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    /// Also for what the caller may not see.
    #[error("There is no such {0}, or you may not see it.")]
    NotFound(&'static str),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{detail}")]
    RateLimited {
        detail: String,
        retry_after: Duration,
    },
    #[error("{0}")]
    Unavailable(String),
    /// A refusal of one value of a form. See [`InField`].
    #[error("{cause}")]
    Field {
        name: &'static str,
        cause: Box<Error>,
    },
    #[error("{0:#}")]
    Internal(#[from] anyhow::Error),
}

impl Error {
    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::Invalid(detail.into())
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::Conflict(detail.into())
    }

    fn database_down() -> Self {
        Self::Unavailable("The database is not answering. Try again in a moment.".into())
    }
}

pub trait InField<T> {
    /// Names the field beside which a form shows this refusal. Other failures stay as they are.
    fn in_field(self, name: &'static str) -> Result<T>;
}

impl<T, E: Into<Error>> InField<T> for Result<T, E> {
    fn in_field(self, name: &'static str) -> Result<T> {
        self.map_err(|error| match error.into() {
            cause @ (Error::Invalid(_) | Error::Conflict(_)) => Error::Field {
                name,
                cause: Box::new(cause),
            },
            other => other,
        })
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        let code = match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed => {
                return Self::database_down();
            }
            Database(refusal) => refusal.code().unwrap_or_default().into_owned(),
            _ => String::new(),
        };
        // SQLSTATE codes and their two-character classes.
        match (code.as_str(), code.get(..2).unwrap_or_default()) {
            ("22021" | "22P05", _) => Self::invalid("A value holds a NUL character."),
            ("22008", _) => Self::invalid("A date is out of range."),
            ("23505", _) => Self::conflict("That name is taken."),
            ("23503", _) => Self::conflict("Something that this needs has just been deleted."),
            ("25006", _) => Self::Unavailable("The database is read-only.".into()),
            ("25P03", _) | (_, "08" | "57") => Self::database_down(),
            (_, "40") => Self::Unavailable("Another change got in the way. Try again.".into()),
            ("53100", _) => Self::Unavailable("The database's disk is full.".into()),
            (_, "53") => Self::Unavailable("The database is out of memory or connections.".into()),
            _ => Self::Internal(anyhow::anyhow!("database error {code}: {error}")),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        // The panic's own message could quote a report.
        Self::Internal(anyhow::anyhow!("a background task panicked"))
    }
}
