//! Which stacks are to be read against source. Whatever makes one due also wakes its project's job.
//!
//! Stacks are read in projects with a repository and, with a module proxy, in groups whose culprit
//! is in a dependency.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use crate::crash::Crash;
use crate::model::{CrashId, GroupId, JobKind, ProjectId, Share};
use crate::store::ingest::stacks::{self, StackKey};
use crate::store::jobs::{self, NewJob};
use crate::store::{Db, Locked, column, to_json};

pub const JOB_SUMMARY: &str = "Read crashes against their source";

/// A crash that has just been stored.
pub struct Arrived<'a> {
    pub key: StackKey,
    /// Its first and last occurrence. `None` for a quotation.
    pub counted_span: Option<(DateTime<Utc>, DateTime<Utc>)>,
    pub module_version: Option<&'a str>,
}

/// A stack that is to be read.
pub struct Due {
    pub key: StackKey,
    pub generation: i64,
    pub last_seen: Option<DateTime<Utc>>,
    /// By built-in rules alone.
    pub crash: Crash,
    /// The fix that its project has recorded for its cluster.
    pub fixed_in: Vec<String>,
}

pub fn job_key(project: ProjectId) -> String {
    format!("{}:{}", JobKind::ReadSource, project.0)
}

pub async fn wake(
    db: &mut Locked,
    projects: impl IntoIterator<Item = ProjectId>,
) -> sqlx::Result<()> {
    if db.is_on_copies() {
        return Ok(());
    }
    for project_id in BTreeSet::from_iter(projects) {
        let kind = JobKind::ReadSource;
        let job = NewJob {
            channel_id: None,
            project_id,
            tracker_id: None,
            kind,
            key: job_key(project_id),
            summary: JOB_SUMMARY.to_owned(),
            // A task without data is written as its kind.
            task: to_json(&kind),
        };
        jobs::queue(db, &job).await?;
    }
    Ok(())
}

pub(in crate::store) async fn add(db: &mut Locked, crashes: &[Arrived<'_>]) -> sqlx::Result<()> {
    let due = sqlx::query!(
        r#"INSERT INTO source_readings AS r (group_id, stack_hash, release, project_id, first_seen, last_seen, module_version)
           SELECT c.group_id, stack_hash, release, g.project_id, min(first), max(last), max(module_version)
           FROM unnest($1::bigint[], $2::bytea[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::text[])
               AS c (group_id, stack_hash, release, first, last, module_version)
           JOIN groups g ON g.id = c.group_id
           WHERE EXISTS (SELECT FROM repositories WHERE project_id = g.project_id)
              OR (culprit_in_dependency AND EXISTS (SELECT FROM module_proxy))
           GROUP BY 1, 2, 3, 4
           ON CONFLICT (group_id, stack_hash, release) DO UPDATE SET
               first_seen = least(r.first_seen, excluded.first_seen), last_seen = greatest(r.last_seen, excluded.last_seen),
               generation = CASE WHEN excluded.last_seen > r.holds_until THEN least(r.generation, 0) - 1 ELSE r.generation END,
               revisions = CASE WHEN excluded.last_seen > r.holds_until THEN NULL ELSE r.revisions END
           RETURNING project_id, generation <= 0 AS "is_due!""#,
        column(crashes, |it| it.key.group_id) as _,
        column(crashes, |it| &it.key.stack_hash[..]) as _,
        column(crashes, |it| it.key.release.as_str()) as _,
        column(crashes, |it| it.counted_span.map(|span| span.0)) as _,
        column(crashes, |it| it.counted_span.map(|span| span.1)) as _,
        column(crashes, |it| it.module_version) as _,
    )
    .fetch_all(&mut **db)
    .await?;
    wake(
        db,
        due.iter().filter(|it| it.is_due).map(|it| it.project_id),
    )
    .await
}

pub(in crate::store) async fn keys_of(
    db: &mut Db,
    crashes: &[CrashId],
) -> sqlx::Result<Vec<StackKey>> {
    sqlx::query_as!(
        StackKey,
        r#"SELECT DISTINCT group_id AS "group_id!", stack_hash, coalesce(release, '') AS "release!"
           FROM crashes WHERE id = ANY ($1) AND group_id IS NOT NULL"#,
        crashes as _
    )
    .fetch_all(db)
    .await
}

/// Brings these rows in line with the crashes that exist, after some were moved, changed or deleted.
/// A stack that has moved to another group keeps its reading until it is read again.
pub(in crate::store) async fn recount(db: &mut Locked, keys: Vec<StackKey>) -> sqlx::Result<()> {
    let keys = Vec::from_iter(BTreeSet::from_iter(keys));
    if keys.is_empty() {
        return Ok(());
    }
    let due = sqlx::query!(
        r#"WITH found AS (
               SELECT k.*, g.project_id, any_crash.* FROM unnest($1::bigint[], $2::bytea[], $3::text[]) AS k (group_id, stack_hash, release)
               JOIN groups g ON g.id = k.group_id LEFT JOIN LATERAL (
                   SELECT true AS is_there, module_version FROM crashes
                   WHERE group_id = k.group_id AND stack_hash = k.stack_hash AND coalesce(release, '') = k.release LIMIT 1
               ) AS any_crash ON true
               WHERE EXISTS (SELECT FROM repositories WHERE project_id = g.project_id)
                  OR (culprit_in_dependency AND EXISTS (SELECT FROM module_proxy))
           ), earlier AS (
               SELECT DISTINCT ON (r.project_id, stack_hash, release) r.*
               FROM found JOIN source_readings r USING (group_id, stack_hash, release) WHERE read_at IS NOT NULL
           ), gone AS (
               DELETE FROM source_readings WHERE (group_id, stack_hash, release) IN (
                   SELECT group_id, stack_hash, release FROM found WHERE is_there IS NULL)
           )
           INSERT INTO source_readings AS r (group_id, stack_hash, release, project_id, module_version,
               read_at, reading, statement, is_likely_fixed, revisions, lineage, line, needs_review, first_seen, last_seen)
           SELECT f.group_id, stack_hash, release, project_id, f.module_version,
               read_at, reading, statement, is_likely_fixed IS TRUE, revisions, lineage, line, needs_review IS TRUE, (
                   SELECT occurred_at FROM crashes WHERE group_id = f.group_id AND stack_hash = f.stack_hash
                     AND coalesce(release, '') = f.release AND counted ORDER BY occurred_at LIMIT 1
               ), greatest((
                   SELECT occurred_at FROM crashes WHERE group_id = f.group_id AND stack_hash = f.stack_hash
                     AND coalesce(release, '') = f.release AND counted ORDER BY occurred_at DESC LIMIT 1
               ), (
                   SELECT last_at FROM crashes WHERE group_id = f.group_id AND stack_hash = f.stack_hash
                     AND coalesce(release, '') = f.release AND counted AND last_at IS NOT NULL ORDER BY last_at DESC LIMIT 1
               ))
           FROM found f LEFT JOIN earlier USING (project_id, stack_hash, release) WHERE is_there
           ON CONFLICT (group_id, stack_hash, release) DO UPDATE SET
               first_seen = excluded.first_seen, last_seen = excluded.last_seen, module_version = excluded.module_version,
               generation = CASE WHEN excluded.last_seen > r.holds_until THEN least(r.generation, 0) - 1 ELSE r.generation END,
               revisions = CASE WHEN excluded.last_seen > r.holds_until THEN NULL ELSE r.revisions END
           RETURNING project_id, generation <= 0 AS "is_due!""#,
        column(&keys, |key| key.group_id) as _,
        column(&keys, |key| &key.stack_hash[..]) as _,
        column(&keys, |key| key.release.as_str()) as _,
    )
    .fetch_all(&mut **db)
    .await?;
    wake(
        db,
        due.iter().filter(|it| it.is_due).map(|it| it.project_id),
    )
    .await
}

/// Has the project's job go through its stored crashes, and queue them.
pub async fn start_backlog(db: &mut Locked, project: ProjectId) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO source_backlog VALUES ($1) ON CONFLICT (project_id) DO UPDATE SET last_group_id = 0",
        project.0
    )
    .execute(&mut **db)
    .await?;
    wake(db, [project]).await
}

/// The stacks of the backlog's next groups, and the last of those groups. `None` with no backlog.
pub async fn next_of_backlog(
    db: &mut Db,
    project: ProjectId,
    groups: i64,
) -> sqlx::Result<Option<BacklogStep>> {
    let after = sqlx::query_scalar!(
        "SELECT last_group_id FROM source_backlog WHERE project_id = $1",
        project.0
    );
    let Some(after) = after.fetch_optional(&mut *db).await? else {
        return Ok(None);
    };
    let ids = sqlx::query_scalar!(
        "SELECT id FROM groups WHERE project_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        project.0,
        after.0,
        groups
    )
    .fetch_all(&mut *db)
    .await?;
    let keys = sqlx::query_as!(
        StackKey,
        r#"SELECT DISTINCT group_id AS "group_id!", stack_hash, coalesce(release, '') AS "release!"
           FROM crashes WHERE group_id = ANY ($1)"#,
        &ids as _
    )
    .fetch_all(db)
    .await?;
    let last = ids.last().copied();
    Ok(Some(BacklogStep { after, last, keys }))
}

pub struct BacklogStep {
    after: GroupId,
    last: Option<GroupId>,
    keys: Vec<StackKey>,
}

/// Queues a step's stacks. The backlog moves on unless it was started again meanwhile.
pub async fn take_step(db: &mut Locked, project: ProjectId, step: BacklogStep) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH ended AS (DELETE FROM source_backlog WHERE project_id = $1 AND last_group_id = $2 AND $3::bigint IS NULL)
         UPDATE source_backlog SET last_group_id = $3 WHERE project_id = $1 AND last_group_id = $2 AND $3 IS NOT NULL",
        project.0,
        step.after.0,
        step.last as _
    )
    .execute(&mut **db)
    .await?;
    recount(db, step.keys).await
}

/// Notes whether this server has a module proxy. A new one is set to work on the stored crashes.
pub async fn set_has_proxy(db: &mut Locked, has_proxy: bool) -> sqlx::Result<()> {
    let projects = sqlx::query_scalar!(
        "WITH removed AS (DELETE FROM module_proxy WHERE NOT $1),
              added AS (INSERT INTO module_proxy SELECT true WHERE $1 ON CONFLICT DO NOTHING RETURNING true)
         SELECT id FROM projects WHERE EXISTS (SELECT FROM added) AND NOT is_being_deleted",
        has_proxy
    )
    .fetch_all(&mut **db)
    .await?;
    for project in projects {
        renew_all(db, project).await?;
        start_backlog(db, project).await?;
    }
    Ok(())
}

/// Makes all of a project's stacks due.
pub async fn renew_all(db: &mut Locked, project: ProjectId) -> sqlx::Result<()> {
    let with_readings = sqlx::query_scalar!(
        "UPDATE projects SET source_generation = source_generation + 1
         WHERE id = $1 AND EXISTS (SELECT FROM source_readings WHERE project_id = $1) RETURNING id",
        project.0
    )
    .fetch_optional(&mut **db)
    .await?;
    wake(db, with_readings).await
}

/// Makes due the stacks that pass through one of these files, and those that fitted no revision.
pub async fn renew_in_files(
    db: &mut Locked,
    project: ProjectId,
    files: &[String],
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE source_readings SET generation = 0
         WHERE project_id = $1 AND generation > 0 AND (files && $2 OR files = '{}')",
        project.0,
        files
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Makes a share's stacks due, so that they are set against its new fix.
pub(in crate::store) async fn renew_share(db: &mut Locked, share: Share) -> sqlx::Result<()> {
    // The zero keeps the planner from reading all of a large project's groups.
    let projects = sqlx::query_scalar!(
        "UPDATE source_readings SET generation = least(generation, 0) - 1
         WHERE group_id = ANY (ARRAY(SELECT id FROM groups WHERE cluster_id = $1 AND project_id + 0 = $2))
         RETURNING project_id",
        share.cluster_id.0,
        share.project_id.0
    )
    .fetch_all(&mut **db)
    .await?;
    wake(db, projects).await
}

/// Makes due some stacks in dependencies that were read over a day ago, as new versions come out.
pub async fn renew_dependencies(db: &mut Locked, most: i64) -> sqlx::Result<()> {
    let projects = sqlx::query_scalar!(
        "UPDATE source_readings SET generation = 0 WHERE (group_id, stack_hash, release) IN (
             SELECT group_id, stack_hash, release FROM source_readings
             WHERE has_dependency AND read_at < now() - interval '1 day' AND generation > 0 LIMIT $1
         ) RETURNING project_id",
        most
    )
    .fetch_all(&mut **db)
    .await?;
    wake(db, projects).await
}

/// The project's generation, and its next stacks: those never read first, then the latest seen.
pub async fn next(db: &mut Db, project: ProjectId, most: i64) -> sqlx::Result<(i64, Vec<Due>)> {
    let generation = sqlx::query_scalar!(
        "SELECT source_generation FROM projects WHERE id = $1",
        project.0
    );
    let generation = generation.fetch_optional(&mut *db).await?.unwrap_or(0);
    let due = sqlx::query!(
        r#"SELECT r.group_id AS "group_id!: GroupId", r.stack_hash AS "stack_hash!", r.release AS "release!",
               generation AS "generation!", last_seen AS "last_seen?", frames, coalesce((
                   SELECT detail FROM crashes WHERE group_id = r.group_id AND stack_hash = r.stack_hash LIMIT 1
               ), '{}') AS "detail!", coalesce((
                   SELECT fixed_in FROM groups g JOIN cluster_projects USING (cluster_id, project_id) WHERE g.id = r.group_id
               ), '{}') AS "fixed_in!"
           FROM (
               SELECT group_id, stack_hash, release, generation, last_seen, read_at FROM source_readings
               WHERE project_id = $1 AND generation < $2
               ORDER BY read_at IS NOT NULL, last_seen DESC NULLS LAST LIMIT $3
           ) AS r JOIN stacks ON hash = stack_hash ORDER BY read_at IS NOT NULL, last_seen DESC NULLS LAST"#,
        project.0,
        generation,
        most
    )
    .try_map(|row| {
        Ok(Due {
            key: StackKey::new(row.group_id, &row.stack_hash, Some(&row.release)),
            generation: row.generation,
            last_seen: row.last_seen,
            crash: stacks::unpack(&row.detail, &row.frames)?,
            fixed_in: row.fixed_in,
        })
    })
    .fetch_all(db)
    .await?;
    Ok((generation, due))
}

/// Whether a group awaits review, and no stack is still to be read.
pub async fn is_review_due(db: &mut Db, project: ProjectId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM source_readings WHERE project_id = $1 AND needs_review) AND NOT EXISTS (
               SELECT FROM source_readings
               WHERE project_id = $1 AND generation < (SELECT source_generation FROM projects WHERE id = $1)
           ) AS "is_due!""#,
        project.0
    )
    .fetch_one(db)
    .await
}

/// The oldest group whose statements have changed since its cluster was chosen. It is marked as done.
pub async fn take_to_review(db: &mut Locked, project: ProjectId) -> sqlx::Result<Option<GroupId>> {
    sqlx::query_scalar!(
        "UPDATE source_readings SET needs_review = false WHERE needs_review
           AND group_id = (SELECT min(group_id) FROM source_readings WHERE project_id = $1 AND needs_review)
         RETURNING group_id",
        project.0
    )
    .fetch_optional(&mut **db)
    .await
}

/// How many of a project's stacks are still to be read or grouped again. A backlog counts as one.
pub async fn count(db: &mut Db, project: ProjectId) -> sqlx::Result<i64> {
    sqlx::query_scalar!(
        r#"SELECT (SELECT count(*) FROM source_backlog WHERE project_id = $1)
               + (SELECT count(*) FROM source_readings WHERE project_id = $1 AND generation < source_generation)
               + (SELECT count(*) FROM source_readings WHERE project_id = $1 AND needs_review AND generation + 0 >= source_generation)
               AS "due!"
           FROM (SELECT max(source_generation) AS source_generation FROM projects WHERE id = $1) AS project"#,
        project.0
    )
    .fetch_one(db)
    .await
}

pub async fn has_proxy(db: &mut Db) -> sqlx::Result<bool> {
    sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM module_proxy) AS "has_proxy!""#)
        .fetch_one(db)
        .await
}
