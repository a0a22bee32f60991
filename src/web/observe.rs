//! Request ids, the request log and Prometheus metrics.
//!
//! Only a route's pattern is recorded: a real path or query may hold a secret or a project's name.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tracing::Instrument;

use super::App;
use super::site::Client;
use crate::triage::report_view::ReportView;
use crate::triage::{Caller, Result};

const REQUEST_ID: &str = "x-request-id";
const PROBES: [&str; 2] = ["/healthz", "/readyz"];

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    reports: Counter,
    crashes: Family<Labels<1>, Counter>,
    bytes_in_flight: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("panicle"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 3.0, 10))
            }),
            reports: Counter::default(),
            crashes: Family::default(),
            bytes_in_flight: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "http_requests",
            "Requests answered",
            metrics.requests.clone(),
        );
        registry.register(
            "http_request_duration_seconds",
            "Time to answer",
            metrics.durations.clone(),
        );
        registry.register(
            "reports",
            "Reports submitted over HTTP",
            metrics.reports.clone(),
        );
        registry.register(
            "crashes",
            "Crashes in those reports",
            metrics.crashes.clone(),
        );
        registry.register(
            "in_flight_bytes",
            "Report text held in memory",
            metrics.bytes_in_flight.clone(),
        );
        metrics
    }
}

impl Metrics {
    pub fn count_report(&self, report: &ReportView) {
        self.reports.inc();
        for crash in &report.crashes {
            self.crashes
                .get_or_create(&[("verdict", crash.matched.verdict.to_string())])
                .inc();
        }
    }
}

pub async fn metrics(State(app): State<App>, caller: Caller) -> Result<Response> {
    caller.require_sight_of_all()?;
    app.metrics
        .bytes_in_flight
        .set(app.triage.intake.bytes_in_flight() as i64);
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
    State(app): State<App>,
    client: Client,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let id = request_id(&request);
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("unknown", MatchedPath::as_str)
        .to_owned();
    let method = method_label(request.method());
    let mut response = next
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
    response.headers_mut().extend(
        HeaderValue::try_from(id).map(|id| (header::HeaderName::from_static(REQUEST_ID), id)),
    );
    response
}

/// A proxy's id is kept, so that both logs can be joined.
fn request_id(request: &Request) -> String {
    let given = request
        .headers()
        .get(REQUEST_ID)
        .and_then(|id| id.to_str().ok());
    let is_plain = |id: &&str| {
        (1..=64).contains(&id.len())
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    given
        .filter(is_plain)
        .map_or_else(|| hex::encode(rand::random::<[u8; 8]>()), str::to_owned)
}

/// Made-up methods must not each get a time series.
fn method_label(method: &Method) -> &'static str {
    let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
    known
        .into_iter()
        .find(|name| method == name)
        .unwrap_or("OTHER")
}
