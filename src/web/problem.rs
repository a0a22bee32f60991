//! The one place that gives a failure its status and its RFC 9457 document.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::Error;

const RETRY_WHEN_UNAVAILABLE_SECONDS: u64 = 2;

/// An RFC 9457 problem document.
#[derive(Clone, Serialize, ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub title: &'static str,
    pub status: u16,
    /// The cause, as a sentence.
    pub detail: String,
    /// The field of a form that it is about.
    #[serde(skip)]
    pub field: Option<&'static str>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: String) -> Self {
        Self {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or("Error"),
            status: status.as_u16(),
            detail,
            field: None,
        }
    }

    /// Logs what is the server's trouble. The cause of an internal error goes nowhere else.
    pub fn of(error: &Error) -> Self {
        let status = match error {
            Error::Field { name, cause } => {
                return Self {
                    field: Some(name),
                    ..Self::of(cause)
                };
            }
            Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Malformed(_) => StatusCode::BAD_REQUEST,
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::RateLimited { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::Unavailable(why) => {
                tracing::warn!("{why}");
                StatusCode::SERVICE_UNAVAILABLE
            }
            Error::Internal(cause) => {
                tracing::error!("{cause:#}");
                let detail =
                    "panicle failed. Its log has the cause, under this answer's X-Request-Id.";
                return Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail.into());
            }
        };
        Self::new(status, error.to_string())
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl IntoResponse for Error {
    /// Has no body until `failure::add_body` gives it one.
    fn into_response(self) -> Response {
        let problem = Problem::of(&self);
        let mut response = problem.status().into_response();
        let headers = response.headers_mut();
        match self {
            Self::RateLimited { retry_after, .. } => {
                headers.insert(header::RETRY_AFTER, retry_after.as_secs().into())
            }
            Self::Unavailable(_) => {
                headers.insert(header::RETRY_AFTER, RETRY_WHEN_UNAVAILABLE_SECONDS.into())
            }
            Self::Unauthenticated(_) => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response.extensions_mut().insert(problem);
        response
    }
}
