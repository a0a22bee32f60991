//! When each project first saw each of its releases. Releases that are no versions are ordered by it.

use super::delta::Delta;
use crate::model::{ProjectId, Share};
use crate::store::{Locked, column};

/// Call it once the crashes and `group_versions` have changed. Only a release's first crash, coming
/// or going, changes anything.
pub(super) async fn note(db: &mut Locked, deltas: &[Delta]) -> sqlx::Result<()> {
    let deltas: Vec<_> = deltas
        .iter()
        .filter(|delta| delta.release.is_some())
        .collect();
    if deltas.is_empty() {
        return Ok(());
    }
    // `+ 0` selects the index `crashes_by_versions`. By group, this would walk through a crash loop.
    let changed = sqlx::query!(
        r#"WITH delta AS (
               SELECT g.project_id, d.release, min(moment) FILTER (WHERE crashes > 0) AS won,
                   min(moment) FILTER (WHERE crashes < 0) AS lost
               FROM unnest($1::bigint[], $2::text[], $3::timestamptz[], $4::bigint[]) AS d (group_id, release, moment, crashes)
               JOIN groups g ON g.id = d.group_id GROUP BY 1, 2
           ), found AS (
               SELECT d.project_id, d.release, r.first_seen AS before, CASE WHEN lost <= r.first_seen AND (won > r.first_seen) IS NOT FALSE THEN (
                   SELECT min((SELECT occurred_at FROM crashes WHERE group_id + 0 = v.group_id AND counted
                       AND coalesce(release, '') = v.release AND coalesce(module_version, '') = v.module_version
                       ORDER BY occurred_at LIMIT 1))
                   FROM group_versions v WHERE v.release = d.release AND v.release <> ''
                     AND (SELECT project_id FROM groups WHERE id = v.group_id) = d.project_id
               ) ELSE least(r.first_seen, won) END AS first_seen
               FROM delta d LEFT JOIN project_releases r USING (project_id, release)
               WHERE NOT (SELECT is_being_deleted FROM projects WHERE id = d.project_id)
           ), changed AS (
               SELECT * FROM found WHERE first_seen IS DISTINCT FROM before
           ), forgotten AS (
               DELETE FROM project_releases
               WHERE (project_id, release) IN (SELECT project_id, release FROM changed WHERE first_seen IS NULL)
           ), noted AS (
               INSERT INTO project_releases SELECT project_id, release, first_seen FROM changed WHERE first_seen IS NOT NULL
               ON CONFLICT (project_id, release) DO UPDATE SET first_seen = excluded.first_seen
           )
           SELECT project_id AS "project_id!: ProjectId", release AS "release!", before IS NULL AS "is_new!" FROM changed"#,
        column(&deltas, |delta| delta.group_id) as _,
        column(&deltas, |delta| delta.release.as_deref()) as _,
        &column(&deltas, |delta| delta.earliest),
        &column(&deltas, |delta| delta.crashes),
    )
    .fetch_all(&mut **db)
    .await?;
    for release in changed {
        // The other clusters that are fixed in it or, unless it is new, have crashed in it.
        // `+ 0` keeps the search for their groups from walking all of the project's.
        let shares = sqlx::query_as!(
            Share,
            "SELECT cluster_id, project_id FROM cluster_projects p
             WHERE project_id = $1 AND resolved_at IS NOT NULL AND ($2 = ANY (fixed_in) OR status = 'open' OR (NOT $3 AND EXISTS (
                 SELECT FROM groups g JOIN group_versions v ON v.group_id = g.id AND v.release = $2
                 WHERE g.cluster_id = p.cluster_id AND g.project_id + 0 = p.project_id)))",
            release.project_id.0,
            release.release,
            release.is_new
        );
        let shares = shares.fetch_all(&mut **db).await?;
        db.unsettled.extend(shares);
    }
    Ok(())
}
