//! The calls to one repository's API.

mod identity;
mod reading;
mod signing_in;
mod transport;
mod writing;

pub use reading::Page;
pub use signing_in::TrackerCredential;

use std::time::Duration;

use crate::model::Tracker;
use crate::remote::http::{Allowance, Http};
use crate::remote::trackers::adapter::Adapter;
use crate::remote::trackers::adapter_of;
use crate::remote::trackers::files::Files;

pub struct Client {
    http: Http,
    pub tracker: Tracker,
    adapter: &'static dyn Adapter,
    token: Option<String>,
    /// By the last answer that told of it.
    pub allowance: Option<Allowance>,
    /// Set once the tracker has refused a call for its rate limit.
    pub limited_for: Option<Duration>,
    /// Whether `tracker` has an id, name and page that were just learnt.
    pub is_identified: bool,
    /// Whether the name is known to belong to the repository's id still.
    pub is_confirmed: bool,
    /// Whether the token is an app's, from an earlier session, and the tracker has refused it.
    pub is_app_token_stale: bool,
    has_kept_app_token: bool,
    was_redirected: bool,
}

impl Client {
    pub fn new(http: Http, tracker: Tracker) -> Self {
        Self {
            http,
            adapter: adapter_of(tracker.kind),
            tracker,
            token: None,
            allowance: None,
            limited_for: None,
            is_identified: false,
            is_confirmed: false,
            is_app_token_stale: false,
            has_kept_app_token: false,
            was_redirected: false,
        }
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub fn files(&self) -> Files<'_> {
        Files {
            http: &self.http,
            tracker: &self.tracker,
            token: self.token(),
        }
    }

    /// The time until the rate limit is renewed, if no more than `percent` of it is left.
    pub fn rest(&self, percent: i64) -> Duration {
        (self.allowance.and_then(|it| it.wait_if_only(percent))).unwrap_or_default()
    }
}
