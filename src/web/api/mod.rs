//! The JSON API, and the OpenAPI document made from its handlers.

mod accounts;
mod alerts;
mod clusters;
mod dashboard;
mod decisions;
mod dsns;
mod envelope;
mod exports;
mod issues;
mod labels;
mod logs;
mod projects;
mod reports;
mod trackers;

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use super::problem::Problem;
use super::state::WebApp;

#[derive(OpenApi)]
#[openapi(info(title = "panicle"), components(schemas(Problem)), security(("token" = [])))]
struct Description;

pub fn router() -> Router<WebApp> {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .merge(reports::routes())
        .merge(logs::routes())
        .merge(dsns::routes())
        .merge(clusters::routes())
        .merge(dashboard::routes())
        .merge(exports::routes())
        .merge(decisions::routes())
        .merge(projects::routes())
        .merge(accounts::routes())
        .merge(trackers::routes())
        .merge(issues::routes())
        .merge(alerts::routes())
        .split_for_parts();
    add_common_parts(&mut description);
    let document = Bytes::from(crate::store::to_json(&description));
    router.route(
        "/api/v1/openapi.json",
        get(async move || {
            (
                [(header::CONTENT_TYPE, "application/json")],
                document.clone(),
            )
        }),
    )
}

/// Every operation takes the token and may answer with a problem document.
fn add_common_parts(description: &mut utoipa::openapi::OpenApi) {
    description.info.license = None;
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description
        .components
        .get_or_insert_default()
        .add_security_scheme("token", token);
    let problem = ContentBuilder::new()
        .schema(Some(Ref::from_schema_name("Problem")))
        .build();
    let failure = ResponseBuilder::new()
        .description("A failure")
        .content("application/problem+json", problem)
        .build();
    for path in description.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.patch,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".into(), failure.clone().into());
        }
    }
}
