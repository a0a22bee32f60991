//! Pages, rendered on the server. They work without JavaScript.

mod actions;
mod charts;
mod cluster;
mod cluster_issues;
mod clusters;
mod code;
mod connect;
mod crash_card;
mod excerpt;
mod failure;
mod layout;
mod merge;
mod overview;
mod paste;
mod paste_fields;
mod reports;
mod respond;
mod rows;
mod settings;
mod spread;
mod stack;
mod words;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};

use super::state::WebApp;
pub use failure::{Failure, failure, notice_alone};
pub use layout::mark_as_demo;
pub use paste::SAMPLE;

pub fn router() -> Router<WebApp> {
    // The paste form applies the limit on reports itself.
    let paste = get(paste::form).post(paste::receive);
    Router::new()
        .route("/", paste.layer(DefaultBodyLimit::disable()))
        .route("/overview", get(overview::show))
        .route("/connect", get(connect::show).post(connect::make_token))
        .route("/dependencies", get(overview::dependencies))
        .route("/clusters", get(clusters::list).post(actions::bulk))
        .route("/clusters/{id}", get(cluster::show))
        .route("/clusters/{id}/state", post(actions::change_state))
        .route(
            "/clusters/{id}/merge",
            get(merge::form).post(merge::confirm),
        )
        .route("/clusters/{id}/delete-note", post(actions::delete_note))
        .route("/clusters/{id}/not-same", post(actions::not_same))
        .route("/clusters/{id}/undo", post(actions::undo))
        .route("/compare", get(cluster::compare))
        .route(
            "/groups/{id}/split",
            get(actions::split_form).post(actions::split),
        )
        .route("/reports", get(reports::list))
        .route("/reports/{id}", get(reports::show))
        .route("/reports/{id}/raw", get(reports::raw))
        .route("/reports/{id}/release", post(actions::set_release))
        .route("/reports/{id}/delete", post(actions::delete_report))
        .merge(settings::router())
        .merge(cluster_issues::router())
}
