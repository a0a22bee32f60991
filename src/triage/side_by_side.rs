//! Two groups' stacks, lined up.

use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::neighbours::{self, profile_of};
use super::{Action, Caller, Error, Result, Triage};
use crate::crash::Crash;
use crate::grouping::{self, AlignedRow, Comparison, Profile};
use crate::store::groups::{self, Group};
use crate::store::projects;

#[derive(Serialize, ToSchema)]
pub struct SideBySide {
    pub left: Side,
    pub right: Side,
    pub comparison: Comparison,
    pub rows: Vec<AlignedRow>,
}

#[derive(Serialize, ToSchema)]
pub struct Side {
    pub group_id: String,
    pub cluster_id: String,
    pub project: String,
    pub crash: Crash,
    pub may_triage: bool,
}

impl Triage {
    /// Each id is a group's, or a cluster's, which its oldest visible group stands for.
    pub async fn compare(&self, caller: &Caller, left: &str, right: &str) -> Result<SideBySide> {
        caller.require_scope(Action::Read)?;
        let db = &mut *self.db().await?;
        let (left, group, left_profile) = side(db, caller, left).await?;
        let (right, _, right_profile) = side(db, caller, right).await?;
        let (project, visible) = (Some(group.project_id), caller.visible());
        let found =
            neighbours::search(db, &left_profile, project, &visible, Some(group.id)).await?;
        Ok(SideBySide {
            left,
            right,
            comparison: grouping::compare(&left_profile, &right_profile, &found.rarity),
            rows: grouping::align(&left_profile, &right_profile),
        })
    }
}

async fn side(db: &mut PgConnection, caller: &Caller, id: &str) -> Result<(Side, Group, Profile)> {
    let gone = || Error::NotFound("cluster");
    let visible = caller.visible();
    let mut stored = groups::by_public_id(db, id, &visible).await?;
    if stored.is_none() {
        let cluster = caller.cluster(db, id).await?;
        let members = groups::of_cluster(db, cluster.id, &visible).await?;
        let oldest = members.first().ok_or_else(gone)?;
        stored = groups::by_public_id(db, &oldest.public_id, &visible).await?;
    }
    let stored = stored.ok_or_else(gone)?;
    let project = projects::by_id(db, stored.group.project_id).await?;
    let project = project.ok_or_else(gone)?;
    let crash = project.view(stored.sample()?);
    let profile = profile_of(&project, &crash);
    let side = Side {
        group_id: stored.group.public_id.clone(),
        cluster_id: stored.group.cluster_public_id.clone(),
        may_triage: caller.may(Action::Triage, project.id),
        project: project.name,
        crash,
    };
    Ok((side, stored.group, profile))
}
