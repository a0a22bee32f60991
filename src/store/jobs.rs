//! The queue of background work. A worker holds a job by a lease, not by a transaction.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::new_public_id;

pub struct NewJob {
    pub project_id: i64,
    pub tracker_id: Option<i64>,
    pub kind: &'static str,
    pub key: String,
    pub summary: String,
    pub task: String,
}

/// A job with the same key keeps its task and any delay after a failure, and runs once more.
pub async fn queue(db: &mut PgConnection, job: &NewJob) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO jobs AS j (public_id, project_id, tracker_id, kind, key, summary, task)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (key) DO UPDATE SET rerun = true, failed_at = NULL,
             failures = CASE WHEN j.failed_at IS NULL THEN j.failures ELSE 0 END,
             run_at = CASE WHEN j.error IS NULL THEN least(j.run_at, now()) ELSE j.run_at END",
    )
    .bind(new_public_id())
    .bind(job.project_id)
    .bind(job.tracker_id)
    .bind(job.kind)
    .bind(&job.key)
    .bind(&job.summary)
    .bind(&job.task)
    .execute(db)
    .await?;
    Ok(())
}

/// A claimed job.
#[derive(Clone, FromRow)]
pub struct Job {
    pub id: i64,
    pub public_id: String,
    pub project_id: i64,
    pub tracker_id: Option<i64>,
    pub kind: String,
    pub task: String,
    pub created_at: DateTime<Utc>,
    /// More than one means that an earlier run may have got anywhere.
    pub claims: i64,
    pub failures: i32,
}

/// Takes the job that has been due longest, or just the one with `key`. A tracker's events go in
/// their order of arrival, but do not wait for one that is failing.
pub async fn claim(
    db: &mut PgConnection,
    lease: Duration,
    key: Option<&str>,
) -> sqlx::Result<Option<Job>> {
    sqlx::query_as(
        "UPDATE jobs SET claims = claims + 1, rerun = false, leased_until = now() + make_interval(secs => $1)
         WHERE id = (
             SELECT id FROM jobs j
             WHERE failed_at IS NULL AND run_at <= now() AND (leased_until IS NULL OR leased_until < now())
               AND ($2::text IS NULL OR key = $2)
               AND (kind <> 'event' OR NOT EXISTS (
                   SELECT FROM jobs WHERE tracker_id = j.tracker_id AND kind = 'event' AND id < j.id AND error IS NULL))
             ORDER BY run_at LIMIT 1 FOR UPDATE SKIP LOCKED
         ) RETURNING *",
    )
    .bind(lease.as_secs_f64())
    .bind(key)
    .fetch_optional(db)
    .await
}

/// False if the job is gone or another worker has it.
pub async fn renew(db: &mut PgConnection, job: &Job, lease: Duration) -> sqlx::Result<bool> {
    let renewed = sqlx::query(
        "UPDATE jobs SET leased_until = now() + make_interval(secs => $3) WHERE id = $1 AND claims = $2",
    )
    .bind(job.id)
    .bind(job.claims)
    .bind(lease.as_secs_f64())
    .execute(db)
    .await?;
    Ok(renewed.rows_affected() == 1)
}

pub async fn finish(db: &mut PgConnection, job: &Job) -> sqlx::Result<()> {
    let deleted = sqlx::query("DELETE FROM jobs WHERE id = $1 AND claims = $2 AND NOT rerun")
        .bind(job.id)
        .bind(job.claims)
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

pub async fn release(db: &mut PgConnection, job: &Job, how: &Release) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE jobs SET leased_until = NULL, failures = $4, error = $5, failed_at = CASE WHEN $6 THEN now() END,
             run_at = CASE WHEN rerun AND $5::text IS NULL THEN now() ELSE now() + make_interval(secs => $3) END
         WHERE id = $1 AND claims = $2",
    )
    .bind(job.id)
    .bind(job.claims)
    .bind(how.after.as_secs_f64())
    .bind(how.failures)
    .bind(&how.error)
    .bind(how.has_failed)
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
#[derive(Serialize, ToSchema, FromRow)]
#[schema(as = Job)]
pub struct JobView {
    #[sqlx(rename = "public_id")]
    pub id: String,
    /// `sync`, `event`, `refresh`, `answer`, `file_issue` or `notify`.
    pub kind: String,
    pub summary: String,
    pub state: JobState,
    pub failures: i32,
    pub error: Option<String>,
    pub run_at: DateTime<Utc>,
}

macro_rules! select_views {
    ($rest:literal) => {
        concat!(
            "SELECT public_id, kind, summary, failures, error, run_at,
                 CASE WHEN failed_at IS NOT NULL THEN 'failed' WHEN leased_until > now() THEN 'running'
                      WHEN error IS NOT NULL THEN 'waiting' ELSE 'queued' END AS state FROM jobs ",
            $rest
        )
    };
}

/// Troubled jobs first. A poll that is merely waiting for its turn is left out.
pub async fn of_project(db: &mut PgConnection, project: i64) -> sqlx::Result<Vec<JobView>> {
    sqlx::query_as(select_views!(
        "WHERE project_id = $1 AND (kind <> 'sync' OR error IS NOT NULL OR run_at <= now())
         ORDER BY failed_at IS NULL, error IS NULL, id LIMIT 200"
    ))
    .bind(project)
    .fetch_all(db)
    .await
}

pub async fn by_key(db: &mut PgConnection, key: &str) -> sqlx::Result<Option<JobView>> {
    sqlx::query_as(select_views!("WHERE key = $1"))
        .bind(key)
        .fetch_optional(db)
        .await
}

pub async fn project_of(db: &mut PgConnection, public_id: &str) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar("SELECT project_id FROM jobs WHERE public_id = $1")
        .bind(public_id)
        .fetch_optional(db)
        .await
}

/// Makes one job, or all of a tracker's, due now with a clean record.
pub async fn retry(
    db: &mut PgConnection,
    public_id: Option<&str>,
    tracker: Option<i64>,
) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE jobs SET run_at = least(run_at, now()), failed_at = NULL, failures = 0, error = NULL
         WHERE public_id = $1 OR tracker_id = $2",
    )
    .bind(public_id)
    .bind(tracker)
    .execute(db)
    .await?;
    Ok(())
}

/// Deletes a tracker's jobs or, given none, the project's own.
pub async fn cancel(db: &mut PgConnection, project: i64, tracker: Option<i64>) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM jobs WHERE project_id = $1 AND tracker_id IS NOT DISTINCT FROM $2")
        .bind(project)
        .bind(tracker)
        .execute(db)
        .await?;
    Ok(())
}

/// Forgets failed jobs and webhook deliveries after 30 days. A refused poll gets another try
/// instead, since a proxy may have refused for a tracker that was only restarting.
pub async fn tidy(db: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query(
        "WITH deliveries AS (DELETE FROM tracker_deliveries WHERE received_at < now() - interval '30 days'),
              polls AS (UPDATE jobs SET failed_at = NULL WHERE failed_at IS NOT NULL AND kind = 'sync')
         DELETE FROM jobs WHERE failed_at < now() - interval '30 days' AND kind <> 'sync'",
    )
    .execute(db)
    .await?;
    Ok(())
}
