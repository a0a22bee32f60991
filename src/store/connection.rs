//! Connections on which no statement waits for ever, and what they learn of the database's health.
//!
//! A failover or a firewall can leave a connection open but silent, which TCP takes hours to notice.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Connection, Either, Execute, Executor, PgConnection, PgPool, Postgres, SqlStr};
use tokio::time::{sleep, timeout};

use super::liveness::{Connections, LastLoss, is_connection_lost};

/// How long a connection may take to roll back, or to say that it is alive.
const SHORT_WAIT: Duration = Duration::from_secs(3);
/// SQLSTATE codes: the disk is full, or the server is read-only.
const WRITES_REFUSED: [&str; 2] = ["53100", "25006"];

#[derive(Clone)]
pub struct Pool {
    connections: PgPool,
    last_loss: LastLoss,
    statement_limit: Duration,
    was_write_refused: Arc<AtomicBool>,
}

impl Pool {
    pub fn new(connections: Connections, statement_limit: Duration) -> Self {
        Self {
            connections: connections.pool,
            last_loss: connections.last_loss,
            statement_limit,
            was_write_refused: Arc::default(),
        }
    }

    /// One more connection to the same database, which requests do not compete for.
    pub fn with_own_connection(&self) -> Self {
        let shared = self.connections.clone();
        let options = (self.connections.options().clone().max_connections(1))
            // Once the shared pool is closed, PostgreSQL may be gone. The connection is then dropped
            // without the usual test, which would fail with a warning.
            .after_release(move |_, _| std::future::ready(Ok(!shared.is_closed())).boxed());
        let address = (*self.connections.connect_options()).clone();
        Self {
            connections: options.connect_lazy_with(address),
            ..self.clone()
        }
    }

    /// Never ask for a second while holding one: under load the pool would starve.
    pub async fn acquire(&self) -> sqlx::Result<Db> {
        Ok(Db {
            connection: Some(self.connections.acquire().await?),
            pool: self.clone(),
            patience: Patience::Limited,
            is_in_transaction: false,
            is_answer_due: false,
        })
    }

    /// A transaction without the lock.
    pub async fn begin(&self) -> sqlx::Result<Db> {
        let mut db = self.acquire().await?;
        db.begin(SqlStr::from_static("BEGIN")).await?;
        Ok(db)
    }

    /// For queries whose best plan depends on their arguments, such as one project or all.
    /// Otherwise PostgreSQL may keep one plan for all arguments, which reads every project's rows.
    pub(super) async fn begin_planning_each_time(&self) -> sqlx::Result<Db> {
        let mut db = self.acquire().await?;
        db.begin(SqlStr::from_static(
            "BEGIN; SET LOCAL plan_cache_mode = force_custom_plan",
        ))
        .await?;
        Ok(db)
    }

    /// Whether the database answers. After a refused write it must also take a report again.
    pub async fn check(&self) -> sqlx::Result<()> {
        let check = async {
            let mut db = self.begin().await?;
            if self.was_write_refused.load(Ordering::Relaxed) {
                write_trial_report(&mut db).await?;
                self.was_write_refused.store(false, Ordering::Relaxed);
            }
            Ok(())
        };
        timeout(SHORT_WAIT, check)
            .await
            .unwrap_or_else(|_| Err(silence()))
    }
}

/// Is never committed. The text is random, so that it needs new space on the disk.
async fn write_trial_report(db: &mut Db) -> sqlx::Result<()> {
    let noise: Vec<u8> = rand::random_iter().take(128 * 1024).collect();
    db.execute("SET CONSTRAINTS reports_project_id_fkey DEFERRED")
        .await?;
    sqlx::query!(
        "INSERT INTO reports (public_id, project_id, text, crash_count, redactions, notes, occurred_at)
         VALUES (left($1, 30), 0, $1, 1, '[]', '[]', now())",
        hex::encode(noise)
    )
    .execute(db)
    .await?;
    Ok(())
}

/// How long a statement may go unanswered.
#[derive(Debug, Clone)]
pub(super) enum Patience {
    /// Up to the pool's limit.
    Limited,
    /// For as long as the session with this `application_name` is at work.
    WhileActive(Arc<str>),
    Endless,
}

/// One connection. Dropping it rolls back its transaction, if any, and returns it to the pool.
pub struct Db {
    /// None only while it is being dropped.
    connection: Option<PoolConnection<Postgres>>,
    pool: Pool,
    pub(super) patience: Patience,
    pub(super) is_in_transaction: bool,
    /// A statement was sent and has had no answer, so the connection is of no further use.
    is_answer_due: bool,
}

impl Db {
    /// `statements` start with `BEGIN`, unless a transaction is open already.
    pub(super) async fn begin(&mut self, statements: SqlStr) -> sqlx::Result<()> {
        self.is_in_transaction = true;
        self.execute(statements).await.map(drop)
    }

    pub async fn commit(&mut self) -> sqlx::Result<()> {
        self.execute("COMMIT").await?;
        self.is_in_transaction = false;
        Ok(())
    }

    /// For a connection whose buffers have grown, or whose settings have changed.
    pub fn close_on_drop(&mut self) {
        if let Some(connection) = &mut self.connection {
            connection.close_on_drop();
        }
    }

    /// Runs a statement, and gives it up if the connection has gone silent.
    async fn run<'db, T>(
        &'db mut self,
        statement: impl FnOnce(&'db mut PgConnection) -> BoxFuture<'db, sqlx::Result<T>>,
    ) -> sqlx::Result<T> {
        let connection = self
            .connection
            .as_mut()
            .filter(|_| !self.is_answer_due)
            .ok_or_else(silence)?;
        self.is_answer_due = true;
        let answer = tokio::select! {
            biased;
            answer = statement(connection) => answer,
            () = gone_silent(&self.pool, &self.patience) => return Err(silence()),
        };
        self.is_answer_due = false;
        if answer.as_ref().is_err_and(is_connection_lost) {
            self.pool.last_loss.note();
        }
        if let Err(sqlx::Error::Database(refusal)) = &answer
            && refusal
                .code()
                .is_some_and(|code| WRITES_REFUSED.contains(&&*code))
        {
            self.pool.was_write_refused.store(true, Ordering::Relaxed);
        }
        answer
    }
}

/// Resolves once it is no use waiting for an answer.
async fn gone_silent(pool: &Pool, patience: &Patience) {
    match patience {
        Patience::Limited => sleep(pool.statement_limit).await,
        Patience::Endless => std::future::pending().await,
        Patience::WhileActive(session) => loop {
            sleep(SHORT_WAIT).await;
            let asked = timeout(SHORT_WAIT, end_unless_active(pool, session).boxed()).await;
            if let Ok(Ok(false)) = asked {
                // The answer may have been on its way.
                return sleep(SHORT_WAIT / 6).await;
            }
        },
    }
}

/// Asks over a new connection whether a session is at work. One that has been waiting to hear from
/// us is ended, which frees its locks.
async fn end_unless_active(pool: &Pool, session: &str) -> sqlx::Result<bool> {
    let mut connection = PgConnection::connect_with(&pool.connections.connect_options()).await?;
    let is_active = sqlx::query_scalar!(
        r#"SELECT CASE WHEN wait_event_type = 'Client' AND state_change < now() - make_interval(secs => $2)
               THEN NOT pg_terminate_backend(pid) ELSE true END AS "is_active!"
           FROM pg_stat_activity WHERE application_name = $1"#,
        session,
        SHORT_WAIT.as_secs_f64()
    )
    .fetch_optional(&mut connection)
    .await?;
    let _ = connection.close().await;
    Ok(is_active == Some(true))
}

fn silence() -> sqlx::Error {
    io::Error::from(io::ErrorKind::TimedOut).into()
}

impl Drop for Db {
    fn drop(&mut self) {
        let (Some(mut connection), Ok(runtime)) = (
            self.connection.take(),
            tokio::runtime::Handle::try_current(),
        ) else {
            return;
        };
        let (is_answer_due, is_in_transaction) = (self.is_answer_due, self.is_in_transaction);
        runtime.spawn(async move {
            let is_clean = !is_answer_due
                && (!is_in_transaction
                    || matches!(
                        timeout(SHORT_WAIT, connection.execute("ROLLBACK")).await,
                        Ok(Ok(_))
                    ));
            if is_clean {
                // The pool tests what it gets back, and by itself would wait for ever.
                let _ = timeout(SHORT_WAIT, connection.return_to_pool()).await;
            } else {
                connection.close_on_drop();
            }
        });
    }
}

impl std::fmt::Debug for Db {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Db")
    }
}

impl<'db> Executor<'db> for &'db mut Db {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, Q: 'q + Execute<'q, Postgres>>(
        self,
        query: Q,
    ) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'db: 'e,
    {
        let all =
            self.run(|connection| connection.fetch_many(query).try_collect::<Vec<_>>().boxed());
        all.map_ok(|rows| stream::iter(rows).map(Ok))
            .try_flatten_stream()
            .boxed()
    }

    fn fetch_optional<'e, 'q: 'e, Q: 'q + Execute<'q, Postgres>>(
        self,
        query: Q,
    ) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'db: 'e,
    {
        self.run(|connection| connection.fetch_optional(query))
            .boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        types: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'db: 'e,
    {
        self.run(|connection| connection.prepare_with(sql, types))
            .boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<sqlx::Describe<Postgres>>>
    where
        'db: 'e,
    {
        self.run(|connection| connection.describe(sql)).boxed()
    }
}
