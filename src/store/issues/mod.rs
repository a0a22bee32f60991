//! Trackers' issues, and the state of our comment on each.

pub mod issue_files;
pub mod issue_links;
pub mod issue_texts;
pub mod notices;
pub mod trackers;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::ingest::search_index;
use super::{Db, Locked, column};
use crate::model::{IssueFacts, IssueId, IssueVersions, ProjectId, StoredIssue, TrackerId};

/// A [`StoredIssue`] from a whole row of `issues`.
macro_rules! stored_issue {
    ($row:ident) => {
        StoredIssue {
            id: $row.id,
            facts: IssueFacts {
                number: $row.number,
                title: $row.title,
                url: $row.url,
                state: $row.state,
                fix_version: $row.fix_version,
                is_confidential: $row.is_confidential,
                created_at: $row.created_at,
                updated_at: $row.updated_at,
                closed_at: $row.closed_at,
            },
            gone_at: $row.gone_at,
            wants_answer: $row.wants_answer,
            came_back_in: $row.came_back_in,
            draft: $row.draft,
            posted: $row.posted,
            marker: $row.marker,
            comment_id: $row.comment_id,
            is_muted: $row.is_muted,
            labelled: $row.labelled,
            versions: IssueVersions {
                author: $row.author,
                stated: $row.stated_release,
                replied: $row.replied_release,
            },
        }
    };
}

pub async fn by_number(
    db: &mut Db,
    tracker: TrackerId,
    number: i64,
) -> sqlx::Result<Option<StoredIssue>> {
    sqlx::query!(
        "SELECT * FROM issues WHERE tracker_id = $1 AND number = $2",
        tracker.0,
        number
    )
    .map(|row| stored_issue!(row))
    .fetch_optional(db)
    .await
}

/// Also gives its reports the present title.
pub async fn save(
    db: &mut Locked,
    tracker: TrackerId,
    facts: &IssueFacts,
) -> sqlx::Result<StoredIssue> {
    let (retitled, issue) = sqlx::query!(
        r#"WITH saved AS (
             INSERT INTO issues (tracker_id, number, title, url, state, fix_version, is_confidential,
                                 created_at, updated_at, closed_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (tracker_id, number) DO UPDATE SET title = $3, url = $4, state = $5, fix_version = $6,
                 is_confidential = $7, created_at = $8, updated_at = $9, closed_at = $10, seen_at = now(), gone_at = NULL
             RETURNING *
         ), retitled AS (
             UPDATE reports r SET title = nullif($3, '') FROM issue_texts t, saved
             WHERE t.issue_id = saved.id AND r.id = t.report_id AND r.title IS DISTINCT FROM nullif($3, '')
             RETURNING r.id
         ) SELECT *, ARRAY(SELECT id FROM retitled) AS "retitled!: Vec<crate::model::ReportId>" FROM saved"#,
        tracker.0,
        facts.number,
        facts.title,
        facts.url,
        facts.state as _,
        facts.fix_version,
        facts.is_confidential,
        facts.created_at,
        facts.updated_at,
        facts.closed_at
    )
    .map(|row| (row.retitled, stored_issue!(row)))
    .fetch_one(&mut **db)
    .await?;
    search_index::index_reports(db, &retitled).await?;
    Ok(issue)
}

pub async fn save_versions(
    db: &mut Locked,
    id: IssueId,
    versions: &IssueVersions,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issues SET author = $2, stated_release = $3, replied_release = $4 WHERE id = $1",
        id.0,
        versions.author,
        versions.stated,
        versions.replied
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Gives the issue's id, making a row for one that was never seen.
pub async fn mark_gone(db: &mut Locked, tracker: TrackerId, number: i64) -> sqlx::Result<IssueId> {
    sqlx::query_scalar!(
        "INSERT INTO issues AS i (tracker_id, number, title, state, is_confidential, created_at, updated_at, gone_at)
         VALUES ($1, $2, '', 'not_planned', false, now(), now(), now())
         ON CONFLICT (tracker_id, number) DO UPDATE SET gone_at = coalesce(i.gone_at, now()) RETURNING id",
        tracker.0,
        number
    )
    .fetch_one(&mut **db)
    .await
}

/// Drops the title, texts, files, links and drafts of an issue whose reports are deleted.
pub async fn blank(db: &mut Locked, id: IssueId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH texts AS (DELETE FROM issue_texts WHERE issue_id = $1),
              files AS (DELETE FROM issue_files WHERE issue_id = $1),
              notices AS (DELETE FROM regression_notices WHERE issue_id = $1 AND NOT is_posted),
              links AS (DELETE FROM issue_links WHERE issue_id = $1)
         UPDATE issues SET title = '', url = NULL, fix_version = NULL, wants_answer = false,
             came_back_in = NULL, draft = NULL, posted = NULL,
             author = NULL, stated_release = NULL, replied_release = NULL WHERE id = $1",
        id.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub async fn confidential(db: &mut Db, project: ProjectId) -> sqlx::Result<Vec<IssueId>> {
    sqlx::query_scalar!(
        "SELECT i.id FROM trackers t JOIN issues i ON i.tracker_id = t.id
         WHERE t.project_id = $1 AND i.is_confidential AND (i.title <> '' OR i.url IS NOT NULL
               OR EXISTS (SELECT FROM issue_texts WHERE issue_id = i.id))",
        project.0
    )
    .fetch_all(db)
    .await
}

/// What was known of an issue before a listing showed it.
pub struct Listed {
    pub number: i64,
    pub comment_count: Option<i64>,
    pub is_gone: bool,
}

/// Notes that a listing showed these issues, each a number and its count of comments.
pub async fn mark_seen(
    db: &mut Db,
    tracker: TrackerId,
    issues: &[(i64, Option<i64>)],
) -> sqlx::Result<Vec<Listed>> {
    sqlx::query_as!(
        Listed,
        r#"UPDATE issues i SET seen_at = now(), comment_count = listed.count
         FROM issues old, unnest($2::bigint[], $3::bigint[]) AS listed (number, count)
         WHERE i.tracker_id = $1 AND i.number = listed.number AND old.id = i.id
         RETURNING old.number, old.comment_count, old.gone_at IS NOT NULL AS "is_gone!""#,
        tracker.0,
        &column(issues, |issue| issue.0),
        column(issues, |issue| issue.1) as _
    )
    .fetch_all(db)
    .await
}

/// An issue with a report or a link.
pub struct Holding {
    pub number: i64,
    pub is_unseen: bool,
    pub has_unseen_comment: bool,
}

/// What a full listing begun at `since` has missed of each such issue.
pub async fn holdings(
    db: &mut Db,
    tracker: TrackerId,
    since: DateTime<Utc>,
) -> sqlx::Result<Vec<Holding>> {
    sqlx::query_as!(
        Holding,
        r#"SELECT number, seen_at < $2 AS "is_unseen!", EXISTS (
             SELECT FROM issue_texts WHERE issue_id = i.id AND report_id IS NOT NULL AND comment_id <> 0 AND seen_at < $2
         ) AS "has_unseen_comment!"
         FROM issues i WHERE tracker_id = $1 AND gone_at IS NULL AND (
             EXISTS (SELECT FROM issue_texts WHERE issue_id = i.id AND report_id IS NOT NULL)
             OR EXISTS (SELECT FROM issue_links WHERE issue_id = i.id))"#,
        tracker.0,
        since
    )
    .fetch_all(db)
    .await
}

/// How many issues are known, and how many reports they gave.
pub async fn count(db: &mut Db, tracker: TrackerId) -> sqlx::Result<(i64, i64)> {
    sqlx::query!(
        r#"SELECT count(DISTINCT i.id) AS "issues!", count(t.report_id) AS "reports!"
         FROM issues i LEFT JOIN issue_texts t ON t.issue_id = i.id
         WHERE i.tracker_id = $1 AND i.gone_at IS NULL"#,
        tracker.0
    )
    .map(|row| (row.issues, row.reports))
    .fetch_one(db)
    .await
}

/// Asks for an answer, if this text of the issue has a crash that is more than a quotation.
pub async fn want_answer(db: &mut Locked, id: IssueId, comment: i64) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issues SET wants_answer = true WHERE id = $1 AND EXISTS (
             SELECT FROM issue_texts t JOIN crashes c USING (report_id)
             WHERE t.issue_id = $1 AND t.comment_id = $2 AND c.counted)",
        id.0,
        comment
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Forgets the answers that were never posted.
pub async fn drop_drafts(db: &mut Db, tracker: TrackerId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH notices AS (
             DELETE FROM regression_notices USING issues WHERE issue_id = id AND tracker_id = $1 AND NOT is_tried
         ), files AS (
             UPDATE issue_files SET is_news = false FROM issues i WHERE issue_id = i.id AND tracker_id = $1 AND is_news
         ) UPDATE issues SET wants_answer = false, draft = NULL, came_back_in = NULL
         WHERE tracker_id = $1 AND (wants_answer OR came_back_in IS NOT NULL) AND marker IS NULL",
        tracker.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The open issues that want an answer, newest first.
pub async fn answerable(
    db: &mut Db,
    tracker: TrackerId,
    limit: Option<i64>,
) -> sqlx::Result<Vec<StoredIssue>> {
    sqlx::query!(
        "SELECT * FROM issues WHERE tracker_id = $1 AND wants_answer AND state = 'open' AND NOT is_muted
         ORDER BY number DESC LIMIT $2",
        tracker.0,
        limit
    )
    .map(|row| stored_issue!(row))
    .fetch_all(db)
    .await
}

/// Whether the answer could still change within moments: a new file is yet to be fetched, or a new
/// crash to be read against source. Neither is waited for longer than five minutes.
pub async fn is_being_read(db: &mut Db, id: IssueId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (
             SELECT FROM issue_files WHERE issue_id = $1 AND failures = 0 AND due_at > now() - interval '5 minutes'
         ) OR EXISTS (
             SELECT FROM issue_texts t JOIN reports p ON p.id = t.report_id JOIN crashes c USING (report_id)
             JOIN source_readings r ON (r.group_id, r.stack_hash, r.release) = (c.group_id, c.stack_hash, coalesce(c.release, ''))
             WHERE t.issue_id = $1 AND p.received_at > now() - interval '5 minutes'
               AND (r.read_at IS NULL OR r.needs_review OR r.generation <= 0)
               AND EXISTS (SELECT FROM repositories WHERE project_id = r.project_id AND state <> 'failed')
         ) AS "is_being_read!""#,
        id.0
    )
    .fetch_one(db)
    .await
}

pub async fn save_draft(db: &mut Db, id: IssueId, draft: Option<&str>) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issues SET draft = $2 WHERE id = $1 AND wants_answer",
        id.0,
        draft
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Saves how far posting got.
pub async fn save_comment(db: &mut Db, issue: &StoredIssue) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issues SET marker = $2, comment_id = $3, posted = $4, is_muted = $5, labelled = $6 WHERE id = $1",
        issue.id.0,
        issue.marker,
        issue.comment_id,
        issue.posted,
        issue.is_muted,
        &issue.labelled
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Our comment on an issue: posted, or what would be.
#[derive(Serialize, ToSchema)]
pub struct TrackerComment {
    pub number: i64,
    pub title: String,
    pub url: Option<String>,
    /// Markdown.
    pub body: String,
    pub is_posted: bool,
}

pub async fn comments(db: &mut Db, tracker: TrackerId) -> sqlx::Result<Vec<TrackerComment>> {
    sqlx::query_as!(
        TrackerComment,
        r#"SELECT number, title, url, c.body AS "body!", c.is_posted AS "is_posted!" FROM issues i, LATERAL (
             SELECT draft AS body, draft IS NOT DISTINCT FROM posted AS is_posted
             WHERE wants_answer AND draft IS NOT NULL AND NOT is_muted
             UNION ALL SELECT body, is_posted FROM regression_notices WHERE issue_id = i.id
         ) c WHERE tracker_id = $1 AND gone_at IS NULL ORDER BY updated_at DESC, number DESC LIMIT 100"#,
        tracker.0
    )
    .fetch_all(db)
    .await
}
