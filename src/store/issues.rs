//! Trackers' issues, and the state of our comment on each.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum IssueState {
    Open,
    Completed,
    Duplicate,
    NotPlanned,
}

impl IssueState {
    pub fn is_open(self) -> bool {
        self == Self::Open
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Completed => "closed as completed",
            Self::Duplicate => "closed as a duplicate",
            Self::NotPlanned => "closed as not planned",
        }
    }
}

/// What a tracker says of an issue, but for its texts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, FromRow)]
pub struct Facts {
    pub number: i64,
    pub title: String,
    pub url: Option<String>,
    pub state: IssueState,
    pub fix_version: Option<String>,
    pub is_confidential: bool,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
}

#[derive(FromRow)]
pub struct StoredIssue {
    pub id: i64,
    #[sqlx(flatten)]
    pub facts: Facts,
    pub gone_at: Option<DateTime<Utc>>,
    pub wants_answer: bool,
    pub came_back_in: Option<String>,
    pub draft: Option<String>,
    pub posted: Option<String>,
    pub marker: Option<String>,
    pub comment_id: Option<i64>,
    pub is_muted: bool,
    pub labelled: Vec<String>,
}

pub async fn by_number(
    db: &mut PgConnection,
    tracker: i64,
    number: i64,
) -> sqlx::Result<Option<StoredIssue>> {
    sqlx::query_as("SELECT * FROM issues WHERE tracker_id = $1 AND number = $2")
        .bind(tracker)
        .bind(number)
        .fetch_optional(db)
        .await
}

/// Also gives its reports the present title.
pub async fn save(db: &mut PgConnection, tracker: i64, facts: &Facts) -> sqlx::Result<StoredIssue> {
    sqlx::query_as(
        "WITH saved AS (
             INSERT INTO issues (tracker_id, number, title, url, state, fix_version, is_confidential,
                                 created_at, updated_at, closed_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (tracker_id, number) DO UPDATE SET title = $3, url = $4, state = $5, fix_version = $6,
                 is_confidential = $7, created_at = $8, updated_at = $9, closed_at = $10, seen_at = now(), gone_at = NULL
             RETURNING *
         ), retitled AS (
             UPDATE reports r SET title = nullif($3, '') FROM issue_texts t, saved
             WHERE t.issue_id = saved.id AND r.id = t.report_id AND r.title IS DISTINCT FROM nullif($3, '')
         ) SELECT * FROM saved",
    )
    .bind(tracker)
    .bind(facts.number)
    .bind(&facts.title)
    .bind(&facts.url)
    .bind(facts.state)
    .bind(&facts.fix_version)
    .bind(facts.is_confidential)
    .bind(facts.created_at)
    .bind(facts.updated_at)
    .bind(facts.closed_at)
    .fetch_one(db)
    .await
}

/// Gives the issue's id, making a row for one that was never seen.
pub async fn mark_gone(db: &mut PgConnection, tracker: i64, number: i64) -> sqlx::Result<i64> {
    sqlx::query_scalar(
        "INSERT INTO issues AS i (tracker_id, number, title, state, is_confidential, created_at, updated_at, gone_at)
         VALUES ($1, $2, '', 'not_planned', false, now(), now(), now())
         ON CONFLICT (tracker_id, number) DO UPDATE SET gone_at = coalesce(i.gone_at, now()) RETURNING id",
    )
    .bind(tracker)
    .bind(number)
    .fetch_one(db)
    .await
}

/// Drops the title, texts, links and drafts of an issue whose reports are deleted.
pub async fn blank(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query(
        "WITH texts AS (DELETE FROM issue_texts WHERE issue_id = $1),
              links AS (DELETE FROM issue_links WHERE issue_id = $1)
         UPDATE issues SET title = '', url = NULL, fix_version = NULL, wants_answer = false,
             came_back_in = NULL, draft = NULL, posted = NULL WHERE id = $1",
    )
    .bind(id)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn confidential(db: &mut PgConnection, project: i64) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT i.id FROM trackers t JOIN issues i ON i.tracker_id = t.id
         WHERE t.project_id = $1 AND i.is_confidential AND (i.title <> '' OR i.url IS NOT NULL
               OR EXISTS (SELECT FROM issue_texts WHERE issue_id = i.id))",
    )
    .bind(project)
    .fetch_all(db)
    .await
}

pub async fn mark_seen(db: &mut PgConnection, tracker: i64, numbers: &[i64]) -> sqlx::Result<()> {
    sqlx::query("UPDATE issues SET seen_at = now() WHERE tracker_id = $1 AND number = ANY ($2)")
        .bind(tracker)
        .bind(numbers)
        .execute(db)
        .await?;
    Ok(())
}

/// The issues with a report or a link of which a full listing begun at `since` missed something.
pub async fn unseen(
    db: &mut PgConnection,
    tracker: i64,
    since: DateTime<Utc>,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT number FROM issues i WHERE tracker_id = $1 AND gone_at IS NULL AND (
             EXISTS (SELECT FROM issue_texts t WHERE issue_id = i.id AND report_id IS NOT NULL
                     AND (i.seen_at < $2 OR (t.comment_id <> 0 AND t.seen_at < $2)))
             OR (seen_at < $2 AND EXISTS (SELECT FROM issue_links WHERE issue_id = i.id)))",
    )
    .bind(tracker)
    .bind(since)
    .fetch_all(db)
    .await
}

/// How many issues are known, and how many reports they gave.
pub async fn count(db: &mut PgConnection, tracker: i64) -> sqlx::Result<(i64, i64)> {
    sqlx::query_as(
        "SELECT count(DISTINCT i.id), count(t.report_id)
         FROM issues i LEFT JOIN issue_texts t ON t.issue_id = i.id
         WHERE i.tracker_id = $1 AND i.gone_at IS NULL",
    )
    .bind(tracker)
    .fetch_one(db)
    .await
}

/// Asks for an answer, if this text of the issue has a crash that is more than a quotation.
pub async fn want_answer(db: &mut PgConnection, id: i64, comment: i64) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE issues SET wants_answer = true WHERE id = $1 AND EXISTS (
             SELECT FROM issue_texts t JOIN crashes c USING (report_id)
             WHERE t.issue_id = $1 AND t.comment_id = $2 AND c.counted)",
    )
    .bind(id)
    .bind(comment)
    .execute(db)
    .await?;
    Ok(())
}

/// Forgets the answers that were never posted.
pub async fn drop_drafts(db: &mut PgConnection, tracker: i64) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE issues SET wants_answer = false, draft = NULL, came_back_in = NULL
         WHERE tracker_id = $1 AND wants_answer AND marker IS NULL",
    )
    .bind(tracker)
    .execute(db)
    .await?;
    Ok(())
}

/// The open issues that want an answer, newest first.
pub async fn answerable(
    db: &mut PgConnection,
    tracker: i64,
    limit: Option<i64>,
) -> sqlx::Result<Vec<StoredIssue>> {
    sqlx::query_as(
        "SELECT * FROM issues WHERE tracker_id = $1 AND wants_answer AND state = 'open' AND NOT is_muted
         ORDER BY number DESC LIMIT $2",
    )
    .bind(tracker)
    .bind(limit)
    .fetch_all(db)
    .await
}

pub async fn save_draft(db: &mut PgConnection, id: i64, draft: Option<&str>) -> sqlx::Result<()> {
    sqlx::query("UPDATE issues SET draft = $2 WHERE id = $1 AND wants_answer")
        .bind(id)
        .bind(draft)
        .execute(db)
        .await?;
    Ok(())
}

/// Saves how far posting got.
pub async fn save_comment(db: &mut PgConnection, issue: &StoredIssue) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE issues SET marker = $2, comment_id = $3, posted = $4, is_muted = $5, labelled = $6 WHERE id = $1",
    )
    .bind(issue.id)
    .bind(&issue.marker)
    .bind(issue.comment_id)
    .bind(&issue.posted)
    .bind(issue.is_muted)
    .bind(&issue.labelled)
    .execute(db)
    .await?;
    Ok(())
}

/// Our comment on an issue: posted, or what would be.
#[derive(Serialize, ToSchema, FromRow)]
pub struct TrackerComment {
    pub number: i64,
    pub title: String,
    pub url: Option<String>,
    /// Markdown.
    pub body: String,
    pub is_posted: bool,
}

pub async fn comments(db: &mut PgConnection, tracker: i64) -> sqlx::Result<Vec<TrackerComment>> {
    sqlx::query_as(
        "SELECT number, title, url, draft AS body, draft IS NOT DISTINCT FROM posted AS is_posted FROM issues
         WHERE tracker_id = $1 AND wants_answer AND draft IS NOT NULL AND NOT is_muted
         ORDER BY updated_at DESC, number DESC LIMIT 100",
    )
    .bind(tracker)
    .fetch_all(db)
    .await
}
