//! A cluster's issues.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::tracker::requests::IssueDraft;
use crate::triage::issues::links::ClusterIssues;
use crate::triage::{Caller, Result};
use crate::web::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_issues, file_issue))
        .routes(routes!(get_issue_draft))
        .routes(routes!(link_issue, unlink_issue))
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ChosenTracker {
    /// The tracker's id.
    tracker: String,
}

/// List a cluster's issues
#[utoipa::path(get, path = "/api/v1/clusters/{id}/issues", tag = "trackers", params(("id" = String, Path)),
    responses((status = 200, description = "The issues", body = ClusterIssues)))]
async fn list_issues(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<ClusterIssues>> {
    Ok(Json(app.triage.issues_of_cluster(&caller, &id).await?))
}

/// See the issue that would be filed
#[utoipa::path(get, path = "/api/v1/clusters/{id}/issue-draft", tag = "trackers", params(("id" = String, Path), ChosenTracker),
    responses((status = 200, description = "The draft", body = IssueDraft)))]
async fn get_issue_draft(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<String>,
    Query(chosen): Query<ChosenTracker>,
) -> Result<Json<IssueDraft>> {
    Ok(Json(
        app.trackers
            .issue_draft(&caller, &id, &chosen.tracker)
            .await?,
    ))
}

/// File a new issue
///
/// The tracker's mode must be `comment`. The issue is linked once it is filed.
#[utoipa::path(post, path = "/api/v1/clusters/{id}/issues", tag = "trackers", params(("id" = String, Path)),
    responses((status = 202, description = "Queued")))]
async fn file_issue(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<String>,
    Json(chosen): Json<ChosenTracker>,
) -> Result<StatusCode> {
    let target = app.triage.target(&caller, &id, &chosen.tracker).await?;
    app.triage.file_issue(&target).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Link an existing issue
#[utoipa::path(put, path = "/api/v1/clusters/{id}/issues/{tracker}/{number}", tag = "trackers",
    params(("id" = String, Path), ("tracker" = String, Path), ("number" = i64, Path)),
    responses((status = 204, description = "Linked")))]
async fn link_issue(
    State(app): State<App>,
    caller: Caller,
    Path((id, tracker, number)): Path<(String, String, i64)>,
) -> Result<StatusCode> {
    app.trackers.link(&caller, &id, &tracker, number).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Undo a link that a person made
#[utoipa::path(delete, path = "/api/v1/clusters/{id}/issues/{tracker}/{number}", tag = "trackers",
    params(("id" = String, Path), ("tracker" = String, Path), ("number" = i64, Path)),
    responses((status = 204, description = "Unlinked")))]
async fn unlink_issue(
    State(app): State<App>,
    caller: Caller,
    Path((id, tracker, number)): Path<(String, String, i64)>,
) -> Result<StatusCode> {
    let target = app.triage.target(&caller, &id, &tracker).await?;
    app.triage.unlink_issue(&target, number).await?;
    Ok(StatusCode::NO_CONTENT)
}
