//! The crashes of reports. Whoever changes them keeps `counts` in step.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection};

use super::column;
use super::stacks::{self, Packed};
use crate::crash::Crash;

/// A crash ready to be stored, all but its report and group.
pub struct CrashColumns {
    pub release: Option<String>,
    pub release_origin: Option<&'static str>,
    pub go_version: Option<String>,
    pub module_version: Option<String>,
    pub culprit_line: Option<i32>,
    pub caller: Option<String>,
    pub packed: Packed,
    pub goroutines: Option<String>,
    pub source_text: Option<String>,
}

/// Which projects held a crash's cluster, and related ones, when it arrived.
#[derive(Debug, Clone, Default, FromRow)]
pub struct Arrival {
    pub known_in: Vec<i64>,
    pub similar_in: Vec<i64>,
}

pub struct NewCrash<'a> {
    pub report_id: i64,
    pub position: i32,
    pub group_id: Option<i64>,
    pub counted: bool,
    pub occurred_at: DateTime<Utc>,
    pub arrival: Arrival,
    pub columns: &'a CrashColumns,
}

/// Needs the lock.
pub async fn insert(db: &mut PgConnection, crashes: &[NewCrash<'_>]) -> sqlx::Result<Vec<i64>> {
    // `unnest` flattens nested arrays, so each row's array travels as its literal.
    let literal = |ids: &[i64]| format!("{{{}}}", column(ids, i64::to_string).join(","));
    let inserted: Vec<(i64, Option<Vec<u8>>)> = sqlx::query_as(
        "INSERT INTO crashes (report_id, position, group_id, counted, occurred_at, release, release_origin,
             go_version, module_version, culprit_line, caller, detail, goroutines, source_text, known_in, similar_in,
             stack_hash)
         SELECT unnest($1::bigint[]), unnest($2::integer[]), unnest($3::bigint[]), unnest($4::boolean[]),
             unnest($5::timestamptz[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
             unnest($9::text[]), unnest($10::integer[]), unnest($11::text[]), unnest($12::text[]),
             unnest($13::text[]), unnest($14::text[]), unnest($15::text[])::bigint[], unnest($16::text[])::bigint[],
             unnest($17::bytea[])
         RETURNING id, nullif(stack_hash, (SELECT hash FROM stacks WHERE hash = stack_hash))",
    )
    .bind(column(crashes, |crash| crash.report_id))
    .bind(column(crashes, |crash| crash.position))
    .bind(column(crashes, |crash| crash.group_id))
    .bind(column(crashes, |crash| crash.counted))
    .bind(column(crashes, |crash| crash.occurred_at))
    .bind(column(crashes, |crash| &crash.columns.release))
    .bind(column(crashes, |crash| crash.columns.release_origin))
    .bind(column(crashes, |crash| &crash.columns.go_version))
    .bind(column(crashes, |crash| &crash.columns.module_version))
    .bind(column(crashes, |crash| crash.columns.culprit_line))
    .bind(column(crashes, |crash| &crash.columns.caller))
    .bind(column(crashes, |crash| &crash.columns.packed.detail))
    .bind(column(crashes, |crash| &crash.columns.goroutines))
    .bind(column(crashes, |crash| &crash.columns.source_text))
    .bind(column(crashes, |crash| literal(&crash.arrival.known_in)))
    .bind(column(crashes, |crash| literal(&crash.arrival.similar_in)))
    .bind(column(crashes, |crash| &crash.columns.packed.stack_hash))
    .fetch_all(&mut *db)
    .await?;
    let (ids, new_hashes): (Vec<_>, Vec<_>) = inserted.into_iter().unzip();
    let new_hashes: HashSet<_> = new_hashes.into_iter().flatten().collect();
    if !new_hashes.is_empty() {
        let mut new = column(crashes, |crash| &crash.columns.packed);
        new.retain(|packed| new_hashes.contains(&packed.stack_hash));
        stacks::insert(db, &new).await?;
    }
    Ok(ids)
}

#[derive(FromRow)]
pub struct StoredCrash {
    pub id: i64,
    pub report_id: i64,
    pub group_id: Option<i64>,
    pub counted: bool,
    pub release: Option<String>,
    pub release_origin: Option<String>,
    #[sqlx(flatten)]
    pub arrival: Arrival,
    #[sqlx(flatten)]
    pub packed: Packed,
    pub goroutines: Option<String>,
    pub source_text: Option<String>,
}

impl StoredCrash {
    /// The whole crash, by built-in rules alone.
    pub fn crash(&self) -> sqlx::Result<Crash> {
        let mut crash = self.packed.unpack()?;
        if let Some(goroutines) = &self.goroutines {
            crash.goroutines = super::from_json(goroutines)?;
        }
        Ok(crash)
    }
}

pub async fn of_reports(db: &mut PgConnection, reports: &[i64]) -> sqlx::Result<Vec<StoredCrash>> {
    sqlx::query_as(
        "SELECT *, (SELECT frames FROM stacks WHERE hash = stack_hash)
         FROM crashes WHERE report_id = ANY ($1) ORDER BY report_id, position",
    )
    .bind(reports)
    .fetch_all(db)
    .await
}

pub async fn ids_of_reports(db: &mut PgConnection, reports: &[i64]) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar("SELECT id FROM crashes WHERE report_id = ANY ($1)")
        .bind(reports)
        .fetch_all(db)
        .await
}

/// The oldest crash of a group.
pub async fn first_of_group(db: &mut PgConnection, group: i64) -> sqlx::Result<Option<Crash>> {
    let packed: Option<Packed> = sqlx::query_as(
        "SELECT detail, stack_hash, (SELECT frames FROM stacks WHERE hash = stack_hash)
         FROM crashes WHERE group_id = $1 ORDER BY occurred_at LIMIT 1",
    )
    .bind(group)
    .fetch_optional(db)
    .await?;
    packed.as_ref().map(Packed::unpack).transpose()
}

/// A crash's id and the columns that a split by site looks at.
#[derive(FromRow)]
pub struct CrashSite {
    pub id: i64,
    pub release: Option<String>,
    pub culprit_line: Option<i32>,
    pub caller: Option<String>,
}

pub async fn sites_of_group(db: &mut PgConnection, group: i64) -> sqlx::Result<Vec<CrashSite>> {
    sqlx::query_as("SELECT id, release, culprit_line, caller FROM crashes WHERE group_id = $1")
        .bind(group)
        .fetch_all(db)
        .await
}

#[derive(FromRow)]
pub struct SiteTally {
    pub release: Option<String>,
    pub culprit_line: Option<i32>,
    pub caller: Option<String>,
    pub crashes: i64,
}

/// Counts a group's latest 2,000 crashes by site.
pub async fn tally_recent_sites(db: &mut PgConnection, group: i64) -> sqlx::Result<Vec<SiteTally>> {
    sqlx::query_as(
        "SELECT release, culprit_line, caller, count(*) AS crashes FROM (
             SELECT release, culprit_line, caller FROM crashes WHERE group_id = $1
             ORDER BY occurred_at DESC LIMIT 2000
         ) AS recent GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
    )
    .bind(group)
    .fetch_all(db)
    .await
}

pub async fn set_group(db: &mut PgConnection, crashes: &[i64], group: i64) -> sqlx::Result<()> {
    sqlx::query("UPDATE crashes SET group_id = $2 WHERE id = ANY ($1)")
        .bind(crashes)
        .bind(group)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn keep_source(db: &mut PgConnection, crash: i64, source_text: &str) -> sqlx::Result<()> {
    sqlx::query("UPDATE crashes SET source_text = $2 WHERE id = $1")
        .bind(crash)
        .bind(source_text)
        .execute(db)
        .await?;
    Ok(())
}

/// Gives the groups that lost a crash. Needs the lock.
pub async fn delete(db: &mut PgConnection, crashes: &[i64]) -> sqlx::Result<Vec<i64>> {
    let (groups, hashes): (Vec<i64>, Vec<Vec<u8>>) = sqlx::query_as(
        "WITH gone AS (DELETE FROM crashes WHERE id = ANY ($1) RETURNING group_id, stack_hash)
         SELECT ARRAY(SELECT DISTINCT group_id FROM gone WHERE group_id IS NOT NULL),
             ARRAY(SELECT DISTINCT stack_hash FROM gone)",
    )
    .bind(crashes)
    .fetch_one(&mut *db)
    .await?;
    stacks::delete_if_unused(db, &hashes).await?;
    Ok(groups)
}
