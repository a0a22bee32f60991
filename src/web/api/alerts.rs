//! Alert channels and rules.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::alerts::channels::{self, ChannelTest, ChannelView, NewChannel};
use crate::app::alerts::rules::{self, NewRule, RuleView};
use crate::app::alerts::view::{self, Alerts};
use crate::app::{Caller, Result};
use crate::web::state::WebApp;

pub fn routes() -> OpenApiRouter<WebApp> {
    OpenApiRouter::new()
        .routes(routes!(get_alerts, change_alerts))
        .routes(routes!(add_alert_channel))
        .routes(routes!(remove_alert_channel))
        .routes(routes!(test_alert_channel))
        .routes(routes!(add_alert_rule))
        .routes(routes!(remove_alert_rule))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Scope {
    /// A project's name. Without it, what holds for all projects, which only an administrator may ask.
    project: Option<String>,
}

/// List alert channels and rules
#[utoipa::path(get, path = "/api/v1/alerts", tag = "alerts", params(Scope),
    responses((status = 200, description = "The channels and rules", body = Alerts)))]
async fn get_alerts(
    State(app): State<WebApp>,
    caller: Caller,
    Query(scope): Query<Scope>,
) -> Result<Json<Alerts>> {
    Ok(Json(
        view::alerts(&app, &caller, scope.project.as_deref()).await?,
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AlertsChange {
    /// The project's name.
    project: String,
    uses_defaults: bool,
}

/// Turn the default rules on or off in one project
#[utoipa::path(patch, path = "/api/v1/alerts", tag = "alerts",
    request_body = AlertsChange,
    responses((status = 200, description = "The project's channels and rules", body = Alerts)))]
async fn change_alerts(
    State(app): State<WebApp>,
    caller: Caller,
    Json(change): Json<AlertsChange>,
) -> Result<Json<Alerts>> {
    rules::use_defaults(&app, &caller, &change.project, change.uses_defaults).await?;
    Ok(Json(
        view::alerts(&app, &caller, Some(&change.project)).await?,
    ))
}

/// Add an alert channel
///
/// Only an administrator may.
#[utoipa::path(post, path = "/api/v1/alerts/channels", tag = "alerts",
    request_body = NewChannel,
    responses((status = 201, description = "Added", body = ChannelView)))]
async fn add_alert_channel(
    State(app): State<WebApp>,
    caller: Caller,
    Json(new): Json<NewChannel>,
) -> Result<(StatusCode, Json<ChannelView>)> {
    Ok((
        StatusCode::CREATED,
        Json(channels::add_channel(&app, &caller, new).await?),
    ))
}

/// Remove an alert channel, with its rules
#[utoipa::path(delete, path = "/api/v1/alerts/channels/{id}", tag = "alerts", params(("id" = String, Path)),
    responses((status = 204, description = "Removed")))]
async fn remove_alert_channel(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    channels::remove_channel(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a test message to an alert channel
#[utoipa::path(post, path = "/api/v1/alerts/channels/{id}/test", tag = "alerts", params(("id" = String, Path)),
    responses((status = 200, description = "How it went", body = ChannelTest)))]
async fn test_alert_channel(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<ChannelTest>> {
    Ok(Json(channels::test_channel(&app, &caller, &id).await?))
}

/// Add an alert rule
#[utoipa::path(post, path = "/api/v1/alerts/rules", tag = "alerts",
    request_body = NewRule,
    responses((status = 201, description = "Added", body = RuleView)))]
async fn add_alert_rule(
    State(app): State<WebApp>,
    caller: Caller,
    Json(new): Json<NewRule>,
) -> Result<(StatusCode, Json<RuleView>)> {
    Ok((
        StatusCode::CREATED,
        Json(rules::add_rule(&app, &caller, new).await?),
    ))
}

/// Remove an alert rule
#[utoipa::path(delete, path = "/api/v1/alerts/rules/{id}", tag = "alerts", params(("id" = String, Path)),
    responses((status = 204, description = "Removed")))]
async fn remove_alert_rule(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    rules::remove_rule(&app, &caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
