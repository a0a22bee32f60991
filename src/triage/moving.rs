//! The moves that keep groups, clusters and counts consistent. All need the lock.

use std::collections::BTreeSet;

use sqlx::PgConnection;

use super::neighbours::profile_of;
use crate::crash::Crash;
use crate::store::groups::{self, Face, Group};
use crate::store::projects::{self, Project};
use crate::store::{self, clusters, counts, crashes};

/// A project that is new to `to` brings its triage state. Where it leaves a cluster empty, that
/// cluster's URL, notes and history follow it.
pub(super) async fn move_groups(
    db: &mut PgConnection,
    moved: &[Group],
    to: i64,
) -> sqlx::Result<()> {
    let leaving = moved.iter().filter(|group| group.cluster_id != to);
    let sources: BTreeSet<_> = leaving
        .map(|group| (group.cluster_id, group.project_id))
        .collect();
    groups::set_cluster(db, &ids(moved), to).await?;
    for (from, project) in sources {
        clusters::carry_project(db, project, from, to).await?;
        counts::refresh(db, to, project).await?;
        if !counts::refresh(db, from, project).await? {
            clusters::record_move(db, project, from, to).await?;
        }
    }
    Ok(())
}

/// Moves crashes between two groups of one project.
pub(super) async fn move_crashes(
    db: &mut PgConnection,
    moved: &[i64],
    from: &Group,
    to: &Group,
) -> sqlx::Result<()> {
    counts::remove(db, moved).await?;
    crashes::set_group(db, moved, to.id).await?;
    counts::add(db, moved).await?;
    settle(db, to.id, None).await?;
    settle(db, from.id, Some(to.cluster_id)).await
}

pub(super) async fn delete_crashes(db: &mut PgConnection, deleted: &[i64]) -> sqlx::Result<()> {
    counts::remove(db, deleted).await?;
    for group in crashes::delete(db, deleted).await? {
        settle(db, group, None).await?;
    }
    Ok(())
}

/// After a group's crashes changed: takes a new sample, so that nothing of a lost crash stays, or
/// deletes the group if it is empty. `successor` is the cluster that its crashes went to.
pub(super) async fn settle(
    db: &mut PgConnection,
    group: i64,
    successor: Option<i64>,
) -> sqlx::Result<()> {
    let Some(group) = groups::by_id(db, group).await? else {
        return Ok(());
    };
    match crashes::first_of_group(db, group.id).await? {
        Some(sample) => {
            let project = projects::by_id(db, group.project_id)
                .await?
                .ok_or(sqlx::Error::RowNotFound)?;
            show_sample(db, &project, group.id, sample).await?;
        }
        None => groups::delete(db, group.id).await?,
    }
    if !counts::refresh(db, group.cluster_id, group.project_id).await? {
        match successor {
            Some(to) => clusters::record_move(db, group.project_id, group.cluster_id, to).await?,
            None => {
                store::events::delete_of_cluster(db, group.cluster_id, group.project_id).await?
            }
        }
    }
    Ok(())
}

/// Sets what a group shows and is found by, under its project's present rules.
pub(super) async fn show_sample(
    db: &mut PgConnection,
    project: &Project,
    group: i64,
    sample: Crash,
) -> sqlx::Result<()> {
    let json = store::to_json(&sample);
    let seen = project.view(sample);
    let keys = profile_of(project, &seen).keys();
    groups::set_face(
        db,
        group,
        &Face {
            sample: json,
            seen: &seen,
            keys,
        },
    )
    .await
}

pub(super) fn ids(groups: &[Group]) -> Vec<i64> {
    groups.iter().map(|group| group.id).collect()
}
