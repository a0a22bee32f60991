//! The pages for signing in, accounts, people and projects.

mod account;
mod outcome;
mod people;
mod project;
mod sign_in;
mod tracker;
mod trackers;

use axum::Router;

pub use sign_in::sign_in_page;

use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    sign_in::router()
        .merge(account::router())
        .merge(people::router())
        .merge(project::router())
        .merge(tracker::router())
        .merge(trackers::router())
}
