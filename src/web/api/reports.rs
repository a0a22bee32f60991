//! Submitting, matching, reading and deleting reports.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::envelope::{Envelope, likely_mistakes, receive};
use super::labels::GivenLabels;
use crate::app::browse::report_view::{Depth, ReportView};
use crate::app::ingest::check::Matches;
use crate::app::ingest::new_report::Details;
use crate::app::ingest::submit::Submission;
use crate::app::{Caller, Error, Result, access, browse, ingest};
use crate::model::{Action, Labels};
use crate::web::site::Client;
use crate::web::state::WebApp;
use crate::web::{caller, upload};

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(submit_report))
        .routes(routes!(match_report))
        .routes(routes!(get_report, delete_report))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Target {
    /// The project's name.
    project: Option<String>,
    /// The release that crashed.
    release: Option<String>,
}

/// Store a report
///
/// Answers once the report is committed and clustered. The body is the text itself, whatever its
/// content type, unless it is marked as an envelope.
#[utoipa::path(
    post, path = "/api/v1/reports", tag = "reports",
    params(
        Target,
        GivenLabels,
        ("Idempotency-Key" = Option<String>, Header, description = "A retry with the same key stores nothing more."),
        ("Prefer" = Option<String>, Header, description = "`return=minimal` leaves out `text` and `related`."),
    ),
    request_body(content((String = "text/plain"), (Envelope = "application/vnd.panicle+json"))),
    responses((status = 201, description = "Stored", body = ReportView)),
)]
async fn submit_report(
    State(app): State<WebApp>,
    client: Client,
    Query(target): Query<Target>,
    Query(given): Query<GivenLabels>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (depth, credential) = (preferred_depth(&headers), caller::credential(&headers));
    let caller = match depth {
        Depth::Minimal => access::authenticate_submitter(&app, &credential, client.address).await?,
        Depth::Full => access::authenticate(&app, &credential, client.address).await?,
    };
    caller.require_scope(Action::Submit)?;
    let (envelope, upload) = receive(&app, &headers, body).await?;
    let notes = likely_mistakes(&envelope, &headers, &uri);
    let project = envelope.project.or(target.project);
    let mut labels = Labels::from(given);
    labels.environment = envelope.environment.or(labels.environment);
    labels.host = envelope.host.or(labels.host);
    labels.tags.extend(envelope.tags);
    let submission = Submission {
        project: project
            .ok_or_else(|| Error::Malformed("Name the project, as in `?project=NAME`.".into()))?,
        details: Details {
            release: envelope.release.or(target.release),
            title: envelope.title,
            labels,
            source_url: envelope.source_url,
            occurred_at: envelope.occurred_at,
            read_at: envelope.read_at,
            idempotency_key: headers
                .get("idempotency-key")
                .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned()),
        },
        upload,
    };
    let mut report = ingest::submit(&app, &caller, submission, depth).await?;
    report.notes.extend(notes);
    app.metrics.count_report(&report);
    let location = [(header::LOCATION, format!("/api/v1/reports/{}", report.id))];
    Ok((
        StatusCode::CREATED,
        location,
        report_json(&app, report).await?,
    )
        .into_response())
}

/// Match a text, storing nothing
#[utoipa::path(
    post, path = "/api/v1/match", tag = "reports", params(Target),
    request_body(content((String = "text/plain"), (Envelope = "application/vnd.panicle+json"))),
    responses((status = 200, description = "The text's crashes", body = Matches)),
)]
async fn match_report(
    State(app): State<WebApp>,
    caller: Caller,
    Query(target): Query<Target>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Matches>> {
    let (envelope, upload) = receive(&app, &headers, body).await?;
    let notes = likely_mistakes(&envelope, &headers, &uri);
    let (project, release) = (
        envelope.project.or(target.project),
        envelope.release.or(target.release),
    );
    let (project, release) = (project.as_deref(), release.as_deref());
    let mut matches = ingest::check(&app, &caller, project, release, upload).await?;
    matches.notes.extend(notes);
    Ok(Json(matches))
}

/// Read a report as it stands now
#[utoipa::path(
    get, path = "/api/v1/reports/{id}", tag = "reports", params(("id" = String, Path)),
    responses((status = 200, description = "The report", body = ReportView)),
)]
async fn get_report(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response> {
    report_json(
        &app,
        browse::report(&app, &caller, &id, preferred_depth(&headers)).await?,
    )
    .await
}

/// Delete a report and its crashes for good
#[utoipa::path(
    delete, path = "/api/v1/reports/{id}", tag = "reports", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
async fn delete_report(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    ingest::delete_report(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn preferred_depth(headers: &HeaderMap) -> Depth {
    let lists = headers
        .get_all("prefer")
        .iter()
        .flat_map(|value| value.to_str());
    let is_minimal = lists
        .flat_map(|list| list.split([',', ';']))
        .any(|wish| wish.trim().eq_ignore_ascii_case("return=minimal"));
    if is_minimal {
        Depth::Minimal
    } else {
        Depth::Full
    }
}

async fn report_json(app: &WebApp, report: ReportView) -> Result<Response> {
    let length = report.text.iter().flatten().map(String::len).sum();
    let encode = move || {
        let mut json = Vec::with_capacity(length + length / 8 + 8192);
        serde_json::to_writer(&mut json, &report)
            .map(|()| upload::reserved_body(json, report.reservation))
    };
    let body = app
        .intake
        .work(length, encode)
        .await?
        .map_err(anyhow::Error::from)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}
