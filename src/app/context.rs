//! What every use case is given.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use super::access::allowances::Allowances;
use super::access::recent::Recent;
use super::access::secrets::{SecretHash, hash_secret};
use super::ingest::intake::Intake;
use super::ingest::writer::Writer;
use super::source::SourceCache;
use super::{Caller, Limits, Polling, Result};
use crate::model::Project;
use crate::postgres::secret_key::SecretKey;
use crate::remote::http::Http;
use crate::remote::mail::Mailer;
use crate::remote::trackers::github_app;
use crate::store::Connections;
use crate::store::{Db, Lock, Pool};

/// What a command leaves out, it does without.
#[derive(Default)]
pub struct Settings {
    pub admin_token: Option<String>,
    pub secret_key: Option<SecretKey>,
    /// The base of links to our pages.
    pub origin: Option<String>,
    pub polling: Polling,
    pub source: SourceCache,
    pub mailer: Option<Mailer>,
}

/// Cheap to clone. It holds nothing that PostgreSQL lacks, but for the secret key and caches.
#[derive(Clone)]
pub struct App(Arc<Services>);

pub struct Services {
    pub limits: Limits,
    pub intake: Intake,
    pub(super) pool: Pool,
    pub(super) lock: Lock,
    pub(super) writer: Writer,
    /// Batches of shipped logs take turns, so that they leave connections for other requests.
    pub(super) joining: Semaphore,
    pub(super) allowances: Allowances,
    pub(super) admin_token_hash: Option<SecretHash>,
    pub(super) recent_submitters: Recent<SecretHash, Caller>,
    pub(super) recent_projects: Recent<String, Project>,
    pub(super) http: Http,
    pub(super) source: SourceCache,
    pub(super) mailer: Option<Mailer>,
    pub(super) app_tokens: github_app::Tokens,
    pub(super) poll_interval: Duration,
    /// Only saves the job workers a wait: they also look by themselves.
    pub(super) has_work: Notify,
    /// Cancelled once this server takes no more jobs.
    pub(super) stopping: CancellationToken,
    secret_key: Option<SecretKey>,
    origin: Option<String>,
}

impl App {
    pub fn new(connections: Connections, limits: Limits, settings: Settings) -> Self {
        let pool = Pool::new(connections, Duration::from_secs(limits.request_timeout));
        let lock = Lock::new(pool.clone());
        Self(Arc::new(Services {
            intake: Intake::new(&limits),
            writer: Writer::start(&pool, &lock),
            joining: Semaphore::new(4),
            allowances: Allowances::default(),
            admin_token_hash: settings.admin_token.as_deref().map(hash_secret),
            recent_submitters: Recent::default(),
            recent_projects: Recent::default(),
            http: Http::default(),
            source: settings.source,
            mailer: settings.mailer,
            app_tokens: github_app::Tokens::default(),
            poll_interval: Duration::from_secs(settings.polling.poll_seconds),
            has_work: Notify::new(),
            stopping: CancellationToken::new(),
            secret_key: settings.secret_key,
            origin: settings.origin,
            limits,
            pool,
            lock,
        }))
    }

    /// Call it after anything that may have changed rights or projects.
    pub fn forget_recent(&self) {
        self.recent_submitters.forget();
        self.recent_projects.forget();
    }

    /// Fails, with the cause, while the database cannot take a report.
    pub async fn check_readiness(&self) -> Result<()> {
        Ok(self.pool.check().await?)
    }

    /// Never ask for a second while holding one: under load the pool would starve.
    pub(super) async fn db(&self) -> Result<Db> {
        Ok(self.pool.acquire().await?)
    }

    pub(super) fn secret_key(&self) -> Result<&SecretKey> {
        Ok(self
            .secret_key
            .as_ref()
            .ok_or_else(|| anyhow::anyhow!("this command has no secret key"))?)
    }

    pub(super) fn cluster_url(&self, cluster_id: &str) -> Option<String> {
        (self.origin.as_ref()).map(|origin| format!("{origin}/clusters/{cluster_id}"))
    }
}

impl Deref for App {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0
    }
}
