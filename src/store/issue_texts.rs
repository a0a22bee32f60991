//! Issues' bodies and comments, and the reports made from them.

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection};

/// Stands for an issue's body where a comment's id is wanted.
pub const BODY: i64 = 0;

#[derive(FromRow)]
pub struct StoredText {
    pub issue_id: i64,
    pub comment_id: i64,
    /// None once the comment is deleted.
    pub hash: Option<Vec<u8>>,
    pub updated_at: DateTime<Utc>,
    pub report_id: Option<i64>,
}

pub async fn get(
    db: &mut PgConnection,
    issue: i64,
    comment: i64,
) -> sqlx::Result<Option<StoredText>> {
    sqlx::query_as("SELECT * FROM issue_texts WHERE issue_id = $1 AND comment_id = $2")
        .bind(issue)
        .bind(comment)
        .fetch_optional(db)
        .await
}

pub async fn save(db: &mut PgConnection, text: &StoredText) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO issue_texts (issue_id, comment_id, hash, updated_at, report_id) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (issue_id, comment_id) DO UPDATE SET hash = $3, updated_at = $4, report_id = $5, seen_at = now()",
    )
    .bind(text.issue_id)
    .bind(text.comment_id)
    .bind(&text.hash)
    .bind(text.updated_at)
    .bind(text.report_id)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn report_ids(db: &mut PgConnection, issue: i64) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT report_id FROM issue_texts WHERE issue_id = $1 AND report_id IS NOT NULL",
    )
    .bind(issue)
    .fetch_all(db)
    .await
}

/// Deletes a report that has no crashes left, and gives its address to `heir`.
pub async fn hand_over(db: &mut PgConnection, report: i64, heir: Option<i64>) -> sqlx::Result<()> {
    let public_id: String =
        sqlx::query_scalar("DELETE FROM reports WHERE id = $1 RETURNING public_id")
            .bind(report)
            .fetch_one(&mut *db)
            .await?;
    sqlx::query("UPDATE reports SET public_id = $2 WHERE id = $1")
        .bind(heir)
        .bind(public_id)
        .execute(db)
        .await?;
    Ok(())
}

/// Notes that a listing showed these comments, given as issue number and id.
pub async fn mark_seen(
    db: &mut PgConnection,
    tracker: i64,
    comments: &[(i64, i64)],
) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE issue_texts t SET seen_at = now() FROM issues i
         WHERE i.tracker_id = $1 AND t.issue_id = i.id
           AND (i.number, t.comment_id) IN (SELECT unnest($2::bigint[]), unnest($3::bigint[]))",
    )
    .bind(tracker)
    .bind(super::column(comments, |comment| comment.0))
    .bind(super::column(comments, |comment| comment.1))
    .execute(db)
    .await?;
    Ok(())
}

/// An issue's comments that gave a report.
pub async fn reported_comments(
    db: &mut PgConnection,
    tracker: i64,
    number: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT t.comment_id FROM issues i JOIN issue_texts t ON t.issue_id = i.id
         WHERE i.tracker_id = $1 AND i.number = $2 AND t.comment_id <> 0 AND t.report_id IS NOT NULL",
    )
    .bind(tracker)
    .bind(number)
    .fetch_all(db)
    .await
}

/// A crash in one of an issue's texts.
#[derive(FromRow)]
pub struct IssueCrash {
    pub id: i64,
    pub report_id: i64,
    pub group_id: Option<i64>,
    pub cluster_id: Option<i64>,
    pub counted: bool,
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
    #[sqlx(flatten)]
    pub packed: super::stacks::Packed,
}

/// In the order in which the issue shows them.
pub async fn crashes(db: &mut PgConnection, issue: i64) -> sqlx::Result<Vec<IssueCrash>> {
    sqlx::query_as(
        "SELECT c.id, c.report_id, c.group_id, g.cluster_id, c.counted, c.release, c.occurred_at,
             c.detail, c.stack_hash, (SELECT frames FROM stacks WHERE hash = stack_hash)
         FROM issue_texts t JOIN crashes c USING (report_id) LEFT JOIN groups g ON g.id = c.group_id
         WHERE t.issue_id = $1 ORDER BY t.comment_id <> 0, c.occurred_at, t.comment_id, c.position",
    )
    .bind(issue)
    .fetch_all(db)
    .await
}

/// The caller keeps `counts` in step.
pub async fn set_counted(
    db: &mut PgConnection,
    crashes: &[i64],
    counted: bool,
) -> sqlx::Result<()> {
    sqlx::query("UPDATE crashes SET counted = $2 WHERE id = ANY ($1)")
        .bind(crashes)
        .bind(counted)
        .execute(db)
        .await?;
    Ok(())
}

/// The issue that a report was made from.
pub async fn issue_of_report(db: &mut PgConnection, report: i64) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar("SELECT issue_id FROM issue_texts WHERE report_id = $1")
        .bind(report)
        .fetch_optional(db)
        .await
}

/// The issues with a crash in `group` that counts as a quotation.
pub async fn quoting(db: &mut PgConnection, group: i64) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT DISTINCT t.issue_id FROM crashes c JOIN issue_texts t USING (report_id)
         WHERE c.group_id = $1 AND NOT c.counted",
    )
    .bind(group)
    .fetch_all(db)
    .await
}
