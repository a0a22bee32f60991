//! The page for a request that failed.

use askama::Template;
use axum::response::{IntoResponse, Response};

use super::layout::Layout;
use super::respond::render;
use super::settings;
use crate::web::problem::Problem;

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
