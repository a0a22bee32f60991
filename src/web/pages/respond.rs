//! What all pages share: rendering, links and the length of a list.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};

use crate::app::Result;

pub const PAGE_SIZE: u32 = 50;

pub fn render(page: &impl Template) -> Result<Response> {
    Ok(Html(page.render().map_err(anyhow::Error::from)?).into_response())
}

pub fn link(path: &str, query: &impl serde::Serialize) -> String {
    match serde_urlencoded::to_string(query) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}
