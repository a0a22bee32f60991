//! Moves and deletes crashes and groups, and tidies up the groups and clusters that they leave.

use std::collections::{BTreeMap, BTreeSet};

use super::new_report::NewCrash;
use super::search::profile_of_group;
use crate::app::issues::quotations::recount_in;
use crate::crash::Crash;
use crate::model::{ClusterId, CrashId, Group, GroupId, Project, ReportId};
use crate::store::ingest::groups::{self, Sample};
use crate::store::ingest::{crashes, reports};
use crate::store::triage::{clusters, events};
use crate::store::{Locked, projects, to_json};

/// For each group that loses crashes to another, that other.
pub type Successors = BTreeMap<GroupId, GroupId>;

/// Groups bring their decisions. Where it leaves a cluster empty, that
/// cluster's URL, notes and history follow it.
pub async fn move_groups(db: &mut Locked, moved: &[Group], to: ClusterId) -> sqlx::Result<()> {
    let leaving = moved.iter().filter(|group| group.cluster_id != to);
    for share in leaving.map(Group::share).collect::<BTreeSet<_>>() {
        clusters::copy_share(db, share, to).await?;
    }
    for emptied in groups::move_to(db, moved, to).await? {
        clusters::record_move(db, emptied, to).await?;
    }
    recount_in(db, &ids(moved)).await
}

/// Moves crashes between two groups of one project.
pub async fn move_crashes(
    db: &mut Locked,
    moved: &[CrashId],
    from: GroupId,
    to: GroupId,
) -> sqlx::Result<()> {
    crashes::move_between(db, moved, from, to).await?;
    tidy(db, BTreeSet::from([from]), &Successors::from([(from, to)])).await?;
    recount_in(db, &[to]).await
}

/// Where the crashes have been stored anew, `successors` tells the groups that they are in now.
pub async fn delete_crashes(
    db: &mut Locked,
    deleted: &[CrashId],
    successors: &Successors,
) -> sqlx::Result<()> {
    let touched = crashes::delete(db, deleted).await?;
    tidy(db, touched, successors).await
}

pub async fn delete_reports(db: &mut Locked, ids: &[ReportId]) -> sqlx::Result<()> {
    let their_crashes = crashes::ids_of_reports(db, ids).await?;
    delete_crashes(db, &their_crashes, &Successors::new()).await?;
    reports::delete(db, ids).await
}

/// After groups' crashes changed: gives each a new sample, so that nothing of a lost crash stays,
/// or deletes it if it is empty.
async fn tidy(
    db: &mut Locked,
    mut touched: BTreeSet<GroupId>,
    successors: &Successors,
) -> sqlx::Result<()> {
    touched.extend(successors.values());
    let touched = groups::by_ids(db, &Vec::from_iter(touched)).await?;
    let owners: Vec<_> = touched.iter().map(|group| group.project_id).collect();
    let owners = projects::by_ids(db, &owners).await?;
    let (mut empty, mut went_to) = (Vec::new(), BTreeMap::new());
    for group in &touched {
        if let Some(sample) = crashes::first_of_group(db, group.id).await? {
            let owner = owners.iter().find(|project| project.id == group.project_id);
            set_sample(db, owner.ok_or(sqlx::Error::RowNotFound)?, group.id, sample).await?;
            continue;
        }
        empty.push(group.id);
        let successor = successors
            .get(&group.id)
            .and_then(|&id| touched.iter().find(|other| other.id == id));
        went_to.extend(successor.map(|other| (group.share(), other.cluster_id)));
    }
    if empty.is_empty() {
        return Ok(());
    }
    for share in groups::delete(db, &empty).await? {
        match went_to.get(&share) {
            Some(&cluster) => clusters::record_move(db, share, cluster).await?,
            None => events::delete_of_share(db, share).await?,
        }
    }
    Ok(())
}

/// Sets what a group shows and is found by, under its project's present rules. Gives that view.
pub async fn set_sample(
    db: &mut Locked,
    project: &Project,
    group: GroupId,
    sample: Crash,
) -> sqlx::Result<Crash> {
    let json = to_json(&sample);
    let seen = project.view(sample);
    let keys = profile_of_group(db, project, &seen, group).await?.keys();
    if groups::set_sample(
        db,
        group,
        &Sample {
            json,
            seen: &seen,
            keys,
        },
    )
    .await?
    {
        // Each crash counts under the version of the module that is blamed now.
        for (alike, crash, submitted) in crashes::alike_in_group(db, group).await? {
            let now = NewCrash::new(project, crash, submitted.as_deref());
            crashes::set_versions(db, &alike, &now.columns).await?;
        }
    }
    Ok(seen)
}

pub fn ids(groups: &[Group]) -> Vec<GroupId> {
    groups.iter().map(|group| group.id).collect()
}
