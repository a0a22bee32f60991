//! Connected repositories, and how far each has been read.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::new_public_id;

#[derive(
    Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = TrackerKind)]
pub enum Kind {
    Github,
    Gitlab,
    /// Also Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Github => "GitHub",
            Self::Gitlab => "GitLab",
            Self::Gitea => "Gitea",
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = TrackerMode)]
pub enum Mode {
    /// Only reads.
    Read,
    /// Also shows what it would post.
    #[default]
    DryRun,
    /// Posts.
    Comment,
}

impl Mode {
    pub fn title(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::DryRun => "dry run",
            Self::Comment => "comment",
        }
    }
}

/// One walk through a tracker's listings.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    pub kind: PassKind,
    pub started_at: DateTime<Utc>,
    pub stage: Stage,
    /// The query of the stage's next page.
    pub cursor: Option<String>,
    /// Issues to fetch one by one, with their comments, before the stage goes on.
    pub threads: Vec<i64>,
    pub issues_read: u64,
    pub comments_read: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    /// Everything, answering nothing.
    Import,
    /// What changed lately.
    Poll,
    /// Everything, to find what was deleted.
    Audit,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Issues,
    Comments,
    Missing,
    End,
}

/// `credential` and `webhook_secret` are sealed.
#[derive(Clone, FromRow)]
pub struct Tracker {
    pub id: i64,
    pub public_id: String,
    pub project_id: i64,
    pub kind: Kind,
    pub api_url: String,
    pub repository: String,
    pub is_connected: bool,
    pub credential: Option<Vec<u8>>,
    pub webhook_secret: Option<Vec<u8>>,
    pub mode: Mode,
    pub duplicate_label: Option<String>,
    pub regression_label: Option<String>,
    pub posts_per_hour: i32,
    pub answers_from: DateTime<Utc>,
    pub remote_id: Option<i64>,
    pub remote_name: Option<String>,
    pub web_url: Option<String>,
    pub pass: Option<Json<Pass>>,
    pub import_wanted: bool,
    pub imported_at: Option<DateTime<Utc>>,
    pub polled_at: Option<DateTime<Utc>>,
    pub listed_at: Option<DateTime<Utc>>,
    pub webhook_seen_at: Option<DateTime<Utc>>,
    pub paused_until: Option<DateTime<Utc>>,
    pub hour_ends_at: DateTime<Utc>,
    pub hour_posts: i32,
}

impl Tracker {
    /// The repository's present name.
    pub fn name(&self) -> &str {
        self.remote_name.as_deref().unwrap_or(&self.repository)
    }

    pub fn import_under_way(&self) -> Option<&Pass> {
        (self.pass.as_deref()).filter(|pass| pass.kind == PassKind::Import)
    }
}

pub async fn by_id(db: &mut PgConnection, id: i64) -> sqlx::Result<Option<Tracker>> {
    sqlx::query_as("SELECT * FROM trackers WHERE id = $1")
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut PgConnection, id: &str) -> sqlx::Result<Option<Tracker>> {
    sqlx::query_as("SELECT * FROM trackers WHERE public_id = $1")
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn list(
    db: &mut PgConnection,
    projects: &super::ProjectSet,
) -> sqlx::Result<Vec<Tracker>> {
    sqlx::query_as("SELECT * FROM trackers WHERE in_set(project_id, $1) ORDER BY id")
        .bind(projects)
        .fetch_all(db)
        .await
}

/// The project's row for this repository, which starts out disconnected.
pub async fn find_or_create(
    db: &mut PgConnection,
    project: i64,
    kind: Kind,
    api_url: &str,
    repository: &str,
) -> sqlx::Result<Tracker> {
    sqlx::query_as(
        "INSERT INTO trackers AS t (public_id, project_id, kind, api_url, repository) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (project_id, api_url, lower(repository))
         DO UPDATE SET kind = CASE WHEN t.is_connected THEN t.kind ELSE excluded.kind END RETURNING *",
    )
    .bind(new_public_id())
    .bind(project)
    .bind(kind)
    .bind(api_url)
    .bind(repository)
    .fetch_one(db)
    .await
}

/// Saves what people choose, and leaves the workers' progress alone.
pub async fn save_settings(db: &mut PgConnection, tracker: &Tracker) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE trackers SET is_connected = $2, mode = $5, duplicate_label = $6, regression_label = $7,
             posts_per_hour = $8, answers_from = $9, webhook_secret = $4, credential = $3,
             paused_until = CASE WHEN credential IS NOT DISTINCT FROM $3 THEN paused_until END
         WHERE id = $1",
    )
    .bind(tracker.id)
    .bind(tracker.is_connected)
    .bind(&tracker.credential)
    .bind(&tracker.webhook_secret)
    .bind(tracker.mode)
    .bind(&tracker.duplicate_label)
    .bind(&tracker.regression_label)
    .bind(tracker.posts_per_hour)
    .bind(tracker.answers_from)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn save_identity(db: &mut PgConnection, tracker: &Tracker) -> sqlx::Result<()> {
    sqlx::query("UPDATE trackers SET remote_id = $2, remote_name = $3, web_url = $4 WHERE id = $1")
        .bind(tracker.id)
        .bind(tracker.remote_id)
        .bind(&tracker.remote_name)
        .bind(&tracker.web_url)
        .execute(db)
        .await?;
    Ok(())
}

/// An import that is under way already carries on.
pub async fn want_import(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE trackers SET import_wanted = true WHERE id = $1 AND pass->>'kind' IS DISTINCT FROM 'import'",
    )
    .bind(id)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn save_pass(db: &mut PgConnection, id: i64, pass: &Pass) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE trackers SET pass = $2, import_wanted = import_wanted AND NOT $3 WHERE id = $1",
    )
    .bind(id)
    .bind(Json(pass))
    .bind(pass.kind == PassKind::Import)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn end_pass(db: &mut PgConnection, id: i64, pass: &Pass) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE trackers SET pass = NULL, polled_at = $2, listed_at = CASE WHEN $3 THEN $2 ELSE listed_at END,
             imported_at = CASE WHEN $4 THEN now() ELSE imported_at END WHERE id = $1",
    )
    .bind(id)
    .bind(pass.started_at)
    .bind(pass.kind != PassKind::Poll)
    .bind(pass.kind == PassKind::Import)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn pause(db: &mut PgConnection, id: i64, until: DateTime<Utc>) -> sqlx::Result<()> {
    sqlx::query("UPDATE trackers SET paused_until = greatest(paused_until, $2) WHERE id = $1")
        .bind(id)
        .bind(until)
        .execute(db)
        .await?;
    Ok(())
}

/// Counts a post against the cap, unless that is reached.
pub async fn take_post(db: &mut PgConnection, id: i64) -> sqlx::Result<bool> {
    let taken = sqlx::query(
        "UPDATE trackers SET hour_posts = CASE WHEN hour_ends_at > now() THEN hour_posts + 1 ELSE 1 END,
             hour_ends_at = CASE WHEN hour_ends_at > now() THEN hour_ends_at ELSE now() + interval '1 hour' END
         WHERE id = $1 AND (hour_ends_at <= now() OR hour_posts < posts_per_hour)",
    )
    .bind(id)
    .execute(db)
    .await?;
    Ok(taken.rows_affected() == 1)
}

pub async fn return_post(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query("UPDATE trackers SET hour_posts = greatest(hour_posts - 1, 0) WHERE id = $1")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn note_webhook(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query("UPDATE trackers SET webhook_seen_at = now() WHERE id = $1")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}

/// False for a delivery that came before.
pub async fn record_delivery(db: &mut PgConnection, id: i64, hash: &[u8]) -> sqlx::Result<bool> {
    let recorded = sqlx::query(
        "INSERT INTO tracker_deliveries (tracker_id, hash) VALUES ($1, $2) ON CONFLICT DO NOTHING",
    )
    .bind(id)
    .bind(hash)
    .execute(db)
    .await?;
    Ok(recorded.rows_affected() == 1)
}

/// The database's clock, by which listings are dated.
pub async fn now(db: &mut PgConnection) -> sqlx::Result<DateTime<Utc>> {
    sqlx::query_scalar("SELECT now()").fetch_one(db).await
}
