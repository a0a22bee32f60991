//! What all pages share: rendering, links and the length of a list.

use askama::Template;
use axum::http::response::Parts as Head;
use axum::response::{Html, IntoResponse, Response};

use crate::app::{Error, Result};
use crate::web::problem::Problem;

pub const PAGE_SIZE: u32 = 50;

pub fn render(page: &impl Template) -> Result<Response> {
    Ok(Html(page.render().map_err(anyhow::Error::from)?).into_response())
}

/// For a page that shows an error itself: what to say, and the status and headers to send.
pub fn refusal(error: Error) -> (Problem, Head) {
    let (mut parts, _) = error.into_response().into_parts();
    let problem = parts.extensions.remove();
    let problem = problem.expect("an error's response has its problem");
    (problem, parts)
}

pub fn link(path: &str, query: &impl serde::Serialize) -> String {
    match serde_urlencoded::to_string(query) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}
