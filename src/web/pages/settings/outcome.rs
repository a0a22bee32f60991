//! What came of a settings form.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::app::access::entry_links::LinkView;
use crate::app::{Error, Result};
use crate::web::pages::respond::render;
use crate::web::problem::Problem;
use crate::web::site::Client;

/// What a page says, at its top, about the form that was just sent.
#[derive(Default)]
pub enum Outcome {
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
    pub fn of(result: Result<Self>) -> Result<Self> {
        match result {
            Err(error @ (Error::Invalid(_) | Error::Conflict(_))) => {
                Ok(Self::Refused(Problem::of(&error)))
            }
            other => other,
        }
    }

    pub fn link(what: &'static str, client: &Client, link: LinkView) -> Self {
        Self::Secret {
            what,
            value: format!("{}{}", client.origin, link.path.unwrap_or_default()),
        }
    }

    pub fn render(&self, page: &impl askama::Template) -> Result<Response> {
        let status = if let Self::Refused(problem) = self {
            problem.status()
        } else {
            StatusCode::OK
        };
        Ok((status, render(page)?).into_response())
    }
}
