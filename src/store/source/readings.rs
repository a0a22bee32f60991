//! What was read from source, for each stack of a group.

use chrono::{DateTime, Utc};
use sqlx::types::Json;

use super::queue::Due;
use crate::model::code::{Lineage, SourceReading};
use crate::model::{ClusterId, GroupId, ProjectSet, Revisions, Share, Sighting};
use crate::store::ingest::stacks::StackKey;
use crate::store::{Db, Locked, column, from_json, to_json};

/// All that comes of reading one stack.
#[derive(Default)]
pub struct Findings {
    pub reading: SourceReading,
    pub revisions: Option<Revisions>,
    pub lineage: Option<Lineage>,
    /// A crash after this could be from a tag that was ruled out as too young.
    pub holds_until: Option<DateTime<Utc>>,
    /// Why some or all of it could not be read.
    pub error: Option<String>,
}

/// The stack stays due if it was made due again, or seen too late, while it was being read.
pub async fn save(
    db: &mut Locked,
    due: &Due,
    generation: i64,
    found: &Findings,
) -> sqlx::Result<()> {
    let reading = &found.reading;
    let files = reading.code.iter().flat_map(|code| {
        let callers = code.excerpts.iter().map(|it| it.file.as_str());
        callers.chain([code.file.as_str(), code.file_now.as_str()])
    });
    let share = sqlx::query_as!(
        Share,
        "UPDATE source_readings r SET read_at = now(), holds_until = $6, reading = $7, error = $8, statement = $9,
             is_likely_fixed = $10, has_dependency = $11, files = $12, revisions = $13, lineage = $14, line = $15,
             needs_review = needs_review OR lineage IS DISTINCT FROM $14,
             generation = CASE WHEN generation = $4 AND (last_seen > $6) IS NOT TRUE THEN $5 ELSE generation END
         FROM groups g WHERE (group_id, stack_hash, release) = ($1, $2, $3) AND g.id = $1
         RETURNING g.cluster_id, g.project_id",
        due.key.group_id.0,
        due.key.stack_hash,
        due.key.release,
        due.generation,
        generation,
        found.holds_until,
        to_json(reading),
        found.error,
        reading.statement(),
        reading.is_likely_fixed(),
        due.crash.culprit.as_ref().is_some_and(|it| it.module_version.is_some()),
        Vec::from_iter(files) as _,
        found.revisions.as_ref().map(Json) as _,
        found.lineage.as_ref().map(Json) as _,
        reading.code.as_ref().and_then(|code| i32::try_from(code.line).ok()),
    )
    .fetch_optional(&mut **db)
    .await?;
    db.unsettled.extend(share);
    Ok(())
}

/// A stack's row.
pub struct Stored {
    /// `None` until it is first read.
    pub reading: Option<SourceReading>,
    pub revisions: Option<Revisions>,
    pub lineage: Option<Lineage>,
    pub error: Option<String>,
}

/// `None` for a stack that is not read against source.
pub async fn get(db: &mut Db, key: &StackKey) -> sqlx::Result<Option<Stored>> {
    sqlx::query!(
        "SELECT reading, revisions, lineage, error FROM source_readings WHERE (group_id, stack_hash, release) = ($1, $2, $3)",
        key.group_id.0,
        key.stack_hash,
        key.release
    )
    .try_map(|row| {
        Ok(Stored {
            reading: row.reading.as_deref().map(from_json).transpose()?,
            revisions: row.revisions.map(|it| it.0),
            lineage: row.lineage.map(|it| it.0),
            error: row.error,
        })
    })
    .fetch_optional(db)
    .await
}

/// Whether any of a report's crashes waits to be read, in a project whose repository can be.
pub async fn is_report_unread(db: &mut Db, report_public_id: &str) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (
               SELECT FROM crashes c JOIN source_readings r USING (group_id, stack_hash)
               WHERE report_id = (SELECT id FROM reports WHERE public_id = $1)
                 AND r.release = coalesce(c.release, '') AND read_at IS NULL
                 AND NOT EXISTS (SELECT FROM repositories WHERE project_id = r.project_id AND head IS NULL)
           ) AS "is_unread!""#,
        report_public_id
    )
    .fetch_one(db)
    .await
}

/// For each group, the statement of its latest crash, if it is in one of `projects`.
pub async fn latest_statements(
    db: &mut Db,
    groups: &[GroupId],
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Option<String>>> {
    sqlx::query_scalar!(
        "SELECT (
             SELECT statement FROM source_readings WHERE group_id = g.id AND passes(project_id, $2) AND (stack_hash, release) = (
                 SELECT stack_hash, coalesce(release, '') FROM crashes WHERE group_id = g.id ORDER BY occurred_at DESC LIMIT 1)
         ) FROM unnest($1::bigint[]) WITH ORDINALITY AS g (id, place) ORDER BY place",
        groups as _,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

/// For each report, the statement of its first crash, if it is in one of `projects`.
pub async fn first_statements(
    db: &mut Db,
    report_public_ids: &[&str],
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Option<String>>> {
    sqlx::query_scalar!(
        "SELECT (
             SELECT statement FROM source_readings WHERE passes(project_id, $2) AND (group_id, stack_hash, release) = (
                 SELECT group_id, stack_hash, coalesce(release, '') FROM crashes
                 WHERE report_id = (SELECT id FROM reports WHERE public_id = r.public_id) ORDER BY position LIMIT 1)
         ) FROM unnest($1::text[]) WITH ORDINALITY AS r (public_id, place) ORDER BY place",
        report_public_ids as _,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

/// Those of the shares whose stacks are all likely fixed.
pub async fn likely_fixed(db: &mut Db, shares: &[Share]) -> sqlx::Result<Vec<Share>> {
    // A page of wide clusters has thousands of shares. The first test spares a lookup for each.
    sqlx::query_as!(
        Share,
        r#"SELECT cluster AS "cluster_id!: ClusterId", project AS "project_id!: _"
           FROM unnest($1::bigint[], $2::bigint[]) AS s (cluster, project)
           WHERE (SELECT min(group_id) FROM source_readings WHERE is_likely_fixed) IS NOT NULL
             AND (SELECT is_likely_fixed(cluster, project) FROM (
                 SELECT FROM source_readings WHERE project_id = project ORDER BY generation LIMIT 1) AS has_source)"#,
        column(shares, |share| share.cluster_id) as _,
        column(shares, |share| share.project_id) as _,
    )
    .fetch_all(db)
    .await
}

/// The reading of a share's latest stack that is likely fixed.
pub async fn latest_likely_fixed(db: &mut Db, share: Share) -> sqlx::Result<Option<SourceReading>> {
    let reading = sqlx::query_scalar!(
        "SELECT reading FROM groups g JOIN source_readings r ON group_id = g.id
         WHERE cluster_id = $1 AND g.project_id = $2 AND r.is_likely_fixed ORDER BY last_seen DESC NULLS LAST LIMIT 1",
        share.cluster_id.0,
        share.project_id.0
    );
    let reading = reading.fetch_optional(db).await?.flatten();
    reading.as_deref().map(from_json).transpose()
}

/// A share's crashes as its project's repository places them: those with no release by their
/// stack, and the others where ancestry has something to say.
pub(in crate::store) async fn sightings(db: &mut Db, share: Share) -> sqlx::Result<Vec<Sighting>> {
    sqlx::query!(
        r#"SELECT nullif(release, '') AS release, CASE WHEN culprit_in_dependency THEN culprit_module END AS module,
               module_version, min(first_seen) AS "first!", max(last_seen) AS "last!", revisions
           FROM groups g JOIN source_readings ON group_id = g.id
           WHERE g.id = ANY (ARRAY(SELECT id FROM groups WHERE cluster_id = $1 AND project_id + 0 = $2))
             AND EXISTS (SELECT FROM repositories WHERE project_id = $2)
             AND first_seen IS NOT NULL AND (release = '' OR revisions IS NOT NULL)
           GROUP BY 1, 2, 3, 6"#,
        share.cluster_id.0,
        share.project_id.0
    )
    .map(|row| Sighting {
        release: row.release,
        module: row.module,
        module_version: row.module_version,
        first: row.first,
        last: row.last,
        revisions: row.revisions.map(|it| it.0),
    })
    .fetch_all(db)
    .await
}
