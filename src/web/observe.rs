//! Request ids, the request log and Prometheus metrics.
//!
//! Only a route's pattern is recorded: a real path or query may hold a secret or a project's name.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tower_http::request_id::{MakeRequestId, RequestId};
use tracing::Instrument;

use super::site::Client;
use super::state::WebApp;
use crate::app::{Caller, Result};

const REQUEST_ID: &str = "x-request-id";
const PROBES: [&str; 2] = ["/healthz", "/readyz"];

pub async fn metrics(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    caller.require_sight_of_all()?;
    app.metrics
        .bytes_in_flight
        .set(app.intake.memory.bytes_in_flight() as i64);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry)
        .map_err(anyhow::Error::from)?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
        .into_response())
}

pub async fn observe(
    State(app): State<WebApp>,
    client: Client,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let id = request
        .headers()
        .get(REQUEST_ID)
        .and_then(|id| id.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("unknown", MatchedPath::as_str)
        .to_owned();
    let method = method_label(request.method());
    let response = next
        .run(request)
        .instrument(tracing::error_span!("request", request_id = id))
        .await;

    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    if !PROBES.contains(&route.as_str()) || status >= 400 {
        let milliseconds = (seconds * 10_000.0).round() / 10.0;
        tracing::info!(request_id = id, client = %client.address, method, route, status, milliseconds, "answered");
    }
    app.metrics
        .durations
        .get_or_create(&[("route", route.clone())])
        .observe(seconds);
    let labels = [
        ("method", method.to_owned()),
        ("route", route),
        ("status", status.to_string()),
    ];
    app.metrics.requests.get_or_create(&labels).inc();
    response
}

/// A proxy's id is kept, so that both logs can be joined, unless it could garble ours.
pub async fn drop_odd_request_id(mut request: Request) -> Request {
    let is_plain = |id: &[u8]| {
        (1..=64).contains(&id.len())
            && id
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
    };
    if request
        .headers()
        .get(REQUEST_ID)
        .is_some_and(|id| !is_plain(id.as_bytes()))
    {
        request.headers_mut().remove(REQUEST_ID);
    }
    request
}

#[derive(Clone)]
pub struct RandomId;

impl MakeRequestId for RandomId {
    fn make_request_id<B>(&mut self, _: &Request<B>) -> Option<RequestId> {
        hex::encode(rand::random::<[u8; 8]>())
            .parse()
            .ok()
            .map(RequestId::new)
    }
}

/// Made-up methods must not each get a time series.
fn method_label(method: &Method) -> &'static str {
    let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
    known
        .into_iter()
        .find(|name| method == name)
        .unwrap_or("OTHER")
}
