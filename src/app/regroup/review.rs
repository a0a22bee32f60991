//! Decides again which cluster a group belongs in.

use serde::Serialize;

use super::divide::{Departure, divide};
use crate::app::ingest::moving::{move_groups, set_sample};
use crate::app::ingest::search::Search;
use crate::app::ingest::twins::record_split;
use crate::grouping::{self, Member, Placement, Subject};
use crate::model::{GroupId, ProjectSet};
use crate::store::ingest::groups;
use crate::store::triage::clusters;
use crate::store::{Locked, projects};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MoveKind {
    /// Into a cluster that existed.
    Merge,
    /// Into a cluster of its own.
    Split,
}

/// A group's change of cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct Move {
    pub kind: MoveKind,
    pub project: String,
    pub culprit: Option<String>,
    pub from_cluster_id: String,
    pub to_cluster_id: String,
}

/// Applies all that is known now to a group: parts the bugs among its crashes, then reviews it and
/// the groups that this made. Call it when the evidence about stored crashes has changed.
pub async fn reconsider(
    db: &mut Locked,
    search: &mut Search<'_>,
    group: GroupId,
) -> sqlx::Result<Vec<Move>> {
    let Some(group) = groups::by_id(db, group).await? else {
        return Ok(Vec::new());
    };
    let project = projects::by_id(db, group.project_id)
        .await?
        .ok_or(sqlx::Error::RowNotFound)?;
    let departures = divide(db, &project, &group).await?;
    let mut moves = Vec::new();
    for Departure { to, reason } in &departures {
        let culprit = project.view(groups::sample(db, to.id).await?).culprit;
        moves.extend((to.cluster_id != group.cluster_id).then(|| Move {
            kind: reason.as_ref().map_or(MoveKind::Merge, |_| MoveKind::Split),
            project: project.name.clone(),
            culprit: culprit.and_then(|frame| frame.function),
            from_cluster_id: group.cluster_public_id.clone(),
            to_cluster_id: to.cluster_public_id.clone(),
        }));
    }
    moves.extend(review(db, search, group.id).await?);
    groups::set_reviewed(db, group.id).await?;
    for Departure { to, reason } in departures {
        let Some(reason) = reason else { continue };
        moves.extend(review(db, search, to.id).await?);
        // The split is told in the clusters where both have ended, since it is undone from there.
        if let [older, newer] = &groups::by_ids(db, &[group.id, to.id]).await?[..] {
            record_split(db, newer, older, &reason).await?;
        }
    }
    Ok(moves)
}

/// Also brings the group's sample up to date with its project's rules.
pub async fn review(
    db: &mut Locked,
    search: &mut Search<'_>,
    group: GroupId,
) -> sqlx::Result<Option<Move>> {
    let Some(group) = groups::by_id(db, group).await? else {
        return Ok(None);
    };
    let project = projects::by_id(db, group.project_id)
        .await?
        .ok_or(sqlx::Error::RowNotFound)?;
    let sample = groups::sample(db, group.id).await?;
    let seen = set_sample(db, &project, group.id, sample).await?;
    if group.pinned {
        return Ok(None);
    }
    let oldest = groups::oldest_of_cluster(db, group.cluster_id, &ProjectSet::ALL, 1).await?;
    let is_oldest = oldest.iter().any(|oldest| oldest.id == group.id);
    let subject = Subject::Group(Member {
        group: group.id,
        cluster: group.cluster_id,
        is_oldest,
        anchors_decision: is_oldest && clusters::has_pinned_group(db, group.cluster_id).await?,
    });
    let neighbours = search
        .neighbours_of_group(db, &project, &seen, group.id)
        .await?;
    let in_question = grouping::clusters_in_question(subject, &neighbours);
    let decisions = clusters::decisions(db, &in_question, Some(group.share())).await?;
    let (kind, to) = match grouping::place(subject, &neighbours, &decisions) {
        Placement::Cluster { home, .. } if home != group.cluster_id => {
            (MoveKind::Merge, clusters::by_id(db, home).await?)
        }
        Placement::NewCluster => (MoveKind::Split, clusters::create(db).await?),
        _ => return Ok(None),
    };
    move_groups(db, std::slice::from_ref(&group), to.id).await?;
    Ok(Some(Move {
        kind,
        project: project.name,
        culprit: seen.culprit.and_then(|frame| frame.function),
        from_cluster_id: group.cluster_public_id,
        to_cluster_id: to.public_id,
    }))
}
