//! Merging, splitting, "not the same", and undoing them; deleting a note; correcting a release.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::triage::record::Decision;
use crate::app::triage::split::SiteCount;
use crate::app::{Caller, Result, triage};
use crate::model::Site;
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(merge_cluster))
        .routes(routes!(mark_not_same))
        .routes(routes!(list_sites))
        .routes(routes!(split_group))
        .routes(routes!(undo_event))
        .routes(routes!(delete_note))
        .routes(routes!(set_release))
}

#[derive(Deserialize, ToSchema)]
struct Merge {
    /// The id of the cluster that stays.
    into: String,
    /// A project's name, to move only its groups.
    project: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct NotSame {
    /// The other cluster's id.
    other: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Split {
    /// Without it, the whole group is split off.
    site: Option<Site>,
}

#[derive(Serialize, ToSchema)]
struct Sites {
    sites: Vec<SiteCount>,
}

/// Merge a cluster into another
///
/// Moves the groups that the caller may triage. Where a project is in both clusters, the more
/// pressing status stands.
#[utoipa::path(post, path = "/api/v1/clusters/{id}/merge", tag = "decisions", params(("id" = String, Path)),
    request_body = Merge,
    responses((status = 200, description = "Merged", body = Decision)))]
async fn merge_cluster(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(merge): Json<Merge>,
) -> Result<Json<Decision>> {
    triage::merge(&app, &caller, &id, &merge.into, merge.project.as_deref())
        .await
        .map(Json)
}

/// Say that two clusters are not the same bug
#[utoipa::path(post, path = "/api/v1/clusters/{id}/not-same", tag = "decisions", params(("id" = String, Path)),
    request_body = NotSame,
    responses((status = 200, description = "Kept apart", body = Decision)))]
async fn mark_not_same(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(body): Json<NotSame>,
) -> Result<Json<Decision>> {
    triage::not_same(&app, &caller, &id, &body.other)
        .await
        .map(Json)
}

/// List the sites that a group can be split by
///
/// Counted over its latest 2,000 crashes.
#[utoipa::path(get, path = "/api/v1/groups/{id}/sites", tag = "decisions", params(("id" = String, Path)),
    responses((status = 200, description = "Commonest first", body = Sites)))]
async fn list_sites(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Sites>> {
    Ok(Json(Sites {
        sites: triage::sites(&app, &caller, &id).await?,
    }))
}

/// Split a group, or one site of it, off into a new cluster
#[utoipa::path(post, path = "/api/v1/groups/{id}/split", tag = "decisions", params(("id" = String, Path)),
    request_body = Split,
    responses((status = 200, description = "Split off", body = Decision)))]
async fn split_group(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(split): Json<Split>,
) -> Result<Json<Decision>> {
    triage::split(&app, &caller, &id, split.site)
        .await
        .map(Json)
}

/// Undo a merge, a split or a "not the same"
#[utoipa::path(post, path = "/api/v1/events/{id}/undo", tag = "decisions", params(("id" = String, Path)),
    responses((status = 200, description = "Undone", body = Decision)))]
async fn undo_event(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Decision>> {
    triage::undo(&app, &caller, &id).await.map(Json)
}

/// Delete a note
///
/// A triager deletes their own notes, and an owner anyone's.
#[utoipa::path(delete, path = "/api/v1/notes/{id}", tag = "decisions", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted")))]
async fn delete_note(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    triage::delete_note(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRelease {
    /// Empty for the one that the text itself shows, if any.
    release: String,
}

/// Set or correct the release that a report is from
#[utoipa::path(put, path = "/api/v1/reports/{id}/release", tag = "decisions", params(("id" = String, Path)),
    request_body = NewRelease,
    responses((status = 204, description = "Changed")))]
async fn set_release(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(new): Json<NewRelease>,
) -> Result<StatusCode> {
    triage::set_release(&app, &caller, &id, &new.release).await?;
    Ok(StatusCode::NO_CONTENT)
}
