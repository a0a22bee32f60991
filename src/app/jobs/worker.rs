//! Runs queued jobs. Any number of servers may do so at once.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::perform::perform;
use super::task::Task;
use crate::app::App;
use crate::model::{JobKind, ProjectId, Tracker};
use crate::remote::failure::{Failure, Result};
use crate::store::jobs::{self, Job, Release};
use crate::store::source::queue;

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
/// These never give up, since nothing would start them again.
const OUTLAST_OUTAGES: [JobKind; 5] = [
    JobKind::CheckAlerts,
    JobKind::Sync,
    JobKind::ApplyRules,
    JobKind::DeleteProject,
    JobKind::ReadSource,
];
const LONGEST_DELAY: Duration = Duration::from_secs(15 * 60);

/// Works until `stop`, and then hands back any job that does not end soon.
pub async fn work(app: &App, stop: impl Future<Output = ()>) {
    let mut stop = std::pin::pin!(stop);
    let (mut running, give_up) = (JoinSet::new(), CancellationToken::new());
    loop {
        // A claim is never cancelled halfway, which would strand the job until its lease ends.
        let claimed = if running.len() < JOBS_AT_ONCE {
            claim(app, None).await
        } else {
            None
        };
        let pause = if claimed.is_some() {
            Duration::ZERO
        } else {
            LOOK_INTERVAL
        };
        if let Some(job) = claimed {
            let (own, give_up) = (app.clone(), give_up.clone());
            running.spawn(async move { run(&own, job, give_up.cancelled()).await });
        }
        tokio::select! {
            biased;
            () = &mut stop => break,
            Some(_) = running.join_next() => {}
            () = app.has_work.notified() => {}
            () = sleep(pause) => {}
        }
    }
    app.stopping.cancel();
    let _ = timeout(GRACE, async {
        while running.join_next().await.is_some() {}
    })
    .await;
    give_up.cancel();
    running.join_all().await;
}

/// Takes one step of a tracker's import, unless none is due or a server is at it.
pub async fn step_import(app: &App, tracker: &Tracker) -> bool {
    step(app, &Task::Sync.key(tracker.id)).await
}

/// The same for the reading of a project's crashes against their source.
pub async fn step_source(app: &App, project: ProjectId) -> bool {
    step(app, &queue::job_key(project)).await
}

async fn step(app: &App, key: &str) -> bool {
    let Some(job) = claim(app, Some(key)).await else {
        return false;
    };
    run(app, job, std::future::pending()).await;
    true
}

/// Finds nothing while the database is down, which requests report well enough.
async fn claim(app: &App, key: Option<&str>) -> Option<Job> {
    jobs::claim(&mut app.db().await.ok()?, LEASE, key)
        .await
        .ok()?
}

async fn run(app: &App, job: Job, give_up: impl Future<Output = ()>) {
    let release = tokio::select! {
        outcome = AssertUnwindSafe(perform(app, &job)).catch_unwind() => {
            let panicked = |_| Err(Failure::transient("panicle failed. Its log has the place."));
            after(&job, outcome.unwrap_or_else(panicked))
        }
        () = hold_lease(app, &job) => return,
        () = give_up => Some(Release { failures: job.failures, ..Release::default() }),
    };
    let recorded = async {
        let db = &mut app.pool.acquire().await?;
        match &release {
            Some(release) => jobs::release(db, &job, release).await,
            None => jobs::finish(db, &job).await,
        }
    };
    if recorded.await.is_err() {
        tracing::warn!(
            job = job.id.0,
            "a job's end was not recorded, so it will run again"
        );
    }
}

/// Returns when the lease is lost or about to be, before anyone else can take the job.
async fn hold_lease(app: &App, job: &Job) {
    let mut renewed_at = Instant::now();
    while renewed_at.elapsed() + RENEW_TIMEOUT < LEASE {
        sleep(
            RENEW_INTERVAL
                .saturating_sub(renewed_at.elapsed())
                .max(LOOK_INTERVAL),
        )
        .await;
        let asked_at = Instant::now();
        let renew = async { jobs::renew(&mut app.pool.acquire().await?, job, LEASE).await };
        match timeout(RENEW_TIMEOUT - LOOK_INTERVAL, renew).await {
            Ok(Ok(true)) => renewed_at = asked_at,
            Ok(Ok(false)) => return,
            _ => {}
        }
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
        Failure::Transient { after, .. } => (
            backoff.max(*after),
            failures,
            failures >= MOST_FAILURES && !OUTLAST_OUTAGES.contains(&job.kind),
        ),
        Failure::Missing(_) | Failure::Refused(_) => (Duration::ZERO, failures, true),
    };
    // The cause can quote the other server, so it goes to the project's page and not to the log.
    if matches!(failure, Failure::Limited { .. }) {
        tracing::info!(job = job.id.0, kind = %job.kind, seconds = after.as_secs(), "a job has to wait");
    } else {
        tracing::warn!(job = job.id.0, kind = %job.kind, failures, has_failed, "a job did not get through");
    }
    Some(Release {
        after,
        failures,
        error: Some(failure.to_string()),
        has_failed,
    })
}
