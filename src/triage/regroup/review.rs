//! Decides again which cluster a group belongs in.

use sqlx::PgConnection;

use super::{Move, MoveKind};
use crate::store::groups::{self, Group, SampledGroup};
use crate::store::states::{self, State};
use crate::store::{ProjectSet, clusters, projects};
use crate::triage::moving::{move_groups, show_sample};
use crate::triage::neighbours::{self, profile_of};
use crate::triage::placing::clusters_of_other_sites;

/// Needs the lock. A cluster's oldest group keeps its id, and leaves only for an older cluster.
pub async fn review(db: &mut PgConnection, stored: &SampledGroup) -> sqlx::Result<Option<Move>> {
    let group = &stored.group;
    let project = projects::by_id(db, group.project_id)
        .await?
        .ok_or(sqlx::Error::RowNotFound)?;
    let sample = stored.sample()?;
    let seen = project.view(sample.clone());
    show_sample(db, &project, group.id, sample).await?;
    if group.pinned {
        return Ok(None);
    }
    let members = groups::of_cluster(db, group.cluster_id, &ProjectSet::ALL).await?;
    let is_oldest = members.first().is_some_and(|oldest| oldest.id == group.id);
    let profile = profile_of(&project, &seen);
    let mut found = neighbours::search(
        db,
        &profile,
        Some(project.id),
        &ProjectSet::ALL,
        Some(group.id),
    )
    .await?;
    let stays = if is_oldest {
        members.iter().any(|member| member.pinned)
    } else {
        found.still_holds(&profile, group.cluster_id, group.id)
    };
    if stays {
        return Ok(None);
    }
    found.leave_out(&[group.cluster_id]);
    found.leave_out(&clusters_of_other_sites(&found, project.id, &seen));
    found.leave_out(&clusters::kept_apart_from(db, group.cluster_id, &ProjectSet::ALL).await?);
    let mut home = None;
    for cluster in found.homes() {
        let is_older = found.members_of(cluster).any(|member| member.id < group.id);
        if (is_older || !is_oldest) && keeps_its_state(db, group, cluster).await? {
            home = Some(cluster);
            break;
        }
    }
    let (kind, to) = match home {
        Some(home) => (MoveKind::Merge, clusters::by_id(db, home).await?),
        None if is_oldest => return Ok(None),
        None => (MoveKind::Split, clusters::create(db).await?),
    };
    move_groups(db, std::slice::from_ref(group), to.id).await?;
    Ok(Some(Move {
        kind,
        project: project.name,
        culprit: seen.culprit.and_then(|frame| frame.function),
        from_cluster_id: group.cluster_public_id.clone(),
        to_cluster_id: to.public_id,
    }))
}

/// False where the project has triaged the group's cluster one way and `cluster` another.
async fn keeps_its_state(db: &mut PgConnection, group: &Group, cluster: i64) -> sqlx::Result<bool> {
    let triage = |state: State| {
        (
            state.status,
            state.fixed_in,
            state.assignee_id,
            state.fixed_module,
        )
    };
    let here = states::get(db, group.cluster_id, group.project_id)
        .await?
        .map(triage);
    let there = states::get(db, cluster, group.project_id)
        .await?
        .map(triage);
    Ok(there.is_none() || here == there)
}
