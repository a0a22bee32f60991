//! Submitted texts.

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection};

use super::ProjectSet;

pub struct NewReport<'a> {
    pub public_id: &'a str,
    pub project_id: i64,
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
    db: &mut PgConnection,
    reports: &[NewReport<'_>],
) -> sqlx::Result<Vec<(String, i64)>> {
    sqlx::query_as(
        "INSERT INTO reports (public_id, project_id, text, title, source_url, release, crash_count,
                              redactions, notes, idempotency_key, text_hash, occurred_at)
         SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[],
             $7::integer[], $8::text[], $9::text[], $10::text[], $11::bytea[], $12::timestamptz[])
         ON CONFLICT (project_id, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
         RETURNING public_id, id",
    )
    .bind(super::column(reports, |report| report.public_id))
    .bind(super::column(reports, |report| report.project_id))
    .bind(super::column(reports, |report| report.text))
    .bind(super::column(reports, |report| report.title))
    .bind(super::column(reports, |report| report.source_url))
    .bind(super::column(reports, |report| report.release))
    .bind(super::column(reports, |report| report.crash_count))
    .bind(super::column(reports, |report| &report.redactions))
    .bind(super::column(reports, |report| &report.notes))
    .bind(super::column(reports, |report| report.idempotency_key))
    .bind(super::column(reports, |report| report.text_hash))
    .bind(super::column(reports, |report| report.occurred_at))
    .fetch_all(db)
    .await
}

/// A report without its text, which may be large.
#[derive(FromRow)]
pub struct Report {
    pub id: i64,
    pub public_id: String,
    pub project_id: i64,
    pub text_bytes: Option<i32>,
    pub title: Option<String>,
    pub source_url: Option<String>,
    pub release: Option<String>,
    pub redactions: String,
    pub notes: String,
    pub text_hash: Option<Vec<u8>>,
    pub occurred_at: DateTime<Utc>,
}

macro_rules! select_reports {
    ($rest:literal) => {
        concat!(
            "SELECT id, public_id, project_id, octet_length(text) AS text_bytes, title, source_url,
                    release, redactions, notes, text_hash, occurred_at FROM reports ",
            $rest
        )
    };
}

pub async fn by_public_id(
    db: &mut PgConnection,
    id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Option<Report>> {
    sqlx::query_as(select_reports!(
        "WHERE public_id = $1 AND in_set(project_id, $2)"
    ))
    .bind(id)
    .bind(projects)
    .fetch_optional(db)
    .await
}

pub async fn by_idempotency_key(
    db: &mut PgConnection,
    project: i64,
    key: &str,
) -> sqlx::Result<Report> {
    sqlx::query_as(select_reports!(
        "WHERE project_id = $1 AND idempotency_key = $2"
    ))
    .bind(project)
    .bind(key)
    .fetch_one(db)
    .await
}

pub async fn after(db: &mut PgConnection, id: i64, limit: i64) -> sqlx::Result<Vec<Report>> {
    sqlx::query_as(select_reports!("WHERE id > $1 ORDER BY id LIMIT $2"))
        .bind(id)
        .bind(limit)
        .fetch_all(db)
        .await
}

pub async fn text(db: &mut PgConnection, id: i64) -> sqlx::Result<Option<String>> {
    let text = sqlx::query_scalar("SELECT text FROM reports WHERE id = $1")
        .bind(id)
        .fetch_optional(db)
        .await?;
    Ok(text.flatten())
}

/// The texts that retention has not dropped, by report.
pub async fn texts(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<Vec<(i64, String)>> {
    sqlx::query_as("SELECT id, text FROM reports WHERE id = ANY ($1) AND text IS NOT NULL")
        .bind(ids)
        .fetch_all(db)
        .await
}

pub async fn set_reading(
    db: &mut PgConnection,
    id: i64,
    crash_count: i32,
    notes: &str,
) -> sqlx::Result<()> {
    sqlx::query("UPDATE reports SET crash_count = $2, notes = $3 WHERE id = $1 AND (crash_count, notes) <> ($2, $3)")
        .bind(id)
        .bind(crash_count)
        .bind(notes)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn ids_in_project(
    db: &mut PgConnection,
    project: i64,
    limit: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar("SELECT id FROM reports WHERE project_id = $1 LIMIT $2")
        .bind(project)
        .bind(limit)
        .fetch_all(db)
        .await
}

/// Deletes reports that have no crashes left.
pub async fn delete(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM reports WHERE id = ANY ($1)")
        .bind(ids)
        .execute(db)
        .await?;
    Ok(())
}

/// Reports whose text has outlived its project's retention, or else `default_days`.
pub async fn past_retention(
    db: &mut PgConnection,
    default_days: Option<i32>,
    limit: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT r.id FROM projects p JOIN reports r ON r.project_id = p.id
         WHERE coalesce(p.retention_days, $1) IS NOT NULL AND r.text IS NOT NULL
           AND r.received_at < now() - make_interval(days => coalesce(p.retention_days, $1))
         LIMIT $2",
    )
    .bind(default_days)
    .bind(limit)
    .fetch_all(db)
    .await
}

/// Notes go too, since they quote the text.
pub async fn drop_text(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query("UPDATE reports SET text = NULL, notes = '[]' WHERE id = $1")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}
