//! A share's crashes by release, as a status needs them.

use crate::model::{Share, Sighting, Sightings};
use crate::store::Db;
use crate::store::source::readings;

/// `other_releases` are those whose first sight in the project is wanted besides, such as fixes.
pub async fn of_share(
    db: &mut Db,
    share: Share,
    other_releases: &[&str],
) -> sqlx::Result<Sightings> {
    // `project_id + 0` keeps the planner from walking all the project's groups. `group_id + 0` selects
    // the index `crashes_by_versions`.
    // With `min` and `max` in place of the limits, it would read every crash of a loop.
    let mut all = sqlx::query!(
        r#"SELECT nullif(release, '') AS release, module, nullif(module_version, '') AS module_version,
               min(first) AS "first!", max(last) AS "last!"
           FROM (
               SELECT DISTINCT g.id, CASE WHEN culprit_in_dependency THEN culprit_module END AS module, release, module_version
               FROM groups g JOIN group_versions ON group_id = g.id WHERE cluster_id = $1 AND project_id + 0 = $2
                 AND (release <> '' OR NOT EXISTS (SELECT FROM repositories WHERE project_id = $2)
                      OR NOT EXISTS (SELECT FROM source_readings r WHERE r.group_id = g.id AND r.release = ''))
           ) AS v, LATERAL (
               SELECT occurred_at AS first FROM crashes WHERE group_id + 0 = v.id AND counted
                 AND coalesce(release, '') = v.release AND coalesce(module_version, '') = v.module_version
               ORDER BY occurred_at LIMIT 1
           ) AS earliest, LATERAL (
               SELECT greatest(occurred_at, (
                   SELECT last_at FROM crashes WHERE group_id + 0 = v.id AND counted AND last_at IS NOT NULL
                     AND coalesce(release, '') = v.release AND coalesce(module_version, '') = v.module_version
                   ORDER BY last_at DESC LIMIT 1
               )) AS last FROM crashes WHERE group_id + 0 = v.id AND counted
                 AND coalesce(release, '') = v.release AND coalesce(module_version, '') = v.module_version
               ORDER BY occurred_at DESC LIMIT 1
           ) AS latest GROUP BY 1, 2, 3"#,
        share.cluster_id.0,
        share.project_id.0
    )
    .map(|row| Sighting {
        release: row.release,
        module: row.module,
        module_version: row.module_version,
        first: row.first,
        last: row.last,
        revisions: None,
    })
    .fetch_all(&mut *db)
    .await?;
    // Where the project has a repository, crashes with no release are told apart by their stacks.
    for read in readings::sightings(db, share).await? {
        match &read.release {
            Some(_) => (all.iter_mut().filter(|it| it.release == read.release))
                .for_each(|it| it.revisions.clone_from(&read.revisions)),
            None => all.push(read),
        }
    }
    let own = all
        .iter()
        .filter_map(|sighting| sighting.release.as_deref());
    let releases: Vec<_> = own.chain(other_releases.iter().copied()).collect();
    let first_seen = sqlx::query!(
        "SELECT release, first_seen FROM project_releases WHERE project_id = $1 AND release = ANY ($2)",
        share.project_id.0,
        &releases as _
    )
    .map(|row| (row.release, row.first_seen))
    .fetch_all(db)
    .await?;
    Ok(Sightings {
        all,
        first_seen: first_seen.into_iter().collect(),
    })
}
