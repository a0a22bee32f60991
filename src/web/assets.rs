//! The files of `static/`, built into the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use ring::digest::{Context, SHA256};

use crate::app::{Error, Result};

/// Name, content type and content.
const ASSETS: &[(&str, &str, &str)] = &[
    ("panicle.css", CSS, include_str!("../../static/panicle.css")),
    (
        "dashboard.css",
        CSS,
        include_str!("../../static/dashboard.css"),
    ),
    (
        "panicle.js",
        "text/javascript; charset=utf-8",
        include_str!("../../static/panicle.js"),
    ),
    (
        "icon.svg",
        "image/svg+xml",
        include_str!("../../static/icon.svg"),
    ),
];
const CSS: &str = "text/css; charset=utf-8";

/// Goes in each asset's URL, so that browsers may keep them for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Context::new(&SHA256);
    ASSETS
        .iter()
        .for_each(|(_, _, content)| hash.update(content.as_bytes()));
    hex::encode(&hash.finish().as_ref()[..6])
});

pub async fn serve(Path(wanted): Path<String>) -> Result<Response> {
    let (_, content_type, content) = ASSETS
        .iter()
        .find(|(name, ..)| *name == wanted)
        .ok_or(Error::NotFound("file"))?;
    let headers = [
        (header::CONTENT_TYPE, *content_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    Ok((headers, *content).into_response())
}
