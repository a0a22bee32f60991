//! The pages for signing in, accounts, people and projects.

mod account;
mod people;
mod project;
mod sign_in;
mod tracker;
mod trackers;

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

pub use sign_in::sign_in_page;

use crate::triage::accounts::links::LinkView;
use crate::triage::{Error, Result};
use crate::web::App;
use crate::web::problem::Problem;
use crate::web::site::Client;

pub fn router() -> Router<App> {
    sign_in::router()
        .merge(account::router())
        .merge(people::router())
        .merge(project::router())
        .merge(tracker::router())
        .merge(trackers::router())
}

/// What a page says, at its top, about the form that was just sent.
#[derive(Default)]
enum Outcome {
    #[default]
    Nothing,
    Done(&'static str),
    /// Shown this once.
    Secret {
        what: &'static str,
        value: String,
    },
    Refused(Problem),
}

impl Outcome {
    /// A mistake that the person can mend goes on the page; any other failure replaces the page.
    fn of(result: Result<Self>) -> Result<Self> {
        match result {
            Err(error @ (Error::Invalid(_) | Error::Conflict(_))) => {
                Ok(Self::Refused(Problem::of(&error)))
            }
            other => other,
        }
    }

    fn link(what: &'static str, client: &Client, link: LinkView) -> Self {
        Self::Secret {
            what,
            value: format!("{}{}", client.origin, link.path.unwrap_or_default()),
        }
    }

    fn render(&self, page: &impl askama::Template) -> Result<Response> {
        let status = if let Self::Refused(problem) = self {
            problem.status()
        } else {
            StatusCode::OK
        };
        Ok((status, super::render(page)?).into_response())
    }
}
