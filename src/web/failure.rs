//! Gives every refusal its body: a problem document, or a page.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::caller::credential;
use super::forms::Draft;
use super::pages::{self, Failure};
use super::problem::Problem;
use super::site::Client;
use super::state::WebApp;

const PAGELESS_PATHS: [&str; 5] = ["/api/", "/v1/", "/hooks/", "/readyz", "/metrics"];

/// For our own errors, and for axum's plain-text refusals.
pub async fn add_body(
    State(app): State<WebApp>,
    client: Client,
    request: Request,
    next: Next,
) -> Response {
    let (uri, is_safe) = (request.uri().clone(), request.method().is_safe());
    let is_pageless = PAGELESS_PATHS
        .iter()
        .any(|path| uri.path().starts_with(path));
    let sender = (!is_pageless).then(|| credential(request.headers()));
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
    let (content_type, rendered) = match sender {
        None => ("application/problem+json", Json(problem).into_response()),
        Some(sender) => {
            let failure = Failure {
                problem,
                address: uri.path_and_query().map_or("/", |it| it.as_str()),
                is_safe,
                draft: parts.extensions.remove::<Arc<Draft>>(),
            };
            let page = pages::failure(&app, &sender, &client, failure).await;
            ("text/html; charset=utf-8", page.into_response())
        }
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts
        .headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    Response::from_parts(parts, rendered.into_body())
}
