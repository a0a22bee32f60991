//! All routes, and the layers around them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{Extensions, HeaderMap, StatusCode, Version};
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::get;
use tower::ServiceBuilder;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::request_id::{PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::timeout::RequestBodyTimeoutLayer;

use super::forms::layer::{self as forms, Pages};
use super::metrics::Metrics;
use super::site::Site;
use super::state::{WebApp, WebState};
use super::{api, assets, failure, guard, hooks, observe, pages, sentry};
use crate::app::{App, Error, Result};

/// Serve it with `ConnectInfo<SocketAddr>`. A body may send nothing for `idle_limit`.
pub fn router(app: App, site: Site, idle_limit: Duration) -> Router {
    let app = Arc::new(WebState {
        app,
        site,
        metrics: Metrics::default(),
    });
    let bare_pages = Pages {
        app: app.clone(),
        router: pages::router().with_state(app.clone()),
    };
    let for_browsers = pages::router()
        .layer(from_fn_with_state(bare_pages, forms::handle))
        .route("/static/{name}", get(assets::serve));
    // Outermost first.
    let layers = ServiceBuilder::new()
        .layer(map_request(observe::drop_odd_request_id))
        .layer(SetRequestIdLayer::x_request_id(observe::RandomId))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(from_fn_with_state(app.clone(), observe::observe))
        .layer(guard::safe_headers())
        .layer(from_fn_with_state(app.clone(), failure::add_body))
        .layer(from_fn_with_state(app.clone(), guard::guard_request))
        .layer(RequestBodyTimeoutLayer::new(idle_limit));
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(observe::metrics))
        .merge(api::router())
        .merge(hooks::router())
        .merge(sentry::router())
        .merge(
            for_browsers.layer(
                CompressionLayer::new()
                    .quality(CompressionLevel::Fastest)
                    .compress_when(is_success),
            ),
        )
        .fallback(async || Error::NotFound("address"))
        .layer(layers)
        .with_state(app)
}

async fn readiness(State(app): State<WebApp>) -> Result<&'static str> {
    app.check_readiness().await?;
    Ok("ok\n")
}

/// A refusal gets its body further out, and is short.
fn is_success(status: StatusCode, _: Version, _: &HeaderMap, _: &Extensions) -> bool {
    status == StatusCode::OK
}
