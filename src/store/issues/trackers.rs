//! Connected repositories, and how far each has been read.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::types::Json;

use crate::model::{
    Pass, PassKind, ProjectId, ProjectSet, Tracker, TrackerId, TrackerKind, new_public_id,
};
use crate::store::Db;

pub async fn by_id(db: &mut Db, id: TrackerId) -> sqlx::Result<Option<Tracker>> {
    sqlx::query_as!(Tracker, "SELECT * FROM trackers WHERE id = $1", id.0)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut Db, id: &str) -> sqlx::Result<Option<Tracker>> {
    sqlx::query_as!(Tracker, "SELECT * FROM trackers WHERE public_id = $1", id)
        .fetch_optional(db)
        .await
}

pub async fn list(db: &mut Db, projects: &ProjectSet) -> sqlx::Result<Vec<Tracker>> {
    sqlx::query_as!(
        Tracker,
        "SELECT * FROM trackers WHERE in_set(project_id, $1) ORDER BY id",
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

/// The project's row for this repository, which starts out disconnected.
pub async fn find_or_create(
    db: &mut Db,
    project: ProjectId,
    kind: TrackerKind,
    api_url: &str,
    repository: &str,
) -> sqlx::Result<Tracker> {
    sqlx::query_as!(
        Tracker,
        "INSERT INTO trackers AS t (public_id, project_id, kind, api_url, repository) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (project_id, api_url, lower(repository))
         DO UPDATE SET kind = CASE WHEN t.is_connected THEN t.kind ELSE excluded.kind END RETURNING *",
        new_public_id(),
        project.0,
        kind as _,
        api_url,
        repository
    )
    .fetch_one(db)
    .await
}

/// Saves what people choose, and leaves the workers' progress alone.
pub async fn save_settings(db: &mut Db, tracker: &Tracker) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET is_connected = $2, mode = $5, duplicate_label = $6, regression_label = $7,
             posts_per_hour = $8, answers_from = $9, webhook_secret = $4, credential = $3,
             says_likely_fixed = $10, asks_for_trace = $11, api_url = $12,
             paused_until = CASE WHEN credential IS NOT DISTINCT FROM $3 THEN paused_until END,
             budget_key = CASE WHEN credential IS NOT DISTINCT FROM $3 THEN budget_key END
         WHERE id = $1",
        tracker.id.0,
        tracker.is_connected,
        tracker.credential,
        tracker.webhook_secret,
        tracker.mode as _,
        tracker.duplicate_label,
        tracker.regression_label,
        tracker.posts_per_hour,
        tracker.answers_from,
tracker.says_likely_fixed,
tracker.asks_for_trace,
tracker.api_url
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A renamed repository gives up its old name here too, so that another can be connected under it.
pub async fn save_identity(db: &mut Db, tracker: &Tracker) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers t SET remote_id = $2, remote_name = $3, web_url = $4, is_private = $5, identity_etag = $6,
             repository = CASE WHEN remote_name <> $3 AND NOT EXISTS (
                 SELECT FROM trackers WHERE (project_id, api_url, lower(repository)) = (t.project_id, t.api_url, lower($3))
             ) THEN $3 ELSE repository END
         WHERE id = $1",
        tracker.id.0,
        tracker.remote_id,
        tracker.remote_name,
        tracker.web_url,
tracker.is_private,
tracker.identity_etag
    )
    .execute(db)
    .await?;
    Ok(())
}

/// An import that is under way already carries on.
pub async fn want_import(db: &mut Db, id: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET import_wanted = true WHERE id = $1 AND pass->>'kind' IS DISTINCT FROM 'import'",
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A poll and a full listing have a place each, so that both can be under way.
pub async fn save_pass(db: &mut Db, id: TrackerId, pass: &Pass) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET poll = CASE WHEN $4 THEN $2 ELSE poll END, pass = CASE WHEN $4 THEN pass ELSE $2 END,
             import_wanted = import_wanted AND NOT $3 WHERE id = $1",
        id.0,
        Json(pass) as _,
        pass.kind == PassKind::Import,
        pass.kind == PassKind::Poll
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn end_poll(db: &mut Db, id: TrackerId, poll: &Pass) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET poll = NULL, polled_at = greatest(polled_at, $2), idle = $3 WHERE id = $1",
        id.0,
        poll.started_at,
        poll.idle.as_ref().map(Json) as _
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn begin_listing(db: &mut Db, id: TrackerId) -> sqlx::Result<()> {
    sqlx::query!("UPDATE trackers SET skipped_count = 0 WHERE id = $1", id.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn end_listing(db: &mut Db, id: TrackerId, pass: &Pass) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET pass = NULL, polled_at = greatest(polled_at, $2), listed_at = $2,
             imported_at = CASE WHEN $3 THEN now() ELSE imported_at END WHERE id = $1",
        id.0,
        pass.started_at,
        pass.kind == PassKind::Import
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Says when a full listing is next to make way for a poll.
pub async fn poll_after(db: &mut Db, id: TrackerId, wait: Duration) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET poll_due_at = now() + make_interval(secs => $2) WHERE id = $1",
        id.0,
        wait.as_secs_f64()
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn note_skipped(db: &mut Db, id: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET skipped_count = skipped_count + 1 WHERE id = $1",
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_vanished(db: &mut Db, id: TrackerId, numbers: &[i64]) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET vanished = $2 WHERE id = $1",
        id.0,
        numbers
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Notes which rate limit a tracker's calls count against, and gives the end of any pause in it.
pub async fn join_budget(
    db: &mut Db,
    id: TrackerId,
    key: &[u8],
) -> sqlx::Result<Option<DateTime<Utc>>> {
    sqlx::query_scalar!(
        "WITH joined AS (UPDATE trackers SET budget_key = $2 WHERE id = $1 AND budget_key IS DISTINCT FROM $2)
         SELECT max(paused_until) FROM trackers WHERE (id = $1 OR budget_key = $2) AND paused_until > now()",
        id.0,
        key
    )
    .fetch_one(db)
    .await
}

/// Pauses all trackers that share this one's rate limit. With `may_grow`, a limit that strikes again
/// within ten minutes of a pause costs two minutes at least, then four and so on up to an hour.
pub async fn pause(db: &mut Db, id: TrackerId, wait: Duration, may_grow: bool) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH own AS (
             SELECT budget_key, CASE WHEN paused_until > now() THEN limit_strikes
                 WHEN $3 AND paused_until > now() - interval '10 minutes' THEN limit_strikes + 1 ELSE 0 END AS strikes
             FROM trackers WHERE id = $1
         ) UPDATE trackers t SET limit_strikes = strikes, paused_until = greatest(paused_until, now() + make_interval(
             secs => greatest($2::float8, CASE WHEN strikes > 0 THEN least(60 << least(strikes, 6), 3600) END)))
         FROM own WHERE t.id = $1 OR t.budget_key = own.budget_key",
        id.0,
        wait.as_secs_f64(),
        may_grow
    )
    .execute(db)
    .await?;
    Ok(())
}

/// False while another job is creating a label.
pub async fn claim_label(db: &mut Db, id: TrackerId) -> sqlx::Result<bool> {
    let claimed = sqlx::query!(
        "UPDATE trackers SET label_claimed_until = now() + interval '3 minutes'
         WHERE id = $1 AND (label_claimed_until > now()) IS NOT TRUE",
        id.0
    )
    .execute(db)
    .await?;
    Ok(claimed.rows_affected() == 1)
}

pub async fn release_label(db: &mut Db, id: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET label_claimed_until = NULL WHERE id = $1",
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Counts a post against the cap, unless that is reached.
pub async fn take_post(db: &mut Db, id: TrackerId) -> sqlx::Result<bool> {
    let taken = sqlx::query!(
        "UPDATE trackers SET hour_posts = CASE WHEN hour_ends_at > now() THEN hour_posts + 1 ELSE 1 END,
             hour_ends_at = CASE WHEN hour_ends_at > now() THEN hour_ends_at ELSE now() + interval '1 hour' END
         WHERE id = $1 AND (hour_ends_at <= now() OR hour_posts < posts_per_hour)",
        id.0
    )
    .execute(db)
    .await?;
    Ok(taken.rows_affected() == 1)
}

pub async fn return_post(db: &mut Db, id: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET hour_posts = greatest(hour_posts - 1, 0) WHERE id = $1",
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn note_webhook(db: &mut Db, id: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET webhook_seen_at = now() WHERE id = $1",
        id.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// False for a delivery that came before.
pub async fn record_delivery(db: &mut Db, id: TrackerId, hash: &[u8]) -> sqlx::Result<bool> {
    let recorded = sqlx::query!(
        "INSERT INTO tracker_deliveries (tracker_id, hash) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        id.0,
        hash
    )
    .execute(db)
    .await?;
    Ok(recorded.rows_affected() == 1)
}

/// The database's clock, by which listings are dated.
pub async fn now(db: &mut Db) -> sqlx::Result<DateTime<Utc>> {
    sqlx::query_scalar!(r#"SELECT now() AS "now!""#)
        .fetch_one(db)
        .await
}
