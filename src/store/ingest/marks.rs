//! The marks by which occurrences are recognised when they are sent again.

use std::collections::BTreeMap;

use chrono::{DateTime, SubsecRound, Utc};

use crate::model::ReportId;
use crate::store::{Db, Locked, column};

/// Identifies one occurrence.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    /// A hash of where it came from. With `at`, it narrows the search to a row or two.
    pub source: i64,
    /// The time that its sender gave.
    pub at: DateTime<Utc>,
    pub hash: i64,
}

impl Mark {
    pub fn new(source: i64, at: DateTime<Utc>, hash: i64) -> Self {
        // PostgreSQL keeps microseconds.
        Self {
            source,
            at: at.trunc_subsecs(6),
            hash,
        }
    }
}

/// Marks that go in one row.
struct Span {
    first: DateTime<Utc>,
    last: DateTime<Utc>,
    hashes: Vec<i64>,
}

fn spans<Key: Ord>(marks: impl Iterator<Item = (Key, Mark)>) -> Vec<(Key, Span)> {
    let mut spans = BTreeMap::new();
    for (key, Mark { at, hash, .. }) in marks {
        let span = spans.entry(key).or_insert(Span {
            first: at,
            last: at,
            hashes: Vec::new(),
        });
        (span.first, span.last) = (span.first.min(at), span.last.max(at));
        span.hashes.push(hash);
    }
    Vec::from_iter(spans)
}

/// The stored hashes from the same sources and times as these marks.
pub async fn near(db: &mut Locked, marks: &[Mark]) -> sqlx::Result<Vec<i64>> {
    let spans = spans(marks.iter().map(|mark| (mark.source, *mark)));
    if spans.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query_scalar!(
        "SELECT marks FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS w (source, first, last)
         JOIN occurrence_marks m ON m.source = w.source AND last_at >= first AND first_at <= last",
        &column(&spans, |(source, _)| *source),
        &column(&spans, |(_, span)| span.first),
        &column(&spans, |(_, span)| span.last),
    );
    Ok(rows.fetch_all(&mut **db).await?.concat())
}

/// Keeps each mark with the report that counted it, so that deleting that report forgets it.
pub async fn add(db: &mut Locked, marks: &[(ReportId, Mark)]) -> sqlx::Result<()> {
    let spans = spans(
        marks
            .iter()
            .map(|&(report, mark)| ((report, mark.source), mark)),
    );
    if spans.is_empty() {
        return Ok(());
    }
    // `unnest` flattens nested arrays, so each row's array travels as its literal.
    let literal = |hashes: &[i64]| format!("{{{}}}", column(hashes, i64::to_string).join(","));
    sqlx::query!(
        "INSERT INTO occurrence_marks AS m (report_id, source, first_at, last_at, marks)
         SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::timestamptz[]), unnest($4::timestamptz[]),
             unnest($5::text[])::bigint[]
         ON CONFLICT (report_id, source) WHERE cardinality(marks) < 200 DO UPDATE SET marks = m.marks || excluded.marks,
             first_at = least(m.first_at, excluded.first_at), last_at = greatest(m.last_at, excluded.last_at), written_at = now()",
        column(&spans, |((report, _), _)| *report) as _,
        &column(&spans, |((_, source), _)| *source),
        &column(&spans, |(_, span)| span.first),
        &column(&spans, |(_, span)| span.last),
        &column(&spans, |(_, span)| literal(&span.hashes)),
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Forgets the marks that were written over 30 days ago.
pub async fn remove_expired(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM occurrence_marks WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM occurrence_marks WHERE written_at < now() - interval '30 days' FOR UPDATE SKIP LOCKED))"
    )
    .execute(db)
    .await?;
    Ok(())
}
