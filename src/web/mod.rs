//! HTTP: the JSON API and the pages. Handlers only translate; `triage` decides.

mod api;
mod assets;
mod caller;
mod guard;
mod hooks;
mod markdown;
mod observe;
mod pages;
mod problem;
mod site;
mod upload;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;

pub use pages::mark_as_demo;
pub use site::Site;

use crate::tracker::Trackers;
use crate::triage::{Error, Result, Triage};

/// Cloned several times for each request.
type App = Arc<Services>;

struct Services {
    triage: Triage,
    trackers: Trackers,
    site: Site,
    metrics: observe::Metrics,
}

/// Serve it with `ConnectInfo<SocketAddr>`.
pub fn router(triage: Triage, trackers: Trackers, site: Site) -> Router {
    let app = Arc::new(Services {
        triage,
        trackers,
        site,
        metrics: observe::Metrics::default(),
    });
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(observe::metrics))
        .route("/static/{name}", get(assets::serve))
        .merge(api::router())
        .merge(hooks::router())
        .merge(pages::router())
        .fallback(async || Error::NotFound("address"))
        .layer(from_fn_with_state(app.clone(), guard::guard_request))
        .layer(from_fn(problem::render))
        .layer(from_fn(guard::guard_response))
        .layer(from_fn_with_state(app.clone(), observe::observe))
        .with_state(app)
}

async fn readiness(State(app): State<App>) -> Result<&'static str> {
    if app.triage.is_ready().await {
        Ok("ok\n")
    } else {
        Err(Error::Unavailable("The database is not answering.".into()))
    }
}
