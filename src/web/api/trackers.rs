//! Trackers, outgoing webhooks and their jobs.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::alerts::webhooks::{NewWebhook, WebhookView};
use crate::app::issues::requests::ConnectionTest;
use crate::app::issues::review::{IssuesOfBug, LikelyFixed};
use crate::app::issues::tracker_settings::{ConnectedTracker, NewTracker, TrackerChange};
use crate::app::issues::tracker_view::TrackerView;
use crate::app::{Caller, Error, Result, alerts, issues, jobs};
use crate::store::issues::TrackerComment;
use crate::store::jobs::JobView;
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(list_trackers, connect_tracker))
        .routes(routes!(get_tracker, change_tracker, disconnect_tracker))
        .routes(routes!(test_tracker))
        .routes(routes!(import_tracker))
        .routes(routes!(poll_tracker))
        .routes(routes!(delete_vanished))
        .routes(routes!(list_duplicates))
        .routes(routes!(list_likely_fixed))
        .routes(routes!(list_tracker_comments))
        .routes(routes!(get_webhook, set_webhook, remove_webhook))
        .routes(routes!(list_jobs))
        .routes(routes!(retry_job))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TrackerFilter {
    /// A project's name.
    project: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TrackerList {
    trackers: Vec<TrackerView>,
}

#[derive(Serialize, ToSchema)]
struct DuplicateList {
    duplicates: Vec<IssuesOfBug>,
}

#[derive(Serialize, ToSchema)]
struct TrackerComments {
    comments: Vec<TrackerComment>,
}

#[derive(Serialize, ToSchema)]
struct Jobs {
    jobs: Vec<JobView>,
}

/// List the trackers of the projects that you own
#[utoipa::path(get, path = "/api/v1/trackers", tag = "trackers", params(TrackerFilter),
    responses((status = 200, description = "Oldest first", body = TrackerList)))]
async fn list_trackers(
    State(app): State<WebApp>,
    caller: Caller,
    Query(filter): Query<TrackerFilter>,
) -> Result<Json<TrackerList>> {
    let trackers = issues::tracker_views(&app, &caller, filter.project.as_deref()).await?;
    Ok(Json(TrackerList { trackers }))
}

/// Connect a repository
///
/// Its import starts at once, in the background.
#[utoipa::path(post, path = "/api/v1/trackers", tag = "trackers",
    request_body = NewTracker,
    responses((status = 201, description = "Connected", body = ConnectedTracker)))]
async fn connect_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Json(new): Json<NewTracker>,
) -> Result<(StatusCode, Json<ConnectedTracker>)> {
    Ok((
        StatusCode::CREATED,
        Json(issues::connect_tracker(&app, &caller, new).await?),
    ))
}

/// Read a tracker's settings and progress
#[utoipa::path(get, path = "/api/v1/trackers/{id}", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "The tracker", body = TrackerView)))]
async fn get_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<TrackerView>> {
    Ok(Json(issues::tracker_view(&app, &caller, &id).await?))
}

/// Change a tracker's settings
///
/// Its waiting and failed jobs are tried again.
#[utoipa::path(patch, path = "/api/v1/trackers/{id}", tag = "trackers", params(("id" = String, Path)),
    request_body = TrackerChange,
    responses((status = 200, description = "Changed", body = TrackerView)))]
async fn change_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(change): Json<TrackerChange>,
) -> Result<Json<TrackerView>> {
    issues::change_tracker(&app, &caller, &id, change).await?;
    Ok(Json(issues::tracker_view(&app, &caller, &id).await?))
}

/// Disconnect a tracker
///
/// Its credentials and queued work are deleted. Its reports and links stay.
#[utoipa::path(delete, path = "/api/v1/trackers/{id}", tag = "trackers", params(("id" = String, Path)),
    responses((status = 204, description = "Disconnected")))]
async fn disconnect_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    issues::disconnect_tracker(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Test the connection
#[utoipa::path(post, path = "/api/v1/trackers/{id}/test", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "Whether the issues can be read", body = ConnectionTest)))]
async fn test_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<ConnectionTest>> {
    Ok(Json(issues::test_connection(&app, &caller, &id).await?))
}

/// Import everything again
#[utoipa::path(post, path = "/api/v1/trackers/{id}/import", tag = "trackers", params(("id" = String, Path)),
    responses((status = 202, description = "Queued")))]
async fn import_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    issues::read_tracker_now(&app, &caller, &id, true).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Poll now
#[utoipa::path(post, path = "/api/v1/trackers/{id}/poll", tag = "trackers", params(("id" = String, Path)),
    responses((status = 202, description = "Queued")))]
async fn poll_tracker(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    issues::read_tracker_now(&app, &caller, &id, false).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Delete the reports of the issues that vanished at once
///
/// See the tracker's `vanished_count`. Each issue is asked for again first, and stays if it is there.
#[utoipa::path(delete, path = "/api/v1/trackers/{id}/vanished", tag = "trackers", params(("id" = String, Path)),
    responses((status = 202, description = "Queued")))]
async fn delete_vanished(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    issues::delete_vanished(&app, &caller, &id).await?;
    Ok(StatusCode::ACCEPTED)
}

/// List the open issues that duplicate each other or a closed one
#[utoipa::path(get, path = "/api/v1/trackers/{id}/duplicates", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "Most open issues first", body = DuplicateList)))]
async fn list_duplicates(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<DuplicateList>> {
    let duplicates = issues::duplicate_issues(&app, &caller, &id).await?;
    Ok(Json(DuplicateList { duplicates }))
}

#[derive(Serialize, ToSchema)]
struct LikelyFixedList {
    likely_fixed: Vec<LikelyFixed>,
}

/// List the open issues that are likely fixed, by the source
#[utoipa::path(get, path = "/api/v1/trackers/{id}/likely-fixed", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "Most issues first", body = LikelyFixedList)))]
async fn list_likely_fixed(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<LikelyFixedList>> {
    let likely_fixed = issues::likely_fixed_issues(&app, &caller, &id).await?;
    Ok(Json(LikelyFixedList { likely_fixed }))
}

/// List what panicle posted, or would post
#[utoipa::path(get, path = "/api/v1/trackers/{id}/comments", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "The latest 100", body = TrackerComments)))]
async fn list_tracker_comments(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<TrackerComments>> {
    let comments = issues::tracker_comments(&app, &caller, &id).await?;
    Ok(Json(TrackerComments { comments }))
}

/// Read a project's outgoing webhook
#[utoipa::path(get, path = "/api/v1/projects/{id}/webhook", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "The webhook", body = WebhookView)))]
async fn get_webhook(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<WebhookView>> {
    Ok(Json(
        alerts::webhook(&app, &caller, &id)
            .await?
            .ok_or(Error::NotFound("webhook"))?,
    ))
}

/// Set a project's outgoing webhook
///
/// Only an administrator may.
#[utoipa::path(put, path = "/api/v1/projects/{id}/webhook", tag = "trackers", params(("id" = String, Path)),
    request_body = NewWebhook,
    responses((status = 200, description = "Set", body = WebhookView)))]
async fn set_webhook(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(new): Json<NewWebhook>,
) -> Result<Json<WebhookView>> {
    Ok(Json(alerts::set_webhook(&app, &caller, &id, new).await?))
}

/// Remove a project's outgoing webhook
#[utoipa::path(delete, path = "/api/v1/projects/{id}/webhook", tag = "trackers", params(("id" = String, Path)),
    responses((status = 204, description = "Removed")))]
async fn remove_webhook(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    alerts::remove_webhook(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a project's unfinished jobs
#[utoipa::path(get, path = "/api/v1/projects/{id}/jobs", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "At most 200, failed ones first", body = Jobs)))]
async fn list_jobs(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Jobs>> {
    Ok(Json(Jobs {
        jobs: jobs::jobs(&app, &caller, &id).await?,
    }))
}

/// Try a waiting or failed job now
#[utoipa::path(post, path = "/api/v1/jobs/{id}/retry", tag = "trackers", params(("id" = String, Path)),
    responses((status = 202, description = "Queued")))]
async fn retry_job(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    jobs::retry_job(&app, &caller, &id).await?;
    Ok(StatusCode::ACCEPTED)
}
