//! The use cases. Every door (pages, API, command line, trackers) comes through here, with the
//! caller's rights.

pub mod access;
pub mod accounts;
pub mod advice;
mod announce;
mod authenticate;
mod batch;
pub mod cluster_list;
pub mod cluster_view;
pub mod decisions;
mod deleting;
mod error;
pub mod filing;
mod history;
pub mod intake;
pub mod issues;
mod limits;
pub mod matching;
mod moving;
pub mod neighbours;
pub mod overview;
pub mod placing;
pub mod project_rules;
pub mod projects;
pub mod query;
mod rates;
mod recent;
pub mod regroup;
pub mod report_list;
pub mod report_view;
pub mod side_by_side;
pub mod states;
pub mod submit;
pub mod tasks;
pub mod trackers;
mod undo;
mod upkeep;
pub mod validate;

use std::sync::Arc;

use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};

pub use access::{Action, Caller};
pub use authenticate::Credential;
pub use error::{Error, Result};
pub use limits::Limits;

/// The service. It holds no state that PostgreSQL lacks, and is cheap to clone.
#[derive(Clone)]
pub struct Triage {
    pool: PgPool,
    pub limits: Arc<Limits>,
    admin_token_hash: Option<authenticate::SecretHash>,
    pub intake: Arc<intake::Intake>,
    batcher: batch::Batcher,
    allowances: Arc<rates::Allowances>,
    recent_submitters: Arc<recent::Recent<authenticate::SecretHash, Caller>>,
    recent_projects: Arc<recent::Recent<String, crate::store::projects::Project>>,
}

impl Triage {
    pub fn new(pool: PgPool, limits: Limits, admin_token: Option<&str>) -> Self {
        Self {
            admin_token_hash: admin_token.map(authenticate::hash_secret),
            intake: Arc::new(intake::Intake::new(&limits)),
            batcher: batch::Batcher::start(&pool),
            allowances: Arc::default(),
            recent_submitters: Arc::default(),
            recent_projects: Arc::default(),
            limits: Arc::new(limits),
            pool,
        }
    }

    /// Call it after anything that may have changed rights or projects.
    pub fn forget_recent(&self) {
        self.recent_submitters.forget();
        self.recent_projects.forget();
    }

    pub async fn is_ready(&self) -> bool {
        crate::store::database::is_ready(&self.pool).await
    }

    /// For the job queue, which keeps its own books.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// Never ask for a second while holding one: under load the pool would starve.
    async fn db(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.pool.acquire().await?)
    }
}
