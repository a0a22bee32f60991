//! The lines at which a group's crashes failed. They tell two bugs under one fingerprint apart.

use std::collections::HashMap;

use crate::model::{CrashId, CulpritLine, GroupId};
use crate::store::{Db, column};

/// The columns of a crash that make a [`CulpritLine`].
struct LineRow {
    group_id: GroupId,
    culprit_line: Option<i32>,
    release: Option<String>,
    module_version: Option<String>,
}

impl From<LineRow> for CulpritLine {
    fn from(row: LineRow) -> Self {
        Self {
            number: row.culprit_line,
            release: row.release,
            module_version: row.module_version,
            statement: None,
        }
    }
}

/// For each group, the few of its lines that bear on the given one: that of its first crash, that
/// of its last, this very line if it has it, and one in this version if it has any.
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
        r#"SELECT w.id AS "group_id!: GroupId", culprit_line, release, module_version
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
    for row in rows.fetch_all(db).await? {
        let (known, line) = (lines.entry(row.group_id).or_default(), row.into());
        if !known.contains(&line) {
            known.push(line);
        }
    }
    Ok(lines)
}

/// The line of a group's first crash, which is its sample.
pub async fn first(db: &mut Db, group: GroupId) -> sqlx::Result<Option<CulpritLine>> {
    let found = beside(db, &[(group, &CulpritLine::default())]).await?;
    Ok(found.into_values().flatten().next())
}

/// All of a group's crashes in sets that have one stack and one release, the earliest set first.
pub async fn of_group(
    db: &mut Db,
    group: GroupId,
) -> sqlx::Result<Vec<(CulpritLine, Vec<CrashId>)>> {
    sqlx::query!(
        r#"SELECT culprit_line, release, module_version, array_agg(id) AS "ids!: Vec<CrashId>"
           FROM crashes WHERE group_id = $1 GROUP BY stack_hash, 1, 2, 3 ORDER BY min(occurred_at), min(id)"#,
        group.0
    )
    .map(|row| {
        let line = LineRow {
            group_id: group,
            culprit_line: row.culprit_line,
            release: row.release,
            module_version: row.module_version,
        };
        (line.into(), row.ids)
    })
    .fetch_all(db)
    .await
}
