//! Issues' bodies and comments, and the reports made from them.

use chrono::{DateTime, Utc};

use crate::crash::Crash;
use crate::model::{ClusterId, CrashId, GroupId, IssueId, ReportId, TrackerId};
use crate::store::ingest::stacks::{self, StackKey};
use crate::store::{Db, Locked, column};

/// Stands for an issue's body where a comment's id is wanted.
pub const BODY: i64 = 0;
/// Stands for a body or a comment itself, where the id of one of its files is wanted.
pub const ITSELF: i64 = 0;

pub struct StoredText {
    pub issue_id: IssueId,
    pub comment_id: i64,
    pub file_id: i64,
    /// None once the comment is deleted.
    pub hash: Option<Vec<u8>>,
    pub updated_at: DateTime<Utc>,
    pub report_id: Option<ReportId>,
}

pub async fn get(
    db: &mut Db,
    issue: IssueId,
    comment: i64,
    file: i64,
) -> sqlx::Result<Option<StoredText>> {
    sqlx::query_as!(
        StoredText,
        "SELECT issue_id, comment_id, file_id, hash, updated_at, report_id FROM issue_texts
         WHERE issue_id = $1 AND comment_id = $2 AND file_id = $3",
        issue.0,
        comment,
        file
    )
    .fetch_optional(db)
    .await
}

pub async fn save(db: &mut Locked, text: &StoredText) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO issue_texts (issue_id, comment_id, hash, updated_at, report_id, file_id) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (issue_id, comment_id, file_id) DO UPDATE SET hash = $3, updated_at = $4, report_id = $5, seen_at = now()",
        text.issue_id.0,
        text.comment_id,
        text.hash,
        text.updated_at,
        text.report_id as _,
text.file_id
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Has the texts and files of an issue that gave a report read again, when each next comes by.
pub async fn outdate(db: &mut Locked, issue: IssueId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"WITH texts AS (
             UPDATE issue_texts SET hash = '' WHERE issue_id = $1 AND report_id IS NOT NULL RETURNING file_id
         ), files AS (
             UPDATE issue_files SET due_at = now(), failures = 0 WHERE id IN (SELECT file_id FROM texts)
         ) SELECT EXISTS (SELECT FROM texts) AS "has_any!""#,
        issue.0
    )
    .fetch_one(&mut **db)
    .await
}

/// Notes that these issues' comments are as they were, without a look at them.
pub async fn mark_unchanged(db: &mut Db, tracker: TrackerId, numbers: &[i64]) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issue_texts t SET seen_at = now() FROM issues i
         WHERE i.tracker_id = $1 AND i.number = ANY ($2) AND t.issue_id = i.id",
        tracker.0,
        numbers
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn report_ids(db: &mut Db, issue: IssueId) -> sqlx::Result<Vec<ReportId>> {
    sqlx::query_scalar!(
        r#"SELECT report_id AS "report_id!" FROM issue_texts WHERE issue_id = $1 AND report_id IS NOT NULL"#,
        issue.0
    )
    .fetch_all(db)
    .await
}

/// Notes that a listing showed these comments, given as issue number and id.
pub async fn mark_seen(
    db: &mut Db,
    tracker: TrackerId,
    comments: &[(i64, i64)],
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE issue_texts t SET seen_at = now() FROM issues i
         WHERE i.tracker_id = $1 AND t.issue_id = i.id
           AND (i.number, t.comment_id) IN (SELECT unnest($2::bigint[]), unnest($3::bigint[]))",
        tracker.0,
        &column(comments, |comment| comment.0),
        &column(comments, |comment| comment.1)
    )
    .execute(db)
    .await?;
    Ok(())
}

/// An issue's comments that gave a report or carry a file.
pub async fn reported_comments(
    db: &mut Db,
    tracker: TrackerId,
    number: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT t.comment_id FROM issues i JOIN issue_texts t ON t.issue_id = i.id
         WHERE i.tracker_id = $1 AND i.number = $2 AND t.comment_id <> 0 AND t.file_id = 0 AND (t.report_id IS NOT NULL
             OR EXISTS (SELECT FROM issue_files WHERE issue_id = i.id AND comment_id = t.comment_id))",
        tracker.0,
        number
    )
    .fetch_all(db)
    .await
}

/// A crash in one of an issue's texts.
pub struct IssueCrash {
    pub id: CrashId,
    pub report_id: ReportId,
    pub cluster_id: Option<ClusterId>,
    pub counted: bool,
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
    group_id: Option<GroupId>,
    stack_hash: Vec<u8>,
    detail: String,
    frames: String,
}

impl IssueCrash {
    pub fn stack(&self) -> Option<StackKey> {
        Some(StackKey::new(
            self.group_id?,
            &self.stack_hash,
            self.release.as_deref(),
        ))
    }

    /// By built-in rules alone.
    pub fn crash(&self) -> sqlx::Result<Crash> {
        stacks::unpack(&self.detail, &self.frames)
    }
}

/// In the order in which the issue shows them.
pub async fn crashes(db: &mut Db, issue: IssueId) -> sqlx::Result<Vec<IssueCrash>> {
    sqlx::query_as!(
        IssueCrash,
        r#"SELECT c.id, c.report_id, g.cluster_id AS "cluster_id?", c.counted, c.release, c.occurred_at,
             c.group_id, c.stack_hash, c.detail, (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
         FROM issue_texts t JOIN crashes c USING (report_id) LEFT JOIN groups g ON g.id = c.group_id
         WHERE t.issue_id = $1 ORDER BY t.comment_id <> 0, c.occurred_at, t.comment_id, t.file_id, c.position"#,
        issue.0
    )
    .fetch_all(db)
    .await
}

/// The issue that a report was made from.
pub async fn issue_of_report(db: &mut Db, report: ReportId) -> sqlx::Result<Option<IssueId>> {
    sqlx::query_scalar!(
        "SELECT issue_id FROM issue_texts WHERE report_id = $1",
        report.0
    )
    .fetch_optional(db)
    .await
}

/// The issues with more than one report, and a crash in one of `groups`.
pub async fn with_crashes_in(db: &mut Db, groups: &[GroupId]) -> sqlx::Result<Vec<IssueId>> {
    sqlx::query_scalar!(
        "SELECT DISTINCT t.issue_id FROM groups g JOIN crashes c ON c.group_id = g.id JOIN issue_texts t USING (report_id)
         WHERE g.id = ANY ($1) AND EXISTS (SELECT FROM trackers WHERE project_id = g.project_id)
           AND EXISTS (SELECT FROM issue_texts WHERE issue_id = t.issue_id AND report_id <> t.report_id)",
        groups as _
    )
    .fetch_all(db)
    .await
}
