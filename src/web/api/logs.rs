//! Shipped logs.

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::labels::GivenLabels;
use crate::app::ingest::new_report::Details;
use crate::app::services::shipping::{self, Format, Receipt};
use crate::app::{Error, Result, access};
use crate::formats::logs::protobuf::{bytes_field, number_field};
use crate::web::problem::Problem;
use crate::web::site::Client;
use crate::web::state::WebApp;
use crate::web::{caller, upload};

const PROTOBUF: [(header::HeaderName, &str); 1] =
    [(header::CONTENT_TYPE, "application/x-protobuf")];

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(ship_logs))
        .routes(routes!(export_otlp_logs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Target {
    /// The project's name. Without it, the token's project counts, or else each record's service.
    project: Option<String>,
    /// The release of all the records.
    release: Option<String>,
}

/// Ship a batch of logs
///
/// Takes a JSON array, JSON lines or text, also in gzip or deflate. Lines are joined for each stream
/// across requests, and only crashes are kept. The answer is 422 if every record was refused.
#[utoipa::path(
    post, path = "/api/v1/logs", tag = "services",
    params(
        Target,
        GivenLabels,
        ("Idempotency-Key" = Option<String>, Header, description = "Tells equal batches with no times from a resend."),
    ),
    request_body(content((String = "text/plain"))),
    responses((status = 200, description = "Committed", body = Receipt)),
)]
async fn ship_logs(
    State(app): State<WebApp>,
    client: Client,
    Query(target): Query<Target>,
    Query(labels): Query<GivenLabels>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>> {
    let receipt = receive(
        &app,
        &client,
        (target, labels),
        Format::Shipper,
        &headers,
        body,
    )
    .await?;
    match receipt.detail {
        Some(detail) if receipt.refused == receipt.records => Err(Error::invalid(detail)),
        _ => Ok(Json(receipt)),
    }
}

/// Export logs over OTLP
///
/// OpenTelemetry's `ExportLogsServiceRequest`, in JSON or protobuf. The answer is in the same
/// encoding, and so is a failure in protobuf: a `google.rpc.Status`.
#[utoipa::path(
    post, path = "/v1/logs", tag = "services", params(Target, GivenLabels),
    request_body(content((Object = "application/json"))),
    responses((status = 200, description = "Committed. `partialSuccess` counts the records that were refused.", body = Object)),
)]
async fn export_otlp_logs(
    State(app): State<WebApp>,
    client: Client,
    Query(target): Query<Target>,
    Query(labels): Query<GivenLabels>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let content_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|it| it.to_str().ok());
    let is_protobuf = content_type.is_some_and(|it| it.contains("protobuf"));
    let format = if is_protobuf {
        Format::OtlpProtobuf
    } else {
        Format::OtlpJson
    };
    let receipt = match receive(&app, &client, (target, labels), format, &headers, body).await {
        Err(error) if is_protobuf => return Ok(as_status(error)),
        other => other?,
    };
    Ok(match (receipt.detail, is_protobuf) {
        (None, true) => (PROTOBUF, Vec::new()).into_response(),
        (None, false) => Json(json!({})).into_response(),
        (Some(detail), true) => {
            let partial = [
                number_field(1, receipt.refused),
                bytes_field(2, detail.as_bytes()),
            ];
            (PROTOBUF, bytes_field(1, &partial.concat())).into_response()
        }
        (Some(detail), false) => {
            let partial =
                json!({"rejectedLogRecords": receipt.refused.to_string(), "errorMessage": detail});
            Json(json!({"partialSuccess": partial})).into_response()
        }
    })
}

/// A failure with its usual status and headers, and its cause as the `message` of a `google.rpc.Status`.
fn as_status(error: Error) -> Response {
    let (parts, _) = error.into_response().into_parts();
    let detail = parts
        .extensions
        .get::<Problem>()
        .map(|it| it.detail.as_bytes());
    let status = bytes_field(2, detail.unwrap_or_default());
    (parts, PROTOBUF, status).into_response()
}

async fn receive(
    app: &WebApp,
    client: &Client,
    (target, labels): (Target, GivenLabels),
    format: Format,
    headers: &HeaderMap,
    body: Body,
) -> Result<Receipt> {
    let caller =
        access::authenticate_submitter(app, &caller::credential(headers), client.address).await?;
    let details = Details {
        release: target.release,
        labels: labels.into(),
        idempotency_key: (headers.get("idempotency-key"))
            .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned()),
        ..Details::default()
    };
    let destination =
        shipping::destination(app, &caller, target.project.as_deref(), details).await?;
    let upload = upload::inflated(app, headers, body).await?;
    shipping::receive(app, &caller, destination, format, upload).await
}
