//! HTTP: the JSON API and the pages. Handlers only translate; `app` decides.

mod api;
mod assets;
mod caller;
mod connection_limit;
mod failure;
mod forms;
mod guard;
mod hooks;
mod metrics;
mod observe;
mod pages;
mod problem;
mod routes;
mod sentry;
mod server;
mod site;
mod state;
mod upload;

pub use pages::{SAMPLE, mark_as_demo};
pub use server::serve;
pub use site::Site;
