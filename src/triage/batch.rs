//! Commits the reports that arrive together in one transaction, so that they share a disk flush
//! and each count is changed once.

use std::panic::AssertUnwindSafe;
use std::slice;
use std::time::Duration;

use futures_util::FutureExt;
use sqlx::pool::PoolConnection;
use sqlx::{Connection, PgConnection, PgPool, Postgres};
use tokio::sync::{mpsc, oneshot};

use super::filing::{self, Filed, Filing};
use super::{Error, Result};
use crate::store::{database, lock};

const LARGEST_BATCH: usize = 128;
/// A larger report is committed by itself, so that no other waits for its text.
const LARGEST_BATCHED_BYTES: usize = 256 * 1024;
/// How long the writer holds on to its connection for a next batch. The pool would test it.
const LINGER: Duration = Duration::from_millis(100);

type Outcome = Result<(Filing, Option<Filed>)>;

struct Waiting {
    filing: Filing,
    reply: oneshot::Sender<Outcome>,
}

impl Waiting {
    fn answer(self, filed: Option<Filed>) {
        let _ = self.reply.send(Ok((self.filing, filed)));
    }
}

#[derive(Clone)]
pub(super) struct Batcher {
    pool: PgPool,
    queue: mpsc::UnboundedSender<Waiting>,
}

impl Batcher {
    pub fn start(pool: &PgPool) -> Self {
        // The limit on bytes in flight bounds the queue.
        let (queue, waiting) = mpsc::unbounded_channel();
        let shared_pool = pool.clone();
        // On the requests' threads, each of its round trips would wait behind their parsing.
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(async {
                let pool = database::writer_pool(&shared_pool);
                Writer {
                    pool,
                    connection: None,
                }
                .run(waiting)
                .await;
            });
            Ok::<_, std::io::Error>(())
        });
        Self {
            pool: pool.clone(),
            queue,
        }
    }

    /// Returns once the report is committed.
    pub async fn commit(&self, filing: Filing) -> Outcome {
        if filing.text.len() > LARGEST_BATCHED_BYTES {
            let mut connection = self.pool.acquire().await?;
            // Its buffers would stay as large as the text.
            connection.close_on_drop();
            let mut transaction = connection.begin().await?;
            let filed = filing::file(&mut transaction, &[&filing])
                .await?
                .pop()
                .flatten();
            transaction.commit().await?;
            return Ok((filing, filed));
        }
        let (reply, outcome) = oneshot::channel();
        let _ = self.queue.send(Waiting { filing, reply });
        outcome
            .await
            .map_err(|_| anyhow::anyhow!("a batch was dropped"))?
    }
}

/// There is one, since a second would halve the batches and then wait for the lock.
struct Writer {
    pool: PgPool,
    connection: Option<PoolConnection<Postgres>>,
}

impl Writer {
    async fn run(mut self, mut waiting: mpsc::UnboundedReceiver<Waiting>) {
        loop {
            let mut batch = Vec::new();
            let received = tokio::select! {
                received = waiting.recv_many(&mut batch, LARGEST_BATCH) => received,
                () = tokio::time::sleep(LINGER), if self.connection.is_some() => {
                    self.connection = None;
                    continue;
                }
            };
            if received == 0 {
                return;
            }
            // A panic costs one batch, and not the writer.
            let _ = AssertUnwindSafe(self.write(batch)).catch_unwind().await;
        }
    }

    async fn write(&mut self, mut batch: Vec<Waiting>) {
        batch.retain(|waiting| !waiting.reply.is_closed());
        let others = match self.commit(Way::Repeats, &batch).await {
            Ok(outcomes) => {
                let mut others = Vec::new();
                for (waiting, filed) in batch.into_iter().zip(outcomes) {
                    match filed {
                        Some(_) => waiting.answer(filed),
                        None => others.push(waiting),
                    }
                }
                others
            }
            Err(error) if is_refusal(&error) => batch,
            Err(error) => return fail(batch, error),
        };
        if !others.is_empty() {
            self.write_in_full(others).await;
        }
    }

    async fn write_in_full(&mut self, batch: Vec<Waiting>) {
        match self.commit(Way::Full, &batch).await {
            Ok(outcomes) => {
                for (waiting, filed) in batch.into_iter().zip(outcomes) {
                    waiting.answer(filed);
                }
            }
            // Nothing is committed, and one report must not fail the others.
            Err(error) if is_refusal(&error) => {
                for waiting in batch {
                    match self.commit(Way::Full, slice::from_ref(&waiting)).await {
                        Ok(mut filed) => waiting.answer(filed.pop().flatten()),
                        Err(error) => drop(waiting.reply.send(Err(error.into()))),
                    }
                }
            }
            Err(error) => fail(batch, error),
        }
    }

    /// Keeps the connection only if it worked.
    async fn commit(&mut self, way: Way, batch: &[Waiting]) -> sqlx::Result<Vec<Option<Filed>>> {
        let filings: Vec<_> = batch.iter().map(|waiting| &waiting.filing).collect();
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.pool.acquire().await?,
        };
        let outcomes = match way {
            Way::Repeats => filing::commit_repeats(&mut connection, &filings).await,
            Way::Full => commit_in_full(&mut connection, &filings).await,
        };
        match outcomes {
            Ok(_) => self.connection = Some(connection),
            Err(_) => connection.close_on_drop(),
        }
        outcomes
    }
}

enum Way {
    Repeats,
    Full,
}

fn fail(batch: Vec<Waiting>, error: sqlx::Error) {
    let error = Error::from(error);
    for waiting in batch {
        let _ = waiting.reply.send(Err(match &error {
            Error::Unavailable(why) => Error::Unavailable(why.clone()),
            other => anyhow::anyhow!("{other}").into(),
        }));
    }
}

/// As against a server that is going down, where a commit's fate is unknown.
fn is_refusal(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|refusal| refusal.code());
    code.is_some_and(|code| !code.starts_with("57") && !code.starts_with("08"))
}

async fn commit_in_full(
    connection: &mut PgConnection,
    filings: &[&Filing],
) -> sqlx::Result<Vec<Option<Filed>>> {
    let mut transaction = lock::begin_at_once(connection).await?;
    let outcomes = filing::file_under_lock(&mut transaction, filings).await?;
    transaction.commit().await?;
    Ok(outcomes)
}
