//! The queue of background work. A worker holds a job by a lease, not by a transaction.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Db, Locked};
use crate::model::{ChannelId, JobId, JobKind, ProjectId, TrackerId, new_public_id};

pub struct NewJob {
    pub project_id: ProjectId,
    /// Where an alert is to go.
    pub channel_id: Option<ChannelId>,
    pub tracker_id: Option<TrackerId>,
    pub kind: JobKind,
    pub key: String,
    pub summary: String,
    pub task: String,
}

/// A job with the same key keeps its task and any delay after a failure, and runs once more.
pub async fn queue(db: &mut Db, job: &NewJob) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO jobs AS j (public_id, project_id, tracker_id, kind, key, summary, task, channel_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (key) DO UPDATE SET rerun = true, failed_at = NULL,
             failures = CASE WHEN j.failed_at IS NULL THEN j.failures ELSE 0 END,
             run_at = CASE WHEN j.error IS NULL THEN least(j.run_at, now()) ELSE j.run_at END",
        new_public_id(),
        job.project_id.0,
        job.tracker_id as _,
        job.kind as _,
        job.key,
        job.summary, job.task, job.channel_id as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A claimed job.
#[derive(Clone)]
pub struct Job {
    pub id: JobId,
    pub public_id: String,
    pub channel_id: Option<ChannelId>,
    pub project_id: ProjectId,
    pub tracker_id: Option<TrackerId>,
    pub kind: JobKind,
    pub task: String,
    pub created_at: DateTime<Utc>,
    /// More than one means that an earlier run may have got anywhere.
    pub claims: i64,
    pub failures: i32,
}

/// Takes the job that has been due longest, or just the one with `key`. A tracker's events go in
/// their order of arrival, but do not wait for one that is failing. A channel gets one alert at a time,
/// so that one that hangs leaves room for other work.
pub async fn claim(db: &mut Db, lease: Duration, key: Option<&str>) -> sqlx::Result<Option<Job>> {
    sqlx::query_as!(Job, "UPDATE jobs SET claims = claims + 1, rerun = false, leased_until = now() + make_interval(secs => $1)
         WHERE id = (
             SELECT id FROM jobs j
             WHERE failed_at IS NULL AND run_at <= now() AND (leased_until IS NULL OR leased_until < now())
               AND ($2::text IS NULL OR key = $2)
               AND (channel_id IS NULL OR NOT EXISTS (SELECT FROM jobs WHERE channel_id = j.channel_id AND leased_until >= now()))
               AND (kind <> 'event' OR NOT EXISTS (
                   SELECT FROM jobs WHERE tracker_id = j.tracker_id AND kind = 'event' AND id < j.id AND error IS NULL))
             ORDER BY run_at LIMIT 1 FOR UPDATE SKIP LOCKED
         ) RETURNING id, public_id, channel_id, project_id, tracker_id, kind, task, created_at, claims, failures", lease.as_secs_f64(), key)
    .fetch_optional(db)
    .await
}

/// False if the job is gone or another worker has it.
pub async fn renew(db: &mut Db, job: &Job, lease: Duration) -> sqlx::Result<bool> {
    let renewed = sqlx::query!("UPDATE jobs SET leased_until = now() + make_interval(secs => $3) WHERE id = $1 AND claims = $2", job.id.0, job.claims, lease.as_secs_f64())
    .execute(db)
    .await?;
    Ok(renewed.rows_affected() == 1)
}

/// Notes how far a job got, in the transaction that got it there. False if it is no longer ours.
pub async fn save_progress(db: &mut Locked, job: &Job, task: &str) -> sqlx::Result<bool> {
    let saved = sqlx::query!(
        "UPDATE jobs SET task = $3 WHERE id = $1 AND claims = $2",
        job.id.0,
        job.claims,
        task
    )
    .execute(&mut **db)
    .await?;
    Ok(saved.rows_affected() == 1)
}

pub async fn finish(db: &mut Db, job: &Job) -> sqlx::Result<()> {
    let deleted = sqlx::query!(
        "DELETE FROM jobs WHERE id = $1 AND claims = $2 AND NOT rerun",
        job.id.0,
        job.claims
    )
    .execute(&mut *db)
    .await?;
    if deleted.rows_affected() == 0 {
        release(db, job, &Release::default()).await?;
    }
    Ok(())
}

/// How a job goes back into the queue.
#[derive(Default)]
pub struct Release {
    pub after: Duration,
    pub failures: i32,
    pub error: Option<String>,
    pub has_failed: bool,
}

pub async fn release(db: &mut Db, job: &Job, how: &Release) -> sqlx::Result<()> {
    sqlx::query!("UPDATE jobs SET leased_until = NULL, failures = $4, error = $5, failed_at = CASE WHEN $6 THEN now() END,
             run_at = CASE WHEN rerun AND $5::text IS NULL THEN now() ELSE now() + make_interval(secs => $3) END
         WHERE id = $1 AND claims = $2", job.id.0, job.claims, how.after.as_secs_f64(), how.failures, how.error, how.has_failed)
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    /// It will be tried again at `run_at`.
    Waiting,
    /// It will not be tried again until someone asks.
    Failed,
}

/// Work that is not done yet.
#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub struct JobView {
    pub id: String,
    /// `sync`, `event`, `refresh`, `read_files`, `answer`, `file_issue`, `notify`, `check_alerts`,
    /// `apply_rules`, `delete_project` or `read_source`.
    #[schema(value_type = String)]
    pub kind: JobKind,
    pub summary: String,
    pub state: JobState,
    pub failures: i32,
    pub error: Option<String>,
    pub run_at: DateTime<Utc>,
}

macro_rules! select_views {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            JobView,
            r#"SELECT public_id AS id, kind, summary, failures, error, run_at,
                   CASE WHEN failed_at IS NOT NULL THEN 'failed' WHEN leased_until > now() THEN 'running'
                       WHEN error IS NOT NULL THEN 'waiting' ELSE 'queued' END AS "state!: JobState"
               FROM jobs "# + $rest,
            $($argument)*
        )
    };
}

/// Troubled jobs first. A poll that is merely waiting for its turn is left out.
pub async fn of_project(db: &mut Db, project: ProjectId) -> sqlx::Result<Vec<JobView>> {
    select_views!(
        "WHERE project_id = $1 AND (kind NOT IN ('sync', 'read_source') OR error IS NOT NULL OR run_at <= now())
         ORDER BY failed_at IS NULL, error IS NULL, jobs.id LIMIT 200",
        project.0
    )
    .fetch_all(db)
    .await
}

/// A tracker's jobs that have met trouble, but for its polling.
pub async fn troubled(db: &mut Db, tracker: TrackerId) -> sqlx::Result<Vec<JobView>> {
    select_views!(
        "WHERE tracker_id = $1 AND kind <> 'sync' AND error IS NOT NULL ORDER BY failed_at IS NULL, jobs.id LIMIT 20",
        tracker.0
    )
    .fetch_all(db)
    .await
}

pub async fn by_key(db: &mut Db, key: &str) -> sqlx::Result<Option<JobView>> {
    select_views!("WHERE key = $1", key)
        .fetch_optional(db)
        .await
}

pub async fn project_of(db: &mut Db, public_id: &str) -> sqlx::Result<Option<ProjectId>> {
    sqlx::query_scalar!(
        "SELECT project_id FROM jobs WHERE public_id = $1",
        public_id
    )
    .fetch_optional(db)
    .await
}

/// Makes one job, or all of a tracker's, due now with a clean record.
pub async fn retry(
    db: &mut Db,
    public_id: Option<&str>,
    tracker: Option<TrackerId>,
) -> sqlx::Result<()> {
    sqlx::query!("UPDATE jobs SET run_at = least(run_at, now()), failed_at = NULL, failures = 0, error = NULL
         WHERE public_id = $1 OR tracker_id = $2", public_id, tracker as _)
    .execute(db)
    .await?;
    Ok(())
}

/// Deletes a tracker's jobs.
pub async fn cancel(db: &mut Db, tracker: TrackerId) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM jobs WHERE tracker_id = $1", tracker.0)
        .execute(db)
        .await?;
    Ok(())
}

/// Forgets failed jobs and webhook deliveries after 30 days. A refused poll gets another try
/// instead, since a proxy may have refused for a tracker that was only restarting.
pub async fn tidy(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!("WITH deliveries AS (DELETE FROM tracker_deliveries WHERE received_at < now() - interval '30 days'),
              polls AS (UPDATE jobs SET failed_at = NULL WHERE failed_at IS NOT NULL AND kind = 'sync')
         DELETE FROM jobs WHERE failed_at < now() - interval '30 days' AND kind <> 'sync'")
    .execute(db)
    .await?;
    Ok(())
}
