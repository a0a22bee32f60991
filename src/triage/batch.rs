//! Commits the reports that arrive together in one transaction, so that they share a disk flush
//! and each count is changed once.

use std::sync::Arc;

use sqlx::{Connection, PgPool};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::filing::{self, Filed, Filing};
use super::{Error, Result};

const LARGEST_BATCH: usize = 128;
/// One writer prepares its batch while the other holds the lock.
const WRITERS: usize = 2;
/// A larger report is committed by itself, so that no other waits for its text.
const LARGEST_BATCHED_BYTES: usize = 256 * 1024;

type Outcome = Result<(Filing, Option<Filed>)>;

struct Waiting {
    filing: Filing,
    reply: oneshot::Sender<Outcome>,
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
        let waiting = Arc::new(Mutex::new(waiting));
        for _ in 0..WRITERS {
            tokio::spawn(write_batches(pool.clone(), waiting.clone()));
        }
        Self {
            pool: pool.clone(),
            queue,
        }
    }

    /// Returns once the report is committed.
    pub async fn commit(&self, filing: Filing) -> Outcome {
        if filing.text.len() > LARGEST_BATCHED_BYTES {
            return commit_alone(&self.pool, filing).await;
        }
        let (reply, outcome) = oneshot::channel();
        let _ = self.queue.send(Waiting { filing, reply });
        outcome
            .await
            .map_err(|_| anyhow::anyhow!("a batch was dropped"))?
    }
}

async fn write_batches(pool: PgPool, waiting: Arc<Mutex<mpsc::UnboundedReceiver<Waiting>>>) {
    loop {
        let mut batch = Vec::new();
        if waiting
            .lock()
            .await
            .recv_many(&mut batch, LARGEST_BATCH)
            .await
            == 0
        {
            return;
        }
        // A task of its own, so that a panic costs one batch and not the writer.
        let _ = tokio::spawn(write_batch(pool.clone(), batch)).await;
    }
}

async fn write_batch(pool: PgPool, mut batch: Vec<Waiting>) {
    batch.retain(|waiting| !waiting.reply.is_closed());
    let filings: Vec<_> = batch.iter().map(|waiting| &waiting.filing).collect();
    match commit(&pool, &filings).await {
        Ok(outcomes) => {
            for (waiting, filed) in batch.into_iter().zip(outcomes) {
                let _ = waiting.reply.send(Ok((waiting.filing, filed)));
            }
        }
        // The database refused, so nothing is committed. One report must not fail the others.
        Err(error) if is_refusal(&error) => {
            for Waiting { filing, reply } in batch {
                let _ = reply.send(commit_alone(&pool, filing).await);
            }
        }
        Err(error) => {
            let error = Error::from(error);
            for waiting in batch {
                let _ = waiting.reply.send(Err(match &error {
                    Error::Unavailable(why) => Error::Unavailable(why.clone()),
                    other => anyhow::anyhow!("{other}").into(),
                }));
            }
        }
    }
}

/// As against a server that is going down, where a commit's fate is unknown.
fn is_refusal(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|refusal| refusal.code());
    code.is_some_and(|code| !code.starts_with("57") && !code.starts_with("08"))
}

async fn commit_alone(pool: &PgPool, filing: Filing) -> Outcome {
    let filed = commit(pool, &[&filing]).await?.pop().flatten();
    Ok((filing, filed))
}

async fn commit(pool: &PgPool, filings: &[&Filing]) -> sqlx::Result<Vec<Option<Filed>>> {
    let mut connection = pool.acquire().await?;
    if filings
        .iter()
        .any(|filing| filing.text.len() > LARGEST_BATCHED_BYTES)
    {
        // Its buffers would stay as large as the text.
        connection.close_on_drop();
    }
    let mut transaction = connection.begin().await?;
    let outcomes = filing::file(&mut transaction, filings).await?;
    transaction.commit().await?;
    Ok(outcomes)
}
