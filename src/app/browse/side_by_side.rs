//! Two groups' stacks, lined up.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use crate::app::ingest::search::{Search, profile_of};
use crate::app::{App, Caller, Error, Result};
use crate::crash::Crash;
use crate::grouping::{self, AlignedRow, Comparison};
use crate::model::{Action, Group, Project};
use crate::store::ingest::{groups, lines};
use crate::store::triage::separations;
use crate::store::{Db, projects};

#[derive(Serialize, ToSchema)]
pub struct SideBySide {
    pub left: Side,
    pub right: Side,
    pub comparison: Comparison,
    pub rows: Vec<AlignedRow>,
    /// Whether a person has said that the two clusters are not the same.
    pub is_kept_apart: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Side {
    pub group_id: String,
    pub cluster_id: String,
    pub project: String,
    pub crash: Crash,
    pub may_triage: bool,
}

/// Each id is a group's, or a cluster's, which its oldest visible group stands for.
pub async fn compare(app: &App, caller: &Caller, left: &str, right: &str) -> Result<SideBySide> {
    caller.require_scope(Action::Read)?;
    let db = &mut app.db().await?;
    let (left, group, project) = side(db, caller, left).await?;
    let (right, other, right_project) = side(db, caller, right).await?;
    let visible = caller.visible();
    let found = Search::within(&visible)
        .neighbours_of_group(db, &project, &left.crash, group.id)
        .await?;
    let left_profile = found.profile;
    let mut right_profile = Arc::new(profile_of(&right_project, &right.crash));
    if other.project_id == group.project_id {
        for lines in lines::beside(db, &[(other.id, &left_profile.line)])
            .await?
            .values()
        {
            right_profile = right_profile.beside(&left_profile.line, lines);
        }
    }
    let apart = separations::kept_apart_from(db, group.cluster_id, &visible).await?;
    Ok(SideBySide {
        is_kept_apart: apart.contains(&other.cluster_id),
        left,
        right,
        comparison: grouping::compare(&left_profile, &right_profile, &found.rarity),
        rows: grouping::align(&left_profile, &right_profile),
    })
}

async fn side(db: &mut Db, caller: &Caller, id: &str) -> Result<(Side, Group, Project)> {
    let gone = || Error::NotFound("cluster");
    let visible = caller.visible();
    let mut stored = groups::by_public_id(db, id, &visible).await?;
    if stored.is_none() {
        let cluster = caller.cluster(db, id).await?;
        stored = groups::oldest_of_cluster(db, cluster.id, &visible, 1)
            .await?
            .pop();
    }
    let stored = stored.ok_or_else(gone)?;
    let project = projects::by_id(db, stored.project_id).await?;
    let project = project.ok_or_else(gone)?;
    let crash = project.view(groups::sample(db, stored.id).await?);
    let side = Side {
        group_id: stored.public_id.clone(),
        cluster_id: stored.cluster_public_id.clone(),
        may_triage: caller.may(Action::Triage, project.id),
        project: project.name.clone(),
        crash,
    };
    Ok((side, stored, project))
}
