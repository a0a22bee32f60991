//! Sentry DSNs, and the counts of what services sent in vain.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::services::drops::{self, DropView};
use crate::app::services::dsns::{self, DsnView};
use crate::app::{Caller, Result};
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(list_dsns, create_dsn))
        .routes(routes!(revoke_dsn))
        .routes(routes!(list_drops))
}

#[derive(Serialize, ToSchema)]
struct Dsns {
    dsns: Vec<DsnView>,
}

#[derive(Serialize, ToSchema)]
struct Drops {
    /// Latest first.
    drops: Vec<DropView>,
}

/// List a project's Sentry DSNs
#[utoipa::path(
    get, path = "/api/v1/projects/{id}/dsns", tag = "services", params(("id" = String, Path)),
    responses((status = 200, description = "Without their keys", body = Dsns)),
)]
async fn list_dsns(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Dsns>> {
    Ok(Json(Dsns {
        dsns: dsns::dsns(&app, &caller, &id).await?,
    }))
}

/// Make a Sentry DSN
///
/// It can send events to this project, and do nothing else.
#[utoipa::path(
    post, path = "/api/v1/projects/{id}/dsns", tag = "services", params(("id" = String, Path)),
    responses((status = 201, description = "Made. `dsn` is given only now.", body = DsnView)),
)]
async fn create_dsn(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<DsnView>)> {
    Ok((
        StatusCode::CREATED,
        Json(dsns::create_dsn(&app, &caller, &id, &client.origin).await?),
    ))
}

/// Revoke a Sentry DSN
#[utoipa::path(
    delete, path = "/api/v1/projects/{id}/dsns/{dsn}", tag = "services",
    params(("id" = String, Path), ("dsn" = String, Path)),
    responses((status = 204, description = "Revoked")),
)]
async fn revoke_dsn(
    State(app): State<WebApp>,
    caller: Caller,
    Path((id, dsn)): Path<(String, String)>,
) -> Result<StatusCode> {
    dsns::revoke_dsn(&app, &caller, &id, &dsn).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Count what services sent in vain
///
/// Refused logs and dropped events, in the projects that the caller manages. An administrator also
/// sees the logs that reached no project.
#[utoipa::path(get, path = "/api/v1/drops", tag = "services", responses((status = 200, description = "By cause", body = Drops)))]
async fn list_drops(State(app): State<WebApp>, caller: Caller) -> Result<Json<Drops>> {
    Ok(Json(Drops {
        drops: drops::drops(&app, &caller, None).await?,
    }))
}
