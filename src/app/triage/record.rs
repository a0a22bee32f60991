//! How a merge, a split or a "not the same" is written into history.
//!
//! It is recorded once for each project whose groups it touches, so that each project's history
//! shows, and can undo, its own part.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::legacy_merge::StateBeforeMerge;
use crate::app::{Caller, Result};
use crate::model::{Cluster, ClusterId, EventKind, GroupId, ProjectId, new_public_id};
use crate::store::Locked;
use crate::store::triage::events::{self, NewEvent};

#[derive(Serialize, ToSchema)]
pub struct Decision {
    /// Undoes it.
    pub event_id: String,
    /// Where the groups that it was about are now.
    pub cluster_id: String,
}

/// What one project's part of a decision takes to undo. It is stored, so variants only gain fields.
#[derive(Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub(super) enum Reversal {
    Merge {
        groups: Vec<GroupId>,
        /// The groups that the merge pinned.
        pinned: Vec<GroupId>,
        /// The cluster that they left.
        state: StateBeforeMerge,
    },
    Split {
        group: GroupId,
        was_pinned: bool,
        from: ClusterId,
    },
    SiteSplit {
        group: GroupId,
    },
    NotSame,
    /// The same decision in the other cluster's history.
    Mirror,
}

/// Writes one decision's history.
pub(super) struct Recorder<'a> {
    pub id: String,
    actor: &'a str,
    kind: EventKind,
}

impl<'a> Recorder<'a> {
    pub fn new(caller: &'a Caller, kind: EventKind) -> Self {
        Self {
            id: new_public_id(),
            actor: caller.name(),
            kind,
        }
    }

    pub async fn record(
        &self,
        db: &mut Locked,
        project: ProjectId,
        [cluster, other]: [ClusterId; 2],
        text: &str,
        reversal: Reversal,
    ) -> Result<()> {
        let event = NewEvent {
            public_id: &self.id,
            cluster_id: cluster,
            project_id: project,
            actor: self.actor,
            kind: self.kind,
            text,
            other_cluster_id: Some(other),
            finding_about: None,
            reversal: Some(serde_json::to_value(reversal).map_err(anyhow::Error::from)?),
        };
        Ok(events::record(db, &event).await?)
    }

    pub fn finish(self, cluster: Cluster) -> Decision {
        Decision {
            event_id: self.id,
            cluster_id: cluster.public_id,
        }
    }
}

pub(super) fn variants(count: usize) -> String {
    if count == 1 {
        "1 variant".to_owned()
    } else {
        format!("{count} variants")
    }
}
