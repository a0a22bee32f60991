//! The one place that turns a failure into a response: an RFC 9457 document, or a page.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::pages;
use crate::triage::Error;

const RETRY_WHEN_UNAVAILABLE_SECONDS: u64 = 2;
const PAGELESS_PATHS: [&str; 4] = ["/api/", "/hooks/", "/readyz", "/metrics"];

/// An RFC 9457 problem document.
#[derive(Clone, Serialize, ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub title: &'static str,
    pub status: u16,
    /// The cause, as a sentence.
    pub detail: String,
}

impl Problem {
    fn new(status: StatusCode, detail: String) -> Self {
        Self {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or("Error"),
            status: status.as_u16(),
            detail,
        }
    }

    /// Logs an internal error, whose cause the caller is not told.
    pub fn of(error: &Error) -> Self {
        let status = match error {
            Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Malformed(_) => StatusCode::BAD_REQUEST,
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::RateLimited { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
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
    /// Has no body until [`render`] gives it one.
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

/// Gives a body to our own errors and to axum's plain-text refusals.
pub async fn render(request: Request, next: Next) -> Response {
    let (uri, is_safe) = (request.uri().clone(), request.method().is_safe());
    let response = next.run(request).await;
    let content_type = response.headers().get(header::CONTENT_TYPE);
    let is_bare = content_type.is_none_or(|value| value.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() < 400 || !is_bare {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        None => {
            let text = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
            let detail = if text.is_empty() {
                "This address does not take such a request.".into()
            } else {
                String::from_utf8_lossy(&text)
            };
            Problem::new(parts.status, detail.into_owned())
        }
    };
    let (content_type, rendered) = if PAGELESS_PATHS
        .iter()
        .any(|path| uri.path().starts_with(path))
    {
        ("application/problem+json", Json(problem).into_response())
    } else {
        let return_to = uri
            .path_and_query()
            .filter(|_| is_safe)
            .map_or("/", |path| path.as_str());
        (
            "text/html; charset=utf-8",
            pages::failure(&problem, return_to),
        )
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts
        .headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    Response::from_parts(parts, rendered.into_body())
}
