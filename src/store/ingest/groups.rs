//! Groups. Each change here also keeps their projects' shares of the clusters.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use sqlx::types::Json;

use super::delta::{Changes, Delta};
use super::dependencies;
use super::{counts, messages, search_words};
use crate::crash::{Crash, Role};
use crate::model::{
    ClusterId, GROUPING_VERSION, Group, GroupId, ProjectId, ProjectSet, Share, Site, new_public_id,
};
use crate::store::{Db, Locked, column, from_json};

/// Selects whole [`Group`]s from `groups g`. `OFFSET 0` keeps `has_fix` a lookup for one cluster,
/// where the planner may otherwise collect all clusters with a fix beforehand.
macro_rules! select_groups {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            Group,
            r#"SELECT g.id, g.public_id, g.project_id, g.cluster_id, g.fingerprint, g.site, g.pinned,
                   (SELECT public_id FROM clusters WHERE id = g.cluster_id) AS "cluster_public_id!",
                   EXISTS (SELECT FROM cluster_projects WHERE cluster_id = g.cluster_id
                       AND (resolved_at IS NOT NULL OR dependency_fixes <> '[]') OFFSET 0) AS "has_fix!"
               FROM groups g "# + $rest,
            $($argument)*
        )
    };
}

/// Those that still exist, oldest first.
pub async fn by_ids(db: &mut Db, ids: &[GroupId]) -> sqlx::Result<Vec<Group>> {
    select_groups!("WHERE g.id = ANY ($1) ORDER BY g.id", ids as _)
        .fetch_all(db)
        .await
}

pub async fn by_id(db: &mut Db, id: GroupId) -> sqlx::Result<Option<Group>> {
    Ok(by_ids(db, &[id]).await?.pop())
}

pub async fn by_public_id(
    db: &mut Db,
    id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Option<Group>> {
    select_groups!(
        "WHERE g.public_id = $1 AND in_set(g.project_id, $2)",
        id,
        projects.listed() as _
    )
    .fetch_optional(db)
    .await
}

/// The groups of each project and fingerprint.
pub async fn with_fingerprints(
    db: &mut Db,
    wanted: &[(ProjectId, &str)],
) -> sqlx::Result<Vec<Group>> {
    // `+ 0` rules out the index by project, through which this would read all the project's groups.
    select_groups!(
        "JOIN unnest($1::bigint[], $2::text[]) AS wanted (project, fingerprint)
         ON g.fingerprint = wanted.fingerprint AND g.project_id + 0 = wanted.project",
        column(wanted, |pair| pair.0) as _,
        column(wanted, |pair| pair.1) as _
    )
    .fetch_all(db)
    .await
}

/// A few groups with one fingerprint, in any of `projects`, oldest first.
pub async fn with_fingerprint_in(
    db: &mut Db,
    fingerprint: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Group>> {
    select_groups!(
        "WHERE g.fingerprint = $1 AND in_set(g.project_id, $2) ORDER BY g.id LIMIT 16",
        fingerprint,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

/// Oldest first.
pub async fn of_cluster(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Group>> {
    oldest_of_cluster(db, cluster, projects, i64::MAX).await
}

pub async fn oldest_of_cluster(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
    limit: i64,
) -> sqlx::Result<Vec<Group>> {
    // The zeros select the index `groups_by_age`, which has each cluster's oldest groups first.
    select_groups!(
        "WHERE g.cluster_id + 0 = $1 AND passes(g.project_id, $2) ORDER BY g.id + 0 LIMIT $3",
        cluster.0,
        projects.listed() as _,
        limit
    )
    .fetch_all(db)
    .await
}

/// The next groups by age, of all projects.
pub async fn ids_after(db: &mut Db, id: GroupId, limit: i64) -> sqlx::Result<Vec<GroupId>> {
    sqlx::query_scalar!(
        "SELECT id FROM groups WHERE id > $1 ORDER BY id LIMIT $2",
        id.0,
        limit
    )
    .fetch_all(db)
    .await
}

/// The same in one project.
pub async fn ids_in_project_after(
    db: &mut Db,
    project: ProjectId,
    id: GroupId,
    limit: i64,
) -> sqlx::Result<Vec<GroupId>> {
    sqlx::query_scalar!(
        "SELECT id FROM groups WHERE project_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        project.0,
        id.0,
        limit
    )
    .fetch_all(db)
    .await
}

/// One crash of each group, by built-in rules alone. Oldest group first.
pub async fn samples(db: &mut Db, ids: &[GroupId]) -> sqlx::Result<Vec<(GroupId, Crash)>> {
    sqlx::query!(
        "SELECT id, sample FROM groups WHERE id = ANY ($1) ORDER BY id",
        ids as _
    )
    .try_map(|row| Ok((row.id, from_json(&row.sample)?)))
    .fetch_all(db)
    .await
}

pub async fn sample(db: &mut Db, id: GroupId) -> sqlx::Result<Crash> {
    Ok(samples(db, &[id])
        .await?
        .pop()
        .ok_or(sqlx::Error::RowNotFound)?
        .1)
}

/// The crash that stands for a group in lists, searches and comparisons.
pub struct Sample<'a> {
    /// By built-in rules alone.
    pub json: String,
    /// Under the project's rules.
    pub seen: &'a Crash,
    /// What similar crashes find the group by.
    pub keys: Vec<i64>,
}

/// What lists show of a sample.
struct Heading {
    message: Option<String>,
    function: Option<String>,
    file: Option<String>,
    module: Option<String>,
    is_in_dependency: bool,
}

impl Heading {
    fn of(crash: &Crash) -> Self {
        let clipped =
            |text: Option<&String>, length| text.map(|text| text.chars().take(length).collect());
        let culprit = crash.culprit.as_ref();
        Self {
            message: clipped(crash.message.as_ref(), 500),
            function: clipped(culprit.and_then(|frame| frame.function.as_ref()), 1000),
            file: clipped(culprit.and_then(|frame| frame.file.as_ref()), 1000),
            module: clipped(culprit.and_then(|frame| frame.module.as_ref()), 300),
            is_in_dependency: culprit.is_some_and(|frame| frame.role == Role::Dependency),
        }
    }
}

pub struct NewGroup<'a> {
    pub share: Share,
    pub site: Option<&'a Site>,
    pub pinned: bool,
    pub first_seen: DateTime<Utc>,
    pub sample: Sample<'a>,
    /// The group whose log of decisions it starts with. Without one, the oldest of its share.
    pub origin: Option<GroupId>,
}

/// Also gives the project a share of the cluster, if it has none.
pub async fn create(db: &mut Locked, group: &NewGroup<'_>) -> sqlx::Result<Group> {
    let NewGroup { share, sample, .. } = group;
    let heading = Heading::of(sample.seen);
    let created = sqlx::query!(
        r#"WITH created AS (
               INSERT INTO groups (public_id, project_id, cluster_id, fingerprint, site, pinned, class, sample,
                   message, culprit_function, culprit_file, culprit_module, culprit_in_dependency, search, is_indexed, placed_by)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, array_to_tsvector($14::text[]), true, $18)
               RETURNING id
           ), indexed AS (
               INSERT INTO group_keys (key, project_id, group_id) SELECT unnest($15::bigint[]), $2, id FROM created
           ), decided AS (
               INSERT INTO group_decisions SELECT created.id, decision_id FROM created, group_decisions
               WHERE group_id = coalesce($17, (SELECT lead_group_id FROM cluster_projects WHERE cluster_id = $3 AND project_id = $2))
               RETURNING group_id
           ), returned AS (
               DELETE FROM cluster_moves WHERE from_cluster_id = $3 AND project_id = $2
           ), joined AS (
               INSERT INTO cluster_projects (cluster_id, project_id, lead_group_id, first_seen, last_seen, is_decided)
               SELECT $3, $2, id, $16, $16, EXISTS (SELECT FROM decided) FROM created ON CONFLICT DO NOTHING RETURNING cluster_id
           )
           SELECT id, EXISTS (SELECT FROM joined JOIN cluster_projects USING (cluster_id)) AS "joins_other_projects!"
           FROM created"#,
        new_public_id(),
        share.project_id.0,
        share.cluster_id.0,
        sample.seen.fingerprint,
        group.site.map(Json) as _,
        group.pinned,
        sample.seen.class.to_string(),
        sample.json,
        heading.message,
        heading.function,
        heading.file,
        heading.module,
        heading.is_in_dependency,
        &search_words::of_crash(sample.seen),
        &sample.keys,
        group.first_seen,
        group.origin as _,
        GROUPING_VERSION,
    )
    .fetch_one(&mut **db)
    .await?;
    if group.origin.is_some() {
        db.unsettled.insert(*share);
    }
    if heading.is_in_dependency {
        dependencies::count_in(db, &[created.id]).await?;
    }
    if created.joins_other_projects {
        counts::add_up(db, &[share.cluster_id]).await?;
    }
    by_id(db, created.id).await?.ok_or(sqlx::Error::RowNotFound)
}

/// Writes only what differs. True if the culprit is in another module than before.
pub async fn set_sample(
    db: &mut Locked,
    group: GroupId,
    sample: &Sample<'_>,
) -> sqlx::Result<bool> {
    let heading = Heading::of(sample.seen);
    let dependency = heading
        .module
        .as_deref()
        .filter(|_| heading.is_in_dependency);
    dependencies::count_out(db, &[group], dependency).await?;
    let before = sqlx::query!(
        "WITH shown AS (
             UPDATE groups SET sample = $2, message = $3, culprit_function = $4, culprit_file = $5,
                 culprit_module = $6, culprit_in_dependency = $7
             WHERE id = $1
               AND (sample, message, culprit_function, culprit_file, culprit_module, culprit_in_dependency)
                   IS DISTINCT FROM ($2, $3, $4, $5, $6, $7)
         ), stale AS (
             DELETE FROM group_keys WHERE group_id = $1 AND key <> ALL ($8)
         ), indexed AS (
             INSERT INTO group_keys (key, project_id, group_id)
         SELECT unnest($8::bigint[]), project_id, id FROM groups WHERE id = $1 ON CONFLICT DO NOTHING
         )
         SELECT cluster_id, project_id, culprit_module, culprit_in_dependency FROM groups WHERE id = $1",
        group.0,
        sample.json,
        heading.message,
        heading.function,
        heading.file,
        heading.module,
        heading.is_in_dependency,
        &sample.keys,
    )
    .fetch_one(&mut **db).await?;
    messages::set_sample_words(db, group, sample.seen).await?;
    if (&before.culprit_module, before.culprit_in_dependency)
        != (&heading.module, heading.is_in_dependency)
    {
        dependencies::count_in(db, &[group]).await?;
        db.unsettled.insert(Share {
            cluster_id: before.cluster_id,
            project_id: before.project_id,
        });
    }
    Ok(before.culprit_module != heading.module)
}

/// Moves groups, with their counts, to a cluster in which their projects have shares already.
/// Gives the shares that this emptied, and so deleted.
pub async fn move_to(
    db: &mut Locked,
    groups: &[Group],
    cluster: ClusterId,
) -> sqlx::Result<Vec<Share>> {
    let ids = column(groups, |group| group.id);
    let leaving = sqlx::query_as!(
        Delta,
        r#"SELECT group_id, cluster_id AS "former_cluster_id?", -crash_count AS "crashes!", day,
               -occurrence_count AS "occurrences!",
               (SELECT min(occurred_at) FROM crashes WHERE group_id = d.group_id AND counted) AS "earliest!",
               last_occurrence(d.group_id) AS "latest!",
               NULL AS release, NULL AS module_version, NULL AS go_version
           FROM group_days d WHERE group_id = ANY ($1) AND cluster_id <> $2"#,
        &ids as _,
        cluster.0
    )
    .fetch_all(&mut **db)
    .await?;
    dependencies::count_out(db, &ids, None).await?;
    sqlx::query!(
        "UPDATE groups SET cluster_id = $2 WHERE id = ANY ($1)",
        &ids as _,
        cluster.0
    )
    .execute(&mut **db)
    .await?;
    dependencies::count_in(db, &ids).await?;
    let arriving = |left: &Delta| Delta {
        former_cluster_id: None,
        crashes: -left.crashes,
        occurrences: -left.occurrences,
        ..left.clone()
    };
    let deltas = [column(&leaving, arriving), leaving].concat();
    counts::apply(
        db,
        &Changes {
            deltas,
            ..Changes::default()
        },
    )
    .await?;

    let both_shares = |group: &Group| {
        [
            group.share(),
            Share {
                cluster_id: cluster,
                ..group.share()
            },
        ]
    };
    let shares: BTreeSet<_> = groups.iter().flat_map(both_shares).collect();
    counts::settle_shares(db, &Vec::from_iter(shares)).await
}

/// Deletes groups that have no crashes left. Gives the shares that this emptied, and so deleted.
pub async fn delete(db: &mut Locked, groups: &[GroupId]) -> sqlx::Result<Vec<Share>> {
    dependencies::count_out(db, groups, None).await?;
    let shares = sqlx::query_as!(
        Share,
        "DELETE FROM groups WHERE id = ANY ($1) RETURNING cluster_id, project_id",
        groups as _
    )
    .fetch_all(&mut **db)
    .await?;
    counts::settle_shares(db, &Vec::from_iter(BTreeSet::from_iter(shares))).await
}

/// Gives `to` what people have tied to `from`: its sides of "not the same", and linked issues.
pub async fn copy_decisions(db: &mut Locked, from: GroupId, to: GroupId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH sides AS (
             INSERT INTO separations (decision, side, group_id, cluster_id, project_id)
             SELECT decision, side, g.id, g.cluster_id, g.project_id FROM separations, groups g
             WHERE group_id = $1 AND g.id = $2 ON CONFLICT DO NOTHING
         )
         INSERT INTO issue_links (issue_id, group_id)
         SELECT issue_id, $2 FROM issue_links WHERE group_id = $1 ON CONFLICT DO NOTHING",
        from.0,
        to.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub async fn set_pinned(db: &mut Locked, groups: &[GroupId], pinned: bool) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE groups SET pinned = $2 WHERE id = ANY ($1)",
        groups as _,
        pinned
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Notes that today's rules have reviewed the group.
pub async fn set_reviewed(db: &mut Locked, group: GroupId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE groups SET placed_by = $2 WHERE id = $1 AND placed_by <> $2",
        group.0,
        GROUPING_VERSION
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub async fn set_fingerprint(
    db: &mut Locked,
    group: GroupId,
    fingerprint: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE groups SET fingerprint = $2 WHERE id = $1",
        group.0,
        fingerprint
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// The groups that other rules than `rules_version` made, and that may be goroutine dumps.
pub async fn older_dumps(
    db: &mut Db,
    rules_version: &str,
) -> sqlx::Result<Vec<(GroupId, ProjectId)>> {
    sqlx::query!(
        "SELECT id, project_id FROM groups g
         WHERE class IN ('goroutine_dump', 'unknown') AND split_part(fingerprint, '-', 1) <> $1
           AND (SELECT goroutines IS NOT NULL FROM crashes WHERE group_id = g.id ORDER BY occurred_at LIMIT 1)",
        rules_version
    )
    .map(|row| (row.id, row.project_id))
    .fetch_all(db)
    .await
}

pub async fn add_keys(db: &mut Locked, group: GroupId, keys: &[i64]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO group_keys (key, project_id, group_id)
         SELECT unnest($2::bigint[]), project_id, id FROM groups WHERE id = $1 ON CONFLICT DO NOTHING",
        group.0,
        keys
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
