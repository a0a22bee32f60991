//! The pages for signing in, accounts, people and projects.

mod account;
mod alerts;
mod people;
mod project;
mod sign_in;
mod tracker;
mod trackers;
mod welcome;

use axum::Router;

pub use sign_in::SignInPage;

use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    sign_in::router()
        .merge(welcome::router())
        .merge(account::router())
        .merge(alerts::router())
        .merge(people::router())
        .merge(project::router())
        .merge(tracker::router())
        .merge(trackers::router())
}
