//! The stored crashes that stand for a crash loop, and take the counts of its other crashes.

use std::collections::HashMap;

use sqlx::types::Json;

use super::counts;
use super::delta::{Changes, Countable, tally_of};
use super::stacks::StackKey;
use crate::model::{CrashId, GroupId, ProjectId, ReportId, Tally};
use crate::store::source::queue::{self, Arrived};
use crate::store::{Locked, column, to_json};

/// The newest stored crash with one sample key.
pub struct Sample {
    pub report_id: ReportId,
    pub report_public_id: String,
    pub group_id: Option<GroupId>,
    /// How many stored crashes have its key.
    pub peers: i64,
    id: CrashId,
    tally: Tally,
    stack_hash: Vec<u8>,
    release: Option<String>,
    module_version: Option<String>,
    go_version: Option<String>,
}

/// By key. A key that no crash has is left out.
pub async fn newest(db: &mut Locked, keys: &[i64]) -> sqlx::Result<HashMap<i64, Sample>> {
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    // `+ 0` keeps the planner from walking all crashes from the newest.
    let found = sqlx::query!(
        r#"SELECT k.key AS "key!", id, report_id, group_id, occurred_at, tally, stack_hash, release, module_version,
               go_version, peers AS "peers!", (SELECT public_id FROM reports WHERE id = report_id) AS "report_public_id!"
           FROM (SELECT DISTINCT unnest($1::bigint[])) AS k (key), LATERAL (
               SELECT id, report_id, group_id, occurred_at, tally, stack_hash, release, module_version, go_version,
                   count(*) OVER () AS peers
               FROM crashes WHERE sample_key = k.key ORDER BY id + 0 DESC LIMIT 1
           ) AS c"#,
        keys
    )
    .map(|row| {
        let sample = Sample {
            report_id: row.report_id,
            report_public_id: row.report_public_id,
            group_id: row.group_id,
            peers: row.peers,
            id: row.id,
            tally: tally_of(row.tally, row.occurred_at),
            stack_hash: row.stack_hash,
            release: row.release,
            module_version: row.module_version,
            go_version: row.go_version,
        };
        (row.key, sample)
    });
    Ok(found.fetch_all(&mut **db).await?.into_iter().collect())
}

/// Adds to each sample, and to the counts, the tally of crashes that are not stored themselves.
pub async fn fold(db: &mut Locked, additions: &[(&Sample, Tally)]) -> sqlx::Result<()> {
    if additions.is_empty() {
        return Ok(());
    }
    let sums = column(additions, |(sample, more)| {
        let mut sum = sample.tally.clone();
        sum.absorb(more);
        sum
    });
    let is_source_read = sqlx::query_scalar!(
        r#"WITH folded AS (
               UPDATE crashes c SET occurred_at = first, last_at = later, tally = sum::jsonb
               FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[], $4::text[]) AS s (id, first, later, sum)
               WHERE c.id = s.id
           )
           SELECT EXISTS (SELECT FROM repositories) OR EXISTS (SELECT FROM module_proxy) AS "it!""#,
        column(additions, |(sample, _)| sample.id) as _,
        &column(&sums, |sum| sum.first),
        column(&sums, Tally::later) as _,
        &column(&sums, to_json),
    )
    .fetch_one(&mut **db)
    .await?;
    if is_source_read {
        let arrived = additions.iter().filter_map(|(sample, more)| {
            Some(Arrived {
                key: StackKey::new(
                    sample.group_id?,
                    &sample.stack_hash,
                    sample.release.as_deref(),
                ),
                counted_span: Some((more.first, more.last)),
                module_version: sample.module_version.as_deref(),
            })
        });
        queue::add(db, &Vec::from_iter(arrived)).await?;
    }
    let mut changes = Changes::default();
    for (sample, more) in additions {
        let crash = Countable {
            group_id: sample.group_id,
            counted: true,
            occurred_at: more.first,
            tally: Some(Json(more.clone())),
            release: sample.release.clone(),
            module_version: sample.module_version.clone(),
            go_version: sample.go_version.clone(),
        };
        changes.count(crash, 1);
    }
    counts::apply(db, &changes).await
}

/// Which of these idempotency keys a stored report has.
pub async fn taken_keys(
    db: &mut Locked,
    keys: &[(ProjectId, &str)],
) -> sqlx::Result<Vec<(ProjectId, String)>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    // `OFFSET 0` makes this look each key up. A join may read all of a project's reports.
    sqlx::query!(
        r#"SELECT project AS "project!: ProjectId", key AS "key!" FROM unnest($1::bigint[], $2::text[]) AS k (project, key)
           WHERE EXISTS (SELECT FROM reports WHERE project_id = project AND idempotency_key = key OFFSET 0)"#,
        column(keys, |pair| pair.0) as _,
        column(keys, |pair| pair.1) as _,
    )
    .map(|row| (row.project, row.key))
    .fetch_all(&mut **db)
    .await
}
