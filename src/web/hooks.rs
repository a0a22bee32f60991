//! Where trackers send their webhooks. The signature stands in for a caller.

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;

use super::state::WebApp;
use super::upload;
use crate::app::issues::deliveries::LARGEST_WEBHOOK_BYTES;
use crate::app::{Error, Result, issues};

pub fn router() -> Router<WebApp> {
    Router::new().route("/hooks/{id}", post(receive))
}

async fn receive(
    State(app): State<WebApp>,
    Path(id): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, &'static str)> {
    let tracker = issues::webhook_receiver(&app, &id).await?;
    let (chunks, length) = (body.into_data_stream(), upload::declared_length(&headers));
    let upload = match upload::collect(&app.intake, chunks, length, LARGEST_WEBHOOK_BYTES).await {
        Err(Error::TooLarge(_)) => Err(Error::TooLarge("A webhook is at most 25 MiB.".into())),
        other => other,
    };
    Ok(
        if issues::receive_webhook(&app, tracker, headers, upload?).await? {
            (StatusCode::ACCEPTED, "queued\n")
        } else {
            (StatusCode::OK, "nothing to do\n")
        },
    )
}
