//! The lock that orders all changes to crashes, groups, clusters, their counts and their triage.
//!
//! It is what makes several servers behave as one. Readers never take it, and nobody holds it
//! across a call to another server.
//!
//! Locks are taken in one order, so that none can deadlock:
//!
//! 1. the locks on streams of shipped logs, in the order of their keys;
//! 2. this lock, or the one on accounts, but never both;
//! 3. a project's row, before any row of its trackers, issues or jobs;
//! 4. all other rows.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use sqlx::{AssertSqlSafe, SqlSafeStr};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::connection::{Db, Patience, Pool};
use crate::model::{Share, new_public_id};

/// Older releases take the same key.
const CRASHES_KEY: i64 = 31_632_402_164_771_941;
const ACCOUNTS_KEY: i64 = CRASHES_KEY + 1;

/// Work under the lock only looks rows up by index, so each statement is planned once and its plan
/// is kept. That plan may be made while the tables are small, when a scan, a hash join or a merge
/// join looks cheapest. Each of those would go on to read a whole table, however large it grew.
const PLAN_ONCE: &str = "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off; \
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";

/// One server's way to the lock.
#[derive(Clone)]
pub struct Lock {
    pool: Pool,
    /// Only the first in this queue waits in PostgreSQL, so that waiters take no connections.
    queue: Arc<Mutex<()>>,
}

impl Lock {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            queue: Arc::default(),
        }
    }

    /// Starts a transaction that holds the lock.
    pub async fn begin(&self) -> sqlx::Result<Locked> {
        let turn = self.queue.clone().lock_owned().await;
        Locked::begin(self.pool.acquire().await?, Some(turn)).await
    }

    /// The same on a given connection, in its open transaction if it has one. That must hold no
    /// row that anyone else can see.
    pub async fn begin_on(&self, db: Db) -> sqlx::Result<Locked> {
        Locked::begin(db, Some(self.queue.clone().lock_owned().await)).await
    }
}

/// A transaction that holds the lock. Dropping it rolls back.
pub struct Locked {
    db: Db,
    /// The shares whose status must be worked out again before the commit.
    pub(super) unsettled: BTreeSet<Share>,
    turn: Option<OwnedMutexGuard<()>>,
}

impl Locked {
    /// Without a turn it takes no lock, which is for a connection that has its tables to itself.
    pub(super) async fn begin(mut db: Db, turn: Option<OwnedMutexGuard<()>>) -> sqlx::Result<Self> {
        let mut statements = format!(
            "{}{PLAN_ONCE}",
            if db.is_in_transaction { "" } else { "BEGIN; " }
        );
        if turn.is_some() {
            // The name lets us ask after the session. The timeout frees the lock if we freeze.
            let session = format!("panicle {}", new_public_id());
            statements += &format!(
                "; SET LOCAL application_name = '{session}'; \
                 SET LOCAL idle_in_transaction_session_timeout = '60s'; \
                 SELECT pg_advisory_xact_lock({CRASHES_KEY})"
            );
            db.patience = Patience::WhileActive(session.into());
        }
        db.begin(AssertSqlSafe(statements).into_sql_str()).await?;
        Ok(Self {
            db,
            unsettled: BTreeSet::new(),
            turn,
        })
    }

    /// Whether this is a dry run, which works on copies of the tables.
    pub(super) fn is_on_copies(&self) -> bool {
        self.turn.is_none()
    }

    /// The last step of `commit`, which is in `triage::settle`.
    pub(super) async fn commit_as_is(mut self) -> sqlx::Result<Db> {
        self.db.commit().await?;
        self.db.patience = Patience::Limited;
        Ok(self.db)
    }
}

impl Deref for Locked {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.db
    }
}

/// Starts a transaction in which nobody else changes who the administrators are.
pub async fn lock_accounts(pool: &Pool) -> sqlx::Result<Db> {
    let mut db = pool.begin().await?;
    sqlx::query!("SELECT FROM pg_advisory_xact_lock($1)", ACCOUNTS_KEY)
        .execute(&mut db)
        .await?;
    Ok(db)
}
