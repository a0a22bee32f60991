//! Pages, rendered on the server. They work without JavaScript.

mod actions;
mod charts;
mod cluster;
mod cluster_issues;
mod clusters;
mod crash_card;
mod excerpt;
mod layout;
mod overview;
mod paste;
mod reports;
mod settings;
mod stack;
mod words;

use askama::Template;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::App;
use super::problem::Problem;
use crate::triage::Result;
use layout::Layout;
pub use layout::mark_as_demo;

const PAGE_SIZE: u32 = 50;

pub fn router() -> Router<App> {
    // The paste form applies the limit on reports itself.
    let paste = get(paste::form).post(paste::receive);
    Router::new()
        .route("/", paste.layer(DefaultBodyLimit::disable()))
        .route("/overview", get(overview::show))
        .route("/dependencies", get(overview::dependencies))
        .route("/clusters", get(clusters::list).post(actions::bulk))
        .route("/clusters/{id}", get(cluster::show))
        .route("/clusters/{id}/state", post(actions::change_state))
        .route("/clusters/{id}/merge", post(actions::merge))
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
        .route("/reports/{id}/delete", post(actions::delete_report))
        .merge(settings::router())
        .merge(cluster_issues::router())
}

fn render(page: &impl Template) -> Result<Response> {
    Ok(Html(page.render().map_err(anyhow::Error::from)?).into_response())
}

fn link(path: &str, query: &impl serde::Serialize) -> String {
    match serde_urlencoded::to_string(query) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.to_owned(),
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    layout: Layout,
    problem: &'a Problem,
}

/// `return_to` is where to go on after signing in.
pub fn failure(problem: &Problem, return_to: &str) -> Response {
    if problem.status() == axum::http::StatusCode::UNAUTHORIZED {
        let why = return_to
            .starts_with("/welcome/")
            .then_some(problem.detail.as_str());
        return settings::sign_in_page(why, "", return_to).into_response();
    }
    render(&FailurePage {
        layout: Layout::for_unknown_caller(),
        problem,
    })
    .into_response()
}
