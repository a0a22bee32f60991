//! The lines at which a group's crashes failed. They tell two bugs under one fingerprint apart.

use std::collections::HashMap;

use sqlx::types::Json;

use crate::model::code::Lineage;
use crate::model::{CrashId, CulpritLine, GroupId};
use crate::store::{Db, column};

/// The columns of a crash that make a [`CulpritLine`].
struct LineRow {
    group_id: GroupId,
    culprit_line: Option<i32>,
    release: Option<String>,
    module_version: Option<String>,
    lineage: Option<Json<Lineage>>,
}

impl From<LineRow> for CulpritLine {
    fn from(row: LineRow) -> Self {
        Self {
            number: row.culprit_line,
            release: row.release,
            module_version: row.module_version,
            statement: row.lineage.map(|it| it.0),
        }
    }
}

/// For each group, the few of its lines that bear on the given one: that of its first crash, that
/// of its last, this very line if it has it, and one in this version if it has any. Where the
/// given line has a statement, also one with that statement and one with any other.
pub async fn beside(
    db: &mut Db,
    wanted: &[(GroupId, &CulpritLine)],
) -> sqlx::Result<HashMap<GroupId, Vec<CulpritLine>>> {
    let mut lines = HashMap::<_, Vec<_>>::new();
    if wanted.is_empty() {
        return Ok(lines);
    }
    // The zeros select the index `crashes_by_line`.
    let rows = sqlx::query_as!(
        LineRow,
        r#"SELECT w.id AS "group_id!: GroupId", culprit_line, release, module_version, NULL::jsonb AS "lineage: _"
           FROM unnest($1::bigint[], $2::text[], $3::integer[]) AS w (id, version, line), LATERAL (
               (SELECT 1 AS rank, culprit_line, release, module_version FROM crashes
                WHERE group_id = w.id ORDER BY occurred_at LIMIT 1)
               UNION ALL
               (SELECT 2, culprit_line, release, module_version FROM crashes
                WHERE group_id = w.id ORDER BY occurred_at DESC LIMIT 1)
               UNION ALL
               (SELECT 3, culprit_line, release, module_version FROM crashes
                WHERE group_id + 0 = w.id AND coalesce(module_version, release, '') = w.version
                  AND culprit_line = w.line LIMIT 1)
               UNION ALL
               (SELECT 4, culprit_line, release, module_version FROM crashes
                WHERE group_id + 0 = w.id AND coalesce(module_version, release, '') = w.version
                  AND culprit_line IS NOT NULL ORDER BY culprit_line LIMIT 1)
           ) AS found ORDER BY rank"#,
        column(wanted, |pair| pair.0) as _,
        column(wanted, |pair| pair.1.version()) as _,
        column(wanted, |pair| pair.1.number) as _
    );
    let rows = rows.fetch_all(&mut *db).await?;
    for row in with_statements(db, wanted).await?.into_iter().chain(rows) {
        let (known, line): (_, CulpritLine) = (lines.entry(row.group_id).or_default(), row.into());
        let says_no_more = |it: &CulpritLine| {
            (it.number, it.version()) == (line.number, line.version())
                && (line.statement.is_none() || line.statement == it.statement)
        };
        if !known.iter().any(says_no_more) {
            known.push(line);
        }
    }
    Ok(lines)
}

/// A crash that has just arrived has no statement yet, so submitting costs no query here.
async fn with_statements(
    db: &mut Db,
    wanted: &[(GroupId, &CulpritLine)],
) -> sqlx::Result<Vec<LineRow>> {
    let wanted = wanted
        .iter()
        .filter_map(|(group, line)| Some((*group, line.statement.as_ref()?)));
    let wanted = Vec::from_iter(wanted);
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        LineRow,
        r#"SELECT DISTINCT ON (w.id, lineage ->> 'statement_id' = w.statement)
               group_id, line AS culprit_line, nullif(release, '') AS release, module_version, lineage
           FROM unnest($1::bigint[], $2::text[]) AS w (id, statement) JOIN source_readings ON group_id = w.id
           WHERE lineage IS NOT NULL ORDER BY w.id, lineage ->> 'statement_id' = w.statement, first_seen"#,
        column(&wanted, |pair| pair.0) as _,
        column(&wanted, |pair| pair.1.statement_id.as_str()) as _
    )
    .fetch_all(db)
    .await
}

/// The line of each group's first crash, which is its sample.
pub async fn firsts(
    db: &mut Db,
    groups: &[GroupId],
) -> sqlx::Result<HashMap<GroupId, CulpritLine>> {
    let rows = sqlx::query_as!(
        LineRow,
        r#"SELECT g.id AS "group_id!: GroupId", culprit_line, release, module_version, (
               SELECT lineage FROM source_readings
               WHERE (group_id, stack_hash, release) = (g.id, c.stack_hash, coalesce(c.release, ''))
           ) AS "lineage: _"
           FROM unnest($1::bigint[]) AS g (id), LATERAL (
               SELECT culprit_line, release, module_version, stack_hash FROM crashes
               WHERE group_id = g.id ORDER BY occurred_at LIMIT 1
           ) AS c"#,
        groups as _
    );
    Ok((rows
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| (row.group_id, row.into())))
    .collect())
}

/// All of a group's crashes in sets that have one stack and one release, the earliest set first.
pub async fn of_group(
    db: &mut Db,
    group: GroupId,
) -> sqlx::Result<Vec<(CulpritLine, Vec<CrashId>)>> {
    sqlx::query!(
        r#"SELECT culprit_line, release, module_version, array_agg(id) AS "ids!: Vec<CrashId>", (
               SELECT lineage FROM source_readings
               WHERE (group_id, stack_hash, release) = ($1, c.stack_hash, coalesce(c.release, ''))
           ) AS "lineage: Json<Lineage>"
           FROM crashes c WHERE group_id = $1 GROUP BY stack_hash, 1, 2, 3 ORDER BY min(occurred_at), min(id)"#,
        group.0
    )
    .map(|row| {
        let line = LineRow {
            group_id: group,
            culprit_line: row.culprit_line,
            release: row.release,
            module_version: row.module_version,
            lineage: row.lineage,
        };
        (line.into(), row.ids)
    })
    .fetch_all(db)
    .await
}
