//! What every handler is given.

use std::ops::Deref;
use std::sync::Arc;

use super::metrics::Metrics;
use super::site::Site;
use crate::app::App;

/// Cloned several times for each request.
pub type WebApp = Arc<WebState>;

/// The [`App`], and what only HTTP needs beside it.
pub struct WebState {
    pub app: App,
    pub site: Site,
    pub metrics: Metrics,
}

impl Deref for WebState {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}
