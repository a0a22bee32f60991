//! The comments that tell a fixed issue that its crash is back.

use crate::model::{IssueId, new_public_id};
use crate::store::Db;

pub struct Notice {
    pub body: String,
    pub marker: String,
    /// Whether an attempt to post it was begun.
    pub is_tried: bool,
}

/// False if the issue has had such a notice since it was last closed.
pub async fn add(db: &mut Db, issue: IssueId, names_issue: bool, body: &str) -> sqlx::Result<bool> {
    let added = sqlx::query!(
        "WITH told AS (UPDATE issues SET came_back_in = NULL WHERE id = $1 AND came_back_in IS NOT NULL)
         INSERT INTO regression_notices (issue_id, fixed_at, names_issue, body, marker)
         SELECT id, coalesce(closed_at, created_at), $2, $3, $4 FROM issues WHERE id = $1 AND NOT EXISTS (
             SELECT FROM regression_notices WHERE issue_id = $1 AND names_issue AND fixed_at = closed_at)
         ON CONFLICT DO NOTHING",
        issue.0,
        names_issue,
        body,
        new_public_id()
    )
    .execute(db)
    .await?;
    Ok(added.rows_affected() == 1)
}

pub async fn unposted(db: &mut Db, issue: IssueId) -> sqlx::Result<Vec<Notice>> {
    sqlx::query_as!(
        Notice,
        "SELECT body, marker, is_tried FROM regression_notices WHERE issue_id = $1 AND NOT is_posted
         ORDER BY fixed_at, names_issue",
        issue.0
    )
    .fetch_all(db)
    .await
}

pub async fn note_attempt(
    db: &mut Db,
    issue: IssueId,
    notice: &Notice,
    is_posted: bool,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE regression_notices SET is_tried = true, is_posted = $3 WHERE issue_id = $1 AND marker = $2",
        issue.0,
        notice.marker,
        is_posted
    )
    .execute(db)
    .await?;
    Ok(())
}
