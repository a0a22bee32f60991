//! The files that issues carry, and which of them are still to be read.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::model::{FileLink, IssueId, TrackerId};
use crate::store::{Db, Locked};

/// What a text's files have in common.
#[derive(Clone, Copy)]
pub struct Carrier {
    pub comment_id: i64,
    pub written_at: DateTime<Utc>,
    pub has_issues_release: bool,
    pub is_news: bool,
}

pub struct DueFile {
    pub id: i64,
    /// Its issue's number.
    pub number: i64,
    pub link: FileLink,
    pub carrier: Carrier,
    pub failures: i32,
    /// Zero if it is due now.
    pub wait: Duration,
}

/// Each file's id and address.
pub async fn of_text(
    db: &mut Db,
    issue: IssueId,
    comment: i64,
) -> sqlx::Result<Vec<(i64, String)>> {
    sqlx::query!(
        "SELECT id, url FROM issue_files WHERE issue_id = $1 AND comment_id = $2",
        issue.0,
        comment
    )
    .map(|row| (row.id, row.url))
    .fetch_all(db)
    .await
}

pub async fn add(
    db: &mut Locked,
    issue: IssueId,
    carrier: Carrier,
    link: &FileLink,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO issue_files (issue_id, comment_id, url, name, is_listed, has_issues_release, is_news, written_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        issue.0,
        carrier.comment_id,
        link.url,
        link.name,
        link.is_listed,
        carrier.has_issues_release,
        carrier.is_news,
        carrier.written_at
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Its report must be deleted first.
pub async fn remove(db: &mut Locked, issue: IssueId, id: i64) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH texts AS (DELETE FROM issue_texts WHERE issue_id = $1 AND file_id = $2)
         DELETE FROM issue_files WHERE id = $2",
        issue.0,
        id
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// The file to read next. Of those that are due, new ones go before history.
pub async fn next(db: &mut Db, tracker: TrackerId) -> sqlx::Result<Option<DueFile>> {
    sqlx::query!(
        r#"SELECT f.*, i.number, greatest(extract(epoch FROM due_at - now()), 0)::float8 AS "seconds!"
         FROM issue_files f JOIN issues i ON i.id = f.issue_id WHERE i.tracker_id = $1 AND due_at IS NOT NULL
         ORDER BY greatest(due_at, now()), NOT is_news, f.id LIMIT 1"#,
        tracker.0
    )
    .map(|row| DueFile {
        id: row.id,
        number: row.number,
        link: FileLink { url: row.url, name: row.name, is_listed: row.is_listed },
        carrier: Carrier {
            comment_id: row.comment_id,
            written_at: row.written_at,
            has_issues_release: row.has_issues_release,
            is_news: row.is_news,
        },
        failures: row.failures,
        wait: Duration::from_secs_f64(row.seconds),
    })
    .fetch_optional(db)
    .await
}

/// Records an attempt. With `again`, there is to be another after that time. False if the file is
/// gone meanwhile.
pub async fn note_attempt(
    db: &mut Locked,
    id: i64,
    error: Option<&str>,
    again: Option<Duration>,
) -> sqlx::Result<bool> {
    let noted = sqlx::query!(
        "UPDATE issue_files SET error = $2, due_at = now() + make_interval(secs => $3),
             failures = CASE WHEN $3 IS NULL THEN 0 ELSE failures + 1 END WHERE id = $1",
        id,
        error,
        again.map(|wait| wait.as_secs_f64())
    )
    .execute(&mut **db)
    .await?;
    Ok(noted.rows_affected() == 1)
}

/// Makes due the files that could not be read, and gave no report.
pub async fn retry(db: &mut Db, tracker: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issue_files f SET due_at = now(), failures = 0 FROM issues i
         WHERE i.id = f.issue_id AND i.tracker_id = $1 AND error IS NOT NULL
           AND NOT EXISTS (SELECT FROM issue_texts WHERE issue_id = i.id AND file_id = f.id)",
        tracker.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn has_unread(db: &mut Db, issue: IssueId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (
             SELECT FROM issue_files WHERE issue_id = $1 AND (error IS NOT NULL OR due_at IS NOT NULL)
         ) AS "has_unread!""#,
        issue.0
    )
    .fetch_one(db)
    .await
}

/// A file that could not be read, or only in part.
#[derive(Serialize, ToSchema)]
pub struct UnreadFile {
    /// Its issue's number and address.
    pub number: i64,
    pub url: Option<String>,
    pub name: String,
    pub error: String,
    pub will_be_tried_again: bool,
}

/// The latest hundred.
pub async fn unread(db: &mut Db, tracker: TrackerId) -> sqlx::Result<Vec<UnreadFile>> {
    sqlx::query_as!(
        UnreadFile,
        r#"SELECT i.number, i.url, f.name, f.error AS "error!", due_at IS NOT NULL AS "will_be_tried_again!"
         FROM issue_files f JOIN issues i ON i.id = f.issue_id WHERE i.tracker_id = $1 AND f.error IS NOT NULL
         ORDER BY f.written_at DESC, f.id LIMIT 100"#,
        tracker.0
    )
    .fetch_all(db)
    .await
}
