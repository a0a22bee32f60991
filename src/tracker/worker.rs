//! Runs queued jobs. Any number of servers may do so at once.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Trackers;
use super::failure::{Failure, Result};
use crate::store::jobs::{self, Job, Release};
use crate::store::trackers::{self, Tracker};
use crate::triage::issues::Source;
use crate::triage::tasks::Task;

const JOBS_AT_ONCE: usize = 4;
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// How long the job of a server that died stays untouched.
const LEASE: Duration = Duration::from_secs(30);
const RENEW_INTERVAL: Duration = Duration::from_secs(10);
const RENEW_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a job may go on after the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);
/// The delays double from a second, so this many failures take about an hour.
const MOST_FAILURES: i32 = 15;
const LONGEST_DELAY: Duration = Duration::from_secs(15 * 60);

impl Trackers {
    /// Works until `stop`, and then hands back any job that does not end soon.
    pub async fn work(&self, stop: impl Future<Output = ()>) {
        let mut stop = std::pin::pin!(stop);
        let (mut running, give_up) = (JoinSet::new(), CancellationToken::new());
        loop {
            // A claim is never cancelled halfway, which would strand the job until its lease ends.
            let claimed = if running.len() < JOBS_AT_ONCE {
                self.claim(None).await
            } else {
                None
            };
            let pause = if claimed.is_some() {
                Duration::ZERO
            } else {
                LOOK_INTERVAL
            };
            if let Some(job) = claimed {
                let (service, give_up) = (self.clone(), give_up.clone());
                running.spawn(async move { service.run(job, give_up.cancelled()).await });
            }
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = running.join_next() => {}
                () = self.has_work.notified() => {}
                () = sleep(pause) => {}
            }
        }
        let _ = timeout(GRACE, async {
            while running.join_next().await.is_some() {}
        })
        .await;
        give_up.cancel();
        running.join_all().await;
    }

    /// Takes one step of a tracker's import, unless none is due or a server is at it.
    pub async fn step_import(&self, tracker: &Tracker) -> bool {
        let Some(job) = self.claim(Some(&Task::Sync.key(tracker.id))).await else {
            return false;
        };
        self.run(job, std::future::pending()).await;
        true
    }

    /// Finds nothing while the database is down, which requests report well enough.
    async fn claim(&self, key: Option<&str>) -> Option<Job> {
        jobs::claim(&mut *self.db().await.ok()?, LEASE, key)
            .await
            .ok()?
    }

    async fn run(&self, job: Job, give_up: impl Future<Output = ()>) {
        let release = tokio::select! {
            outcome = AssertUnwindSafe(self.perform(&job)).catch_unwind() => {
                let panicked = |_| Err(Failure::passing("panicle failed. Its log has the place."));
                after(&job, outcome.unwrap_or_else(panicked))
            }
            () = self.hold_lease(&job) => return,
            () = give_up => Some(Release { failures: job.failures, ..Release::default() }),
        };
        let recorded = async {
            let db = &mut *self.db().await?;
            match &release {
                Some(release) => jobs::release(db, &job, release).await,
                None => jobs::finish(db, &job).await,
            }
        };
        if recorded.await.is_err() {
            tracing::warn!(
                job = job.id,
                "a job's end was not recorded, so it will run again"
            );
        }
    }

    /// Returns when the lease is lost or about to be, before anyone else can take the job.
    async fn hold_lease(&self, job: &Job) {
        let mut renewed_at = Instant::now();
        while renewed_at.elapsed() + RENEW_TIMEOUT < LEASE {
            sleep(
                RENEW_INTERVAL
                    .saturating_sub(renewed_at.elapsed())
                    .max(LOOK_INTERVAL),
            )
            .await;
            let asked_at = Instant::now();
            let renew = async { jobs::renew(&mut *self.db().await?, job, LEASE).await };
            match timeout(RENEW_TIMEOUT - LOOK_INTERVAL, renew).await {
                Ok(Ok(true)) => renewed_at = asked_at,
                Ok(Ok(false)) => return,
                _ => {}
            }
        }
    }

    /// Gives the time until the job is to run again, if ever.
    async fn perform(&self, job: &Job) -> Result<Option<Duration>> {
        let task = serde_json::from_str(&job.task)
            .map_err(|_| Failure::passing("This job needs a newer panicle."))?;
        let tracker = match job.tracker_id {
            Some(id) => trackers::by_id(&mut *self.db().await?, id).await?,
            None => None,
        };
        match (
            task,
            tracker.as_ref().filter(|tracker| tracker.is_connected),
        ) {
            (Task::Notify(notice), _) => self.notify(job, &notice).await?,
            (_, None) => {}
            (Task::Sync, Some(tracker)) => return self.sync(tracker).await.map(Some),
            (Task::Event(event), Some(tracker)) => {
                self.triage.mirror_event(tracker, *event).await?
            }
            (Task::Refresh { number }, Some(tracker)) => {
                self.refresh(&mut self.remote(tracker).await?, number, Source::Api)
                    .await?;
            }
            (Task::Answer { number }, Some(tracker)) => self.answer(tracker, number).await?,
            (Task::FileIssue { group }, Some(tracker)) => {
                self.file_issue(tracker, job, group).await?
            }
        }
        Ok(None)
    }
}

/// How the job goes back into the queue; `None` if it is done.
fn after(job: &Job, outcome: Result<Option<Duration>>) -> Option<Release> {
    let failure = match outcome {
        Ok(again) => {
            return again.map(|after| Release {
                after,
                ..Release::default()
            });
        }
        Err(failure) => failure,
    };
    let backoff = Duration::from_secs(1 << job.failures.clamp(0, 20)).min(LONGEST_DELAY);
    let failures = job.failures.saturating_add(1);
    let (after, failures, has_failed) = match &failure {
        Failure::Limited { after, .. } => (*after, job.failures, false),
        // Polling outlasts any outage.
        Failure::Passing { after, .. } => (
            backoff.max(*after),
            failures,
            failures >= MOST_FAILURES && job.kind != "sync",
        ),
        Failure::Missing(_) | Failure::Refused(_) => (Duration::ZERO, failures, true),
    };
    // The cause can quote the other server, so it goes to the project's page and not to the log.
    tracing::warn!(
        job = job.id,
        kind = job.kind,
        failures,
        has_failed,
        "a job did not get through"
    );
    Some(Release {
        after,
        failures,
        error: Some(failure.to_string()),
        has_failed,
    })
}
