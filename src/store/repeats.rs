//! Stores the reports of a crash loop in one statement, where the general way takes six.

use sqlx::{FromRow, PgConnection};

use super::counts::count_changed;
use super::crashes::CrashColumns;
use super::groups::Group;
use super::reports::NewReport;
use super::{column, lock};

/// A report with one crash.
pub struct Single<'a> {
    pub report: NewReport<'a>,
    pub fingerprint: &'a str,
    pub crash: &'a CrashColumns,
}

#[derive(FromRow)]
pub struct Stored {
    /// Which of the reports it is.
    #[sqlx(try_from = "i32")]
    pub index: usize,
    pub report_id: i64,
    #[sqlx(flatten)]
    pub group: Group,
}

/// Takes the lock, and stores and counts the reports that the SQL function `lock_repeats` picks.
/// It leaves out the others, and those whose idempotency key is taken.
pub async fn insert(db: &mut PgConnection, singles: &[Single<'_>]) -> sqlx::Result<Vec<Stored>> {
    // Only the function may read tables: the statement itself began before it had the lock.
    sqlx::query_as(concat!(
        "WITH repeats AS (
             SELECT *, ($5::text[])[place] AS report_public_id, ($6::timestamptz[])[place] AS occurred_at
             FROM lock_repeats($1, $2, $3, $4)
         ), new_reports AS (
             INSERT INTO reports (public_id, project_id, occurred_at, crash_count, text, title, source_url,
                 release, redactions, notes, idempotency_key, text_hash)
             SELECT report_public_id, project_id, occurred_at, 1, ($7::text[])[place], ($8::text[])[place],
                 ($9::text[])[place], ($10::text[])[place], ($11::text[])[place], ($12::text[])[place],
                 ($13::text[])[place], ($14::bytea[])[place]
             FROM repeats
             ON CONFLICT (project_id, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
             RETURNING id, public_id
         ), changed AS (
             SELECT repeats.*, r.id AS report_id, 1 AS sign, ($15::text[])[place] AS release,
                 ($16::text[])[place] AS module_version, ($17::text[])[place] AS go_version
             FROM repeats JOIN new_reports r ON r.public_id = report_public_id
         ), new_crashes AS (
             INSERT INTO crashes (report_id, position, group_id, occurred_at, release, module_version, go_version,
                 known_in, similar_in, stack_hash, release_origin, culprit_line, caller, detail, goroutines)
             SELECT report_id, 0, group_id, occurred_at, release, module_version, go_version,
                 ARRAY[project_id], '{}', $4[place], ($18::text[])[place], ($19::integer[])[place],
                 ($20::text[])[place], ($21::text[])[place], ($22::text[])[place]
             FROM changed
         ), ",
        count_changed!(),
        " SELECT place - 1 AS index, report_id, group_id AS id, group_public_id AS public_id, project_id, cluster_id,
             cluster_public_id, $3[place] AS fingerprint, NULL::jsonb AS site, pinned, false AS has_fix
         FROM changed"
    ))
    .bind(lock::KEY)
    .bind(column(singles, |it| it.report.project_id))
    .bind(column(singles, |it| it.fingerprint))
    .bind(column(singles, |it| &it.crash.packed.stack_hash))
    .bind(column(singles, |it| it.report.public_id))
    .bind(column(singles, |it| it.report.occurred_at))
    .bind(column(singles, |it| it.report.text))
    .bind(column(singles, |it| it.report.title))
    .bind(column(singles, |it| it.report.source_url))
    .bind(column(singles, |it| it.report.release))
    .bind(column(singles, |it| &it.report.redactions))
    .bind(column(singles, |it| &it.report.notes))
    .bind(column(singles, |it| it.report.idempotency_key))
    .bind(column(singles, |it| it.report.text_hash))
    .bind(column(singles, |it| &it.crash.release))
    .bind(column(singles, |it| &it.crash.module_version))
    .bind(column(singles, |it| &it.crash.go_version))
    .bind(column(singles, |it| it.crash.release_origin))
    .bind(column(singles, |it| it.crash.culprit_line))
    .bind(column(singles, |it| &it.crash.caller))
    .bind(column(singles, |it| &it.crash.packed.detail))
    .bind(column(singles, |it| &it.crash.goroutines))
    .fetch_all(db)
    .await
}
