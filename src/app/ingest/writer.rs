//! Commits submitted reports. Those that arrive together share one transaction, and so one disk
//! flush and one change to each count.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::new_report::NewReport;
use super::storing::{StoredReport, store_reports, store_written_report};
use crate::app::alerts::announce::{self, Arrived, Audience};
use crate::app::{Error, Result};
use crate::store::ingest::reports;
use crate::store::{Db, Lock, Locked, Pool};

/// A batch is full at this many crashes. A report without one counts as one.
const CRASHES_PER_BATCH: usize = 128;
/// A report beyond either of these is committed by itself, and takes turns with the batches.
const LARGEST_BATCHED_BYTES: usize = 256 * 1024;
const MOST_BATCHED_CRASHES: usize = 16;
/// How long the batches hold on to their connection for a next one. The pool would test it.
const LINGER: Duration = Duration::from_millis(100);

/// The report comes back, with `None` if its idempotency key was taken.
type Outcome = Result<(NewReport, Option<StoredReport>)>;

struct Waiting {
    report: NewReport,
    reply: oneshot::Sender<Outcome>,
}

pub struct Writer {
    pool: Pool,
    lock: Lock,
    queue: mpsc::UnboundedSender<Waiting>,
    /// Large reports go one at a time, so that together they take one connection.
    large_turn: Mutex<()>,
}

impl Writer {
    pub fn start(pool: &Pool, lock: &Lock) -> Self {
        // The limit on bytes in flight bounds the queue.
        let (queue, waiting) = mpsc::unbounded_channel();
        let (shared_pool, batch_lock) = (pool.clone(), lock.clone());
        // On the requests' threads, each of its round trips would wait behind their parsing.
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(async {
                let batches = Batches {
                    pool: shared_pool.with_own_connection(),
                    lock: batch_lock,
                    db: None,
                };
                batches.run(waiting).await;
            });
            Ok::<_, std::io::Error>(())
        });
        Self {
            pool: pool.clone(),
            lock: lock.clone(),
            queue,
            large_turn: Mutex::default(),
        }
    }

    /// Returns once the report is committed.
    pub async fn commit(&self, report: NewReport) -> Outcome {
        if report.text.len() > LARGEST_BATCHED_BYTES || report.crashes.len() > MOST_BATCHED_CRASHES
        {
            let stored = self.commit_large(&report).await?;
            return Ok((report, stored));
        }
        let (reply, outcome) = oneshot::channel();
        let _ = self.queue.send(Waiting { report, reply });
        outcome
            .await
            .map_err(|_| anyhow::anyhow!("a batch was dropped"))?
    }

    /// Writes the text before taking the lock, so that nobody waits for it.
    async fn commit_large(&self, report: &NewReport) -> sqlx::Result<Option<StoredReport>> {
        let _turn = self.large_turn.lock().await;
        let mut db = self.pool.begin().await?;
        // Its buffers would stay as large as the text.
        db.close_on_drop();
        let id = reports::insert_before_lock(&mut db, report.row()).await?;
        let mut db = self.lock.begin_on(db).await?;
        let stored = store_written_report(&mut db, report, id).await?;
        announce_stored(&mut db, &[report], std::slice::from_ref(&stored)).await?;
        db.commit().await?;
        Ok(stored)
    }
}

/// Stores the waiting reports in batches. A server has only one of these, since a second would halve
/// the batches and then wait for the lock. docs/performance.md has the measurements.
struct Batches {
    pool: Pool,
    lock: Lock,
    db: Option<Db>,
}

impl Batches {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Waiting>) {
        loop {
            let mut next = tokio::select! {
                first = queue.recv() => first,
                () = tokio::time::sleep(LINGER), if self.db.is_some() => {
                    self.db = None;
                    continue;
                }
            };
            if next.is_none() {
                return;
            }
            let (mut batch, mut crashes) = (Vec::new(), 0);
            while let Some(waiting) = next.take() {
                if !waiting.reply.is_closed() {
                    crashes += waiting.report.crashes.len().max(1);
                    batch.push(waiting);
                }
                if crashes < CRASHES_PER_BATCH {
                    next = queue.try_recv().ok();
                }
            }
            // A panic costs one batch, and not the writer.
            let _ = AssertUnwindSafe(self.write(batch)).catch_unwind().await;
        }
    }

    async fn write(&mut self, batch: Vec<Waiting>) {
        let reports: Vec<_> = batch.iter().map(|waiting| &waiting.report).collect();
        match self.commit(&reports).await {
            Ok(stored) => {
                for (Waiting { report, reply }, stored) in batch.into_iter().zip(stored) {
                    let _ = reply.send(Ok((report, stored)));
                }
            }
            // Nothing is committed, and one report must not fail the others.
            Err(error) if is_refusal(&error) => {
                for Waiting { report, reply } in batch {
                    let stored = self.commit(&[&report]).await;
                    let _ = reply.send(
                        stored
                            .map(|mut stored| (report, stored.pop().flatten()))
                            .map_err(Error::from),
                    );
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

    async fn commit(&mut self, reports: &[&NewReport]) -> sqlx::Result<Vec<Option<StoredReport>>> {
        let db = match self.db.take() {
            Some(db) => db,
            None => self.pool.acquire().await?,
        };
        let mut db = self.lock.begin_on(db).await?;
        let stored = store_reports(&mut db, reports).await?;
        announce_stored(&mut db, reports, &stored).await?;
        self.db = Some(db.commit().await?);
        Ok(stored)
    }
}

/// Every report from a submitter or a service passes here, in the transaction that counts it.
pub(in crate::app) async fn announce_stored(
    db: &mut Locked,
    reports: &[&NewReport],
    stored: &[Option<StoredReport>],
) -> sqlx::Result<()> {
    let pairs = reports.iter().zip(stored);
    let arrived = pairs.flat_map(|(report, stored)| arrivals(report, stored.as_ref()));
    announce::arrivals(db, &Vec::from_iter(arrived), Audience::Everyone).await
}

fn arrivals<'a>(report: &'a NewReport, stored: Option<&'a StoredReport>) -> Vec<Arrived<'a>> {
    let placed = stored.map_or(&[][..], |stored| &stored.placed);
    let arrived = report
        .crashes
        .iter()
        .zip(placed)
        .filter_map(|(crash, placed)| {
            Some(Arrived {
                group: placed.group.as_ref()?,
                is_first_in_project: placed.is_first_in_project,
                release: crash.release(),
                occurred_at: placed.added.last,
                added: Some(&placed.added),
            })
        });
    arrived.collect()
}

/// As against a server that is going down, where a commit's fate is unknown.
fn is_refusal(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|refusal| refusal.code());
    code.is_some_and(|code| !code.starts_with("57") && !code.starts_with("08"))
}
