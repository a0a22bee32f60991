//! Finding, reading, comparing and triaging clusters.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::browse::cluster_list::ClusterList;
use crate::app::browse::cluster_view::ClusterView;
use crate::app::browse::query::ClusterQuery;
use crate::app::browse::side_by_side::SideBySide;
use crate::app::browse::{self, brief};
use crate::app::triage::status::StateChange;
use crate::app::{Caller, Result, triage};
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(list_clusters, change_clusters))
        .routes(routes!(get_cluster, change_cluster))
        .routes(routes!(get_cluster_markdown))
        .routes(routes!(compare_stacks))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PageSize {
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<u32>,
}

impl PageSize {
    pub fn get(&self) -> u32 {
        self.limit.unwrap_or(50)
    }
}

/// Search clusters
#[utoipa::path(
    get, path = "/api/v1/clusters", tag = "clusters", params(ClusterQuery, PageSize),
    responses((status = 200, description = "One page", body = ClusterList)),
)]
async fn list_clusters(
    State(app): State<WebApp>,
    caller: Caller,
    Query(query): Query<ClusterQuery>,
    Query(size): Query<PageSize>,
) -> Result<Json<ClusterList>> {
    Ok(Json(
        browse::clusters(&app, &caller, &query, size.get()).await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Shown {
    /// The id of the group to take the example from.
    variant: Option<String>,
}

/// Read a cluster
///
/// The id of a merged cluster gives the one that it went into, under that one's id.
#[utoipa::path(
    get, path = "/api/v1/clusters/{id}", tag = "clusters", params(("id" = String, Path), Shown),
    responses((status = 200, description = "The cluster", body = ClusterView)),
)]
async fn get_cluster(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Query(shown): Query<Shown>,
) -> Result<Json<ClusterView>> {
    let variant = shown.variant.as_deref();
    Ok(Json(browse::cluster(&app, &caller, &id, variant).await?))
}

/// Read a cluster as Markdown
#[utoipa::path(
    get, path = "/api/v1/clusters/{id}/markdown", tag = "clusters", params(("id" = String, Path)),
    responses((status = 200, description = "A summary for an issue", body = String, content_type = "text/plain")),
)]
async fn get_cluster_markdown(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
) -> Result<impl IntoResponse> {
    let view = browse::cluster(&app, &caller, &id, None).await?;
    let content_type = [(header::CONTENT_TYPE, "text/plain; charset=utf-8")];
    Ok((content_type, brief::as_markdown(&view, &client.origin)))
}

/// Triage a cluster
///
/// Sets its status, fix versions or assignee, records a fix in a dependency, or adds a note.
#[utoipa::path(
    patch, path = "/api/v1/clusters/{id}", tag = "clusters", params(("id" = String, Path)),
    request_body = StateChange,
    responses((status = 200, description = "The cluster as it is now", body = ClusterView)),
)]
async fn change_cluster(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Json(change): Json<StateChange>,
) -> Result<Json<ClusterView>> {
    let clusters = std::slice::from_ref(&id);
    triage::change_states(&app, &caller, clusters, &change).await?;
    Ok(Json(browse::cluster(&app, &caller, &id, None).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkChange {
    /// The ids of 1 to 500 clusters.
    clusters: Vec<String>,
    change: StateChange,
}

/// Triage several clusters
///
/// Changes all of them or none.
#[utoipa::path(
    patch, path = "/api/v1/clusters", tag = "clusters", request_body = BulkChange,
    responses((status = 204, description = "Changed")),
)]
async fn change_clusters(
    State(app): State<WebApp>,
    caller: Caller,
    Json(BulkChange { clusters, change }): Json<BulkChange>,
) -> Result<StatusCode> {
    triage::change_states(&app, &caller, &clusters, &change).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Pair {
    /// The id of a group or of a cluster.
    left: String,
    /// The id of a group or of a cluster.
    right: String,
}

/// Line up two stacks
#[utoipa::path(
    get, path = "/api/v1/compare", tag = "clusters", params(Pair),
    responses((status = 200, description = "How alike they are, frame by frame", body = SideBySide)),
)]
async fn compare_stacks(
    State(app): State<WebApp>,
    caller: Caller,
    Query(pair): Query<Pair>,
) -> Result<Json<SideBySide>> {
    Ok(Json(
        browse::compare(&app, &caller, &pair.left, &pair.right).await?,
    ))
}
