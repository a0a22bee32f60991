//! Gives every refusal its body: a problem document, or a page.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::pages;
use super::problem::Problem;

const PAGELESS_PATHS: [&str; 4] = ["/api/", "/hooks/", "/readyz", "/metrics"];

/// For our own errors, and for axum's plain-text refusals.
pub async fn add_body(request: Request, next: Next) -> Response {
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
