//! The overview, the ranking of dependencies, and the search for reports.

use axum::Json;
use axum::extract::{Query, State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::clusters::PageSize;
use crate::app::browse::overview::{DEFAULT_DAYS, Dependencies, Overview};
use crate::app::browse::report_list::{ReportList, ReportQuery};
use crate::app::{Caller, Result, browse};
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(get_overview))
        .routes(routes!(list_dependencies))
        .routes(routes!(list_reports))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Within {
    /// A project's name. Without it, all that the caller may see.
    project: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    #[param(minimum = 1, maximum = 365, default = 14)]
    days: Option<u32>,
}

/// What is new, growing and back
#[utoipa::path(
    get, path = "/api/v1/overview", tag = "dashboard", params(Within, Period),
    responses((status = 200, description = "The overview", body = Overview)),
)]
async fn get_overview(
    State(app): State<WebApp>,
    caller: Caller,
    Query(within): Query<Within>,
    Query(period): Query<Period>,
) -> Result<Json<Overview>> {
    let days = period.days.unwrap_or(DEFAULT_DAYS);
    Ok(Json(
        browse::overview(
            &app,
            &caller,
            &within.project,
            days,
            browse::overview::Repeats::Allowed,
        )
        .await?,
    ))
}

/// Rank the dependencies that crash
#[utoipa::path(
    get, path = "/api/v1/dependencies", tag = "dashboard", params(Within),
    responses((status = 200, description = "The ranking", body = Dependencies)),
)]
async fn list_dependencies(
    State(app): State<WebApp>,
    caller: Caller,
    Query(within): Query<Within>,
) -> Result<Json<Dependencies>> {
    Ok(Json(
        browse::dependencies(&app, &caller, &within.project).await?,
    ))
}

/// Search reports
#[utoipa::path(
    get, path = "/api/v1/reports", tag = "reports", params(ReportQuery, PageSize),
    responses((status = 200, description = "One page", body = ReportList)),
)]
async fn list_reports(
    State(app): State<WebApp>,
    caller: Caller,
    Query(query): Query<ReportQuery>,
    Query(size): Query<PageSize>,
) -> Result<Json<ReportList>> {
    Ok(Json(
        browse::reports(&app, &caller, &query, size.get()).await?,
    ))
}
