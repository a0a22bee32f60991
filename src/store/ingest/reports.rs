//! Submitted texts.

use chrono::{DateTime, Utc};
use sqlx::Executor;

use super::search_index::{index_reports, report_words};
use crate::model::{ProjectId, ProjectSet, ReportId};
use crate::store::{Db, Locked, column};

pub struct ReportRow<'a> {
    pub public_id: &'a str,
    pub project_id: ProjectId,
    pub text: &'a str,
    pub title: Option<&'a str>,
    pub source_url: Option<&'a str>,
    pub release: Option<&'a str>,
    pub crash_count: i32,
    pub redactions: String,
    pub notes: String,
    pub idempotency_key: Option<&'a str>,
    pub text_hash: Option<&'a [u8]>,
    pub occurred_at: DateTime<Utc>,
}

/// Gives the public id and id of each report, but for those whose idempotency key is taken.
pub async fn insert(
    db: &mut Locked,
    rows: &[ReportRow<'_>],
) -> sqlx::Result<Vec<(String, ReportId)>> {
    insert_rows(db, rows).await
}

/// Writes a large report in a transaction that will take the lock afterwards. Until then it must
/// hold nothing that others could wait for, so its project is checked at the commit, and its
/// idempotency key is left to [`claim_key`].
pub async fn insert_before_lock(db: &mut Db, row: ReportRow<'_>) -> sqlx::Result<ReportId> {
    db.execute("SET CONSTRAINTS reports_project_id_fkey DEFERRED")
        .await?;
    let inserted = insert_rows(
        db,
        &[ReportRow {
            idempotency_key: None,
            ..row
        }],
    )
    .await?;
    Ok(inserted.first().ok_or(sqlx::Error::RowNotFound)?.1)
}

/// False if another report of the project has the key.
pub async fn claim_key(db: &mut Locked, report: ReportId, key: &str) -> sqlx::Result<bool> {
    // `OFFSET 0` makes this look the key up in the one project. A join may search all projects' keys.
    let claimed = sqlx::query!(
        "UPDATE reports r SET idempotency_key = $2
         WHERE id = $1 AND NOT EXISTS (SELECT FROM reports WHERE project_id = r.project_id AND idempotency_key = $2 OFFSET 0)",
        report.0,
        key
    )
    .execute(&mut **db)
    .await?;
    Ok(claimed.rows_affected() == 1)
}

async fn insert_rows(db: &mut Db, rows: &[ReportRow<'_>]) -> sqlx::Result<Vec<(String, ReportId)>> {
    sqlx::query!(
        "INSERT INTO reports (public_id, project_id, text, title, source_url, release, crash_count,
             redactions, notes, idempotency_key, text_hash, occurred_at, search)
         SELECT public_id, project_id, text, title, source_url, release, crash_count,
             redactions, notes, idempotency_key, text_hash, occurred_at, array_to_tsvector(string_to_array(words, ' '))
         FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[],
             $7::integer[], $8::text[], $9::text[], $10::text[], $11::bytea[], $12::timestamptz[], $13::text[])
             AS given (public_id, project_id, text, title, source_url, release, crash_count,
                 redactions, notes, idempotency_key, text_hash, occurred_at, words)
         ON CONFLICT (project_id, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
         RETURNING public_id, id",
        column(rows, |row| row.public_id) as _,
        column(rows, |row| row.project_id) as _,
        column(rows, |row| row.text) as _,
        column(rows, |row| row.title) as _,
        column(rows, |row| row.source_url) as _,
        column(rows, |row| row.release) as _,
        &column(rows, |row| row.crash_count),
        column(rows, |row| row.redactions.as_str()) as _,
        column(rows, |row| row.notes.as_str()) as _,
        column(rows, |row| row.idempotency_key) as _,
        column(rows, |row| row.text_hash) as _,
        &column(rows, |row| row.occurred_at),
        column(rows, |row| report_words(row.title, Some(row.text), row.crash_count)) as _,
    )
    .map(|row| (row.public_id, row.id))
    .fetch_all(db)
    .await
}

/// A report without its text, which may be large.
pub struct Report {
    pub id: ReportId,
    pub public_id: String,
    pub project_id: ProjectId,
    pub text_bytes: Option<i32>,
    pub crash_count: i32,
    pub title: Option<String>,
    pub source_url: Option<String>,
    pub release: Option<String>,
    pub redactions: String,
    pub notes: String,
    pub text_hash: Option<Vec<u8>>,
    pub occurred_at: DateTime<Utc>,
}

macro_rules! select_reports {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            Report,
            "SELECT id, public_id, project_id, octet_length(text) AS text_bytes, crash_count, title, source_url,
                 release, redactions, notes, text_hash, occurred_at FROM reports " + $rest,
            $($argument)*
        )
    };
}

pub async fn by_public_id(
    db: &mut Db,
    id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Option<Report>> {
    select_reports!(
        "WHERE public_id = $1 AND in_set(project_id, $2)",
        id,
        projects.listed() as _
    )
    .fetch_optional(db)
    .await
}

pub async fn by_idempotency_key(
    db: &mut Db,
    project: ProjectId,
    key: &str,
) -> sqlx::Result<Report> {
    select_reports!(
        "WHERE project_id = $1 AND idempotency_key = $2",
        project.0,
        key
    )
    .fetch_one(db)
    .await
}

pub async fn after(db: &mut Db, id: ReportId, limit: i64) -> sqlx::Result<Vec<Report>> {
    select_reports!("WHERE id > $1 ORDER BY id LIMIT $2", id.0, limit)
        .fetch_all(db)
        .await
}

pub async fn text(db: &mut Db, id: ReportId) -> sqlx::Result<Option<String>> {
    Ok(texts(db, &[id]).await?.pop().map(|(_, text)| text))
}

/// The texts that retention has not dropped, by report.
pub async fn texts(db: &mut Db, ids: &[ReportId]) -> sqlx::Result<Vec<(ReportId, String)>> {
    sqlx::query!(
        r#"SELECT id, text AS "text!" FROM reports WHERE id = ANY ($1) AND text IS NOT NULL"#,
        ids as _
    )
    .map(|row| (row.id, row.text))
    .fetch_all(db)
    .await
}

pub async fn set_reading(
    db: &mut Locked,
    id: ReportId,
    crash_count: i32,
    notes: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE reports SET crash_count = $2, notes = $3 WHERE id = $1 AND (crash_count, notes) <> ($2, $3)",
        id.0,
        crash_count,
        notes
    )
    .execute(&mut **db)
    .await?;
    index_reports(db, &[id]).await
}

pub async fn set_release(db: &mut Locked, id: ReportId, release: Option<&str>) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE reports SET release = $2 WHERE id = $1",
        id.0,
        release
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Stores a report that was redacted again. A text that retention has dropped stays dropped.
pub async fn set_redacted(
    db: &mut Locked,
    report: &Report,
    text: Option<&str>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE reports SET text = CASE WHEN text IS NOT NULL THEN $2 END, title = $3, source_url = $4,
             redactions = $5, text_hash = $6
         WHERE id = $1",
        report.id.0,
        text,
        report.title,
        report.source_url,
        report.redactions,
        report.text_hash
    )
    .execute(&mut **db)
    .await?;
    index_reports(db, &[report.id]).await
}

pub async fn oldest_in_project(
    db: &mut Db,
    project: ProjectId,
    limit: i64,
) -> sqlx::Result<Vec<Report>> {
    select_reports!(
        "WHERE project_id = $1 ORDER BY received_at LIMIT $2",
        project.0,
        limit
    )
    .fetch_all(db)
    .await
}

/// Deletes reports that have no crashes left.
pub async fn delete(db: &mut Locked, ids: &[ReportId]) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM reports WHERE id = ANY ($1)", ids as _)
        .execute(&mut **db)
        .await?;
    Ok(())
}

/// Deletes a report that has no crashes left, and gives its public id to its `replacement`.
pub async fn replace(
    db: &mut Locked,
    report: ReportId,
    replacement: Option<ReportId>,
) -> sqlx::Result<()> {
    let public_id = sqlx::query_scalar!(
        "DELETE FROM reports WHERE id = $1 RETURNING public_id",
        report.0
    )
    .fetch_one(&mut **db)
    .await?;
    sqlx::query!(
        "UPDATE reports SET public_id = $2 WHERE id = $1",
        replacement as _,
        public_id
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Reports whose text has outlived its project's retention, or else `default_days`.
pub async fn past_retention(
    db: &mut Db,
    default_days: Option<i32>,
    limit: i64,
) -> sqlx::Result<Vec<ReportId>> {
    sqlx::query_scalar!(
        "SELECT r.id FROM projects p JOIN reports r ON r.project_id = p.id
         WHERE coalesce(p.retention_days, $1) IS NOT NULL AND r.text IS NOT NULL
           AND r.received_at < now() - make_interval(days => coalesce(p.retention_days, $1))
         LIMIT $2",
        default_days,
        limit
    )
    .fetch_all(db)
    .await
}

/// Notes go too, since they quote the text.
pub async fn drop_text(db: &mut Locked, id: ReportId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE reports SET text = NULL, notes = '[]' WHERE id = $1",
        id.0
    )
    .execute(&mut **db)
    .await?;
    index_reports(db, &[id]).await
}
