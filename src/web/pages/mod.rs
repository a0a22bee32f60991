//! Pages, rendered on the server. They work without JavaScript.

mod layout;
mod settings;

use askama::Template;
use axum::Router;
use axum::response::{Html, IntoResponse, Response};

use super::App;
use super::problem::Problem;
use crate::triage::Result;
use layout::Layout;

pub fn router() -> Router<App> {
    Router::new().merge(settings::router())
}

fn render(page: &impl Template) -> Result<Response> {
    Ok(Html(page.render().map_err(anyhow::Error::from)?).into_response())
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
