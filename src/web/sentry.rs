//! Where Sentry's SDKs send events. A DSN's key stands in for a caller.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use super::state::WebApp;
use super::upload;
use crate::app::Result;
use crate::app::services::sentry::{self, Receipt};
use crate::formats::sentry::envelope::key_in_header;

/// Asks an SDK to send no transactions for an hour. It goes on sending errors.
const NO_TRANSACTIONS: [(&str, &str); 1] = [("x-sentry-rate-limits", "3600:transaction:key")];

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/api/{number}/envelope/", post(envelope))
        .route("/api/{number}/store/", post(event))
}

#[derive(Deserialize)]
struct Auth {
    sentry_key: Option<String>,
}

impl Auth {
    /// From the query, or from a header such as `Sentry sentry_version=7, sentry_key=KEY`.
    fn key(self, headers: &HeaderMap) -> Option<String> {
        let values = ["x-sentry-auth", header::AUTHORIZATION.as_str()]
            .map(|name| headers.get(name)?.to_str().ok());
        let mut pairs = values
            .into_iter()
            .flatten()
            .flat_map(|value| value.split([' ', ',']));
        self.sentry_key
            .or_else(|| pairs.find_map(|pair| Some(pair.strip_prefix("sentry_key=")?.to_owned())))
    }
}

async fn envelope(
    State(app): State<WebApp>,
    Path(number): Path<String>,
    Query(auth): Query<Auth>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (sender, upload) = match auth.key(&headers) {
        Some(key) => {
            let sender = sentry::authenticate(&app, &number, Some(&key)).await?;
            (sender, upload::inflated(&app, &headers, body).await?)
        }
        // A tunnel passes on only the envelope. Since anyone can send one, it must be small and plain.
        None => {
            let (chunks, length) = (body.into_data_stream(), upload::declared_length(&headers));
            let upload = upload::collect(&app.intake, chunks, length, sentry::LARGEST_EVENT)
                .await
                .ok();
            let key = upload.as_ref().and_then(|it| key_in_header(&it.bytes));
            let sender = sentry::authenticate(&app, &number, key.as_deref()).await?;
            (sender, upload.unwrap_or_default())
        }
    };
    Ok(answer(
        sentry::receive_envelope(&app, sender, upload).await?,
    ))
}

async fn event(
    State(app): State<WebApp>,
    Path(number): Path<String>,
    Query(auth): Query<Auth>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let sender = sentry::authenticate(&app, &number, auth.key(&headers).as_deref()).await?;
    let upload = upload::inflated(&app, &headers, body).await?;
    Ok(answer(sentry::receive_event(&app, sender, upload).await?))
}

fn answer(receipt: Receipt) -> Response {
    let limits = receipt.had_transaction.then_some(NO_TRANSACTIONS);
    (limits, Json(json!({"id": receipt.event_id}))).into_response()
}
