//! Talks to issue trackers and outgoing webhooks, by way of a job queue in PostgreSQL.
//!
//! An adapter knows one tracker's paths and JSON. [`remote`] makes the calls. What the answers mean
//! for reports and clusters is decided in `triage::issues`. No transaction spans a call.

mod adapter;
mod failure;
pub mod gh_export;
mod github_app;
mod http;
mod markdown;
mod notify;
mod post;
mod remote;
pub mod requests;
mod sync;
mod webhook;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::sync::Notify;

pub use webhook::LARGEST_WEBHOOK_BYTES;

use crate::store::secret_key::SecretKey;
use crate::triage::Triage;

const POLL_SECONDS: u64 = 60;

#[derive(clap::Args)]
#[command(next_help_heading = "Issue trackers")]
pub struct Polling {
    /// How often to ask each tracker what has changed
    #[arg(long, env = "PANICLE_POLL_SECONDS", value_name = "SECONDS", default_value_t = POLL_SECONDS, value_parser = clap::value_parser!(u64).range(1..=86400))]
    poll_seconds: u64,
}

impl Default for Polling {
    fn default() -> Self {
        Self {
            poll_seconds: POLL_SECONDS,
        }
    }
}

/// The service that does all tracker work. Cheap to clone.
#[derive(Clone)]
pub struct Trackers {
    triage: Triage,
    pool: PgPool,
    key: Arc<SecretKey>,
    http: http::Http,
    /// The base of links to our pages, where it is known.
    origin: Option<String>,
    poll_interval: Duration,
    app_tokens: Arc<github_app::Tokens>,
    /// Only saves the workers a wait: they also look for jobs by themselves.
    has_work: Arc<Notify>,
}

impl Trackers {
    pub fn new(triage: Triage, key: SecretKey, origin: Option<String>, polling: &Polling) -> Self {
        Self {
            pool: triage.pool().clone(),
            triage,
            key: Arc::new(key),
            http: http::Http::default(),
            origin,
            poll_interval: Duration::from_secs(polling.poll_seconds),
            app_tokens: Arc::default(),
            has_work: Arc::default(),
        }
    }

    async fn db(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        self.pool.acquire().await
    }

    fn cluster_url(&self, cluster_id: &str) -> Option<String> {
        (self.origin.as_ref()).map(|origin| format!("{origin}/clusters/{cluster_id}"))
    }
}
