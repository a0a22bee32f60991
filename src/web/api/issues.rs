//! A cluster's issues.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::issues::links::ClusterIssues;
use crate::app::issues::requests::IssueDraft;
use crate::app::{Caller, Result, issues};
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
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
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<ClusterIssues>> {
    Ok(Json(issues::issues_of_cluster(&app, &caller, &id).await?))
}

/// See the issue that would be filed
#[utoipa::path(get, path = "/api/v1/clusters/{id}/issue-draft", tag = "trackers", params(("id" = String, Path), ChosenTracker),
    responses((status = 200, description = "The draft", body = IssueDraft)))]
async fn get_issue_draft(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Query(chosen): Query<ChosenTracker>,
) -> Result<Json<IssueDraft>> {
    Ok(Json(
        issues::issue_draft(&app, &caller, &id, &chosen.tracker).await?,
    ))
}

/// File a new issue
///
/// The tracker's mode must be `comment`. The issue is linked once it is filed.
#[utoipa::path(post, path = "/api/v1/clusters/{id}/issues", tag = "trackers", params(("id" = String, Path)),
    request_body = ChosenTracker,
    responses((status = 202, description = "Queued")))]
async fn file_issue(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(chosen): Json<ChosenTracker>,
) -> Result<StatusCode> {
    let target = issues::issue_target(&app, &caller, &id, &chosen.tracker).await?;
    issues::file_issue(&app, &target).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Link an existing issue
#[utoipa::path(put, path = "/api/v1/clusters/{id}/issues/{tracker}/{number}", tag = "trackers",
    params(("id" = String, Path), ("tracker" = String, Path), ("number" = i64, Path)),
    responses((status = 204, description = "Linked")))]
async fn link_issue(
    State(app): State<WebApp>,
    caller: Caller,
    Path((id, tracker, number)): Path<(String, String, i64)>,
) -> Result<StatusCode> {
    issues::link_by_number(&app, &caller, &id, &tracker, number).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Undo a link that a person made
#[utoipa::path(delete, path = "/api/v1/clusters/{id}/issues/{tracker}/{number}", tag = "trackers",
    params(("id" = String, Path), ("tracker" = String, Path), ("number" = i64, Path)),
    responses((status = 204, description = "Unlinked")))]
async fn unlink_issue(
    State(app): State<WebApp>,
    caller: Caller,
    Path((id, tracker, number)): Path<(String, String, i64)>,
) -> Result<StatusCode> {
    let target = issues::issue_target(&app, &caller, &id, &tracker).await?;
    issues::unlink_issue(&app, &target, number).await?;
    Ok(StatusCode::NO_CONTENT)
}
