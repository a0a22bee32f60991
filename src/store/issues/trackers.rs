//! Connected repositories, and how far each has been read.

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
             paused_until = CASE WHEN credential IS NOT DISTINCT FROM $3 THEN paused_until END
         WHERE id = $1",
        tracker.id.0,
        tracker.is_connected,
        tracker.credential,
        tracker.webhook_secret,
        tracker.mode as _,
        tracker.duplicate_label,
        tracker.regression_label,
        tracker.posts_per_hour,
        tracker.answers_from
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn save_identity(db: &mut Db, tracker: &Tracker) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET remote_id = $2, remote_name = $3, web_url = $4 WHERE id = $1",
        tracker.id.0,
        tracker.remote_id,
        tracker.remote_name,
        tracker.web_url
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

pub async fn save_pass(db: &mut Db, id: TrackerId, pass: &Pass) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET pass = $2, import_wanted = import_wanted AND NOT $3 WHERE id = $1",
        id.0,
        Json(pass) as _,
        pass.kind == PassKind::Import
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn end_pass(db: &mut Db, id: TrackerId, pass: &Pass) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET pass = NULL, polled_at = $2, listed_at = CASE WHEN $3 THEN $2 ELSE listed_at END,
             imported_at = CASE WHEN $4 THEN now() ELSE imported_at END WHERE id = $1",
        id.0,
        pass.started_at,
        pass.kind != PassKind::Poll,
        pass.kind == PassKind::Import
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn pause(db: &mut Db, id: TrackerId, until: DateTime<Utc>) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE trackers SET paused_until = greatest(paused_until, $2) WHERE id = $1",
        id.0,
        until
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
