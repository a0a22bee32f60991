//! Takes back a merge, a split or a "not the same".

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::decisions::Decision;
use super::moving::{move_crashes, move_groups};
use super::regroup::review::review;
use super::{Action, Caller, Error, Result, Triage};
use crate::store::events::{self, Event, EventKind, NewEvent};
use crate::store::groups::{self, Group};
use crate::store::states::{self, State};
use crate::store::{self, ProjectSet, clusters, crashes, lock};

/// What one project's part of a decision takes to undo. It is stored, so variants only gain fields.
#[derive(Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub(super) enum Reversal {
    Merge {
        groups: Vec<i64>,
        /// The groups that the merge pinned.
        pinned: Vec<i64>,
        /// The project's state in the cluster that it left.
        state: State,
        /// Its state in the cluster that it joined, where the merge changed that.
        joined_state: Option<Box<State>>,
    },
    Split {
        group: i64,
        was_pinned: bool,
        from: i64,
    },
    SiteSplit {
        group: i64,
    },
    NotSame,
    /// The same decision in the other cluster's history.
    Mirror,
}

impl Triage {
    /// Undoes the decision in those of its projects that the caller may triage.
    pub async fn undo(&self, caller: &Caller, event_id: &str) -> Result<Decision> {
        caller.require_scope(Action::Triage)?;
        let mut db = lock::begin(&self.pool).await?;
        let mut parts = events::by_public_id(&mut db, event_id, &caller.visible()).await?;
        let first = parts.first().ok_or(Error::NotFound("event"))?.project_id;
        parts.retain(|part| caller.may(Action::Triage, part.project_id));
        if parts.is_empty() {
            caller.require(Action::Triage, first)?;
        }
        let undo_id = store::new_public_id();
        let mut landed_in = None;
        for part in parts.iter().filter(|part| !part.undone) {
            let reversal = part.reversal.clone().ok_or_else(|| {
                Error::invalid("Only a merge, a split or a \"not the same\" can be undone.")
            })?;
            let reversal = serde_json::from_value(reversal).map_err(anyhow::Error::from)?;
            events::mark_undone(&mut db, part.id).await?;
            let Some(cluster) = reverse(&mut db, part, reversal).await? else {
                continue;
            };
            let event = NewEvent {
                public_id: &undo_id,
                cluster_id: cluster,
                project_id: part.project_id,
                actor: caller.name(),
                kind: EventKind::Undo,
                text: &format!("Undid: {}", part.text),
                other_cluster_id: None,
                reversal: None,
            };
            events::record(&mut db, &event).await?;
            landed_in = Some(cluster);
        }
        let cluster = landed_in
            .ok_or_else(|| Error::conflict("There is nothing left of that for you to undo."))?;
        if let Some(merge) = parts.iter().find(|part| part.kind == EventKind::Merge) {
            review_latecomers(&mut db, merge.cluster_id, cluster).await?;
        }
        let cluster = clusters::by_id(&mut db, cluster).await?;
        db.commit().await?;
        Ok(Decision {
            event_id: undo_id,
            cluster_id: cluster.public_id,
        })
    }
}

/// Gives the cluster that the groups are in afterwards.
async fn reverse(db: &mut PgConnection, event: &Event, reversal: Reversal) -> Result<Option<i64>> {
    Ok(Some(match reversal {
        Reversal::Mirror => return Ok(None),
        Reversal::NotSame => {
            clusters::unseparate(db, &event.public_id, event.project_id).await?;
            event.cluster_id
        }
        Reversal::Merge {
            groups,
            pinned,
            state,
            joined_state,
        } => {
            let moved = still_there(db, event, &groups).await?;
            move_groups(db, &moved, state.cluster_id).await?;
            states::save(db, &state).await?;
            if let Some(joined_state) = &joined_state {
                states::save(db, joined_state).await?;
            }
            groups::set_pinned(db, &pinned, false).await?;
            state.cluster_id
        }
        Reversal::Split {
            group,
            was_pinned,
            from,
        } => {
            let moved = still_there(db, event, &[group]).await?;
            let from = clusters::by_id(db, from).await?;
            let merged_into = clusters::resolve(db, &from.public_id, &ProjectSet::ALL).await?;
            let home = merged_into
                .filter(|cluster| cluster.id != event.cluster_id)
                .unwrap_or(from)
                .id;
            clusters::unseparate(db, &event.public_id, event.project_id).await?;
            groups::set_pinned(db, &[group], was_pinned).await?;
            move_groups(db, &moved, home).await?;
            home
        }
        Reversal::SiteSplit { group } => {
            let site = still_there(db, event, &[group]).await?.remove(0);
            let twins =
                groups::with_fingerprints(db, &[(site.project_id, &site.fingerprint)]).await?;
            let main = twins.iter().find(|twin| twin.site.is_none());
            let main = main.ok_or_else(|| {
                Error::conflict("The variant that this was split from has been deleted.")
            })?;
            let moved: Vec<_> = crashes::sites_of_group(db, site.id)
                .await?
                .iter()
                .map(|crash| crash.id)
                .collect();
            clusters::unseparate(db, &event.public_id, event.project_id).await?;
            groups::bequeath(db, site.id, main.id).await?;
            move_crashes(db, &moved, &site, main).await?;
            main.cluster_id
        }
    }))
}

/// Groups that came to `merged` only for their likeness to those now back in `restored` would
/// bridge the two again.
async fn review_latecomers(db: &mut PgConnection, merged: i64, restored: i64) -> Result<()> {
    let oldest_restored = groups::of_cluster(db, restored, &ProjectSet::ALL)
        .await?
        .first()
        .map_or(0, |group| group.id);
    for group in groups::of_cluster(db, merged, &ProjectSet::ALL)
        .await?
        .iter()
        .skip(1)
    {
        if group.id > oldest_restored
            && let Some(stored) =
                groups::by_public_id(db, &group.public_id, &ProjectSet::ALL).await?
        {
            review(db, &stored).await?;
        }
    }
    Ok(())
}

/// Those of the groups that still exist, provided that they are where the decision put them.
async fn still_there(db: &mut PgConnection, event: &Event, wanted: &[i64]) -> Result<Vec<Group>> {
    let mut found = Vec::new();
    for &id in wanted {
        found.extend(groups::by_id(db, id).await?);
    }
    if found.is_empty() {
        return Err(Error::conflict(
            "The variants that this was about no longer exist.",
        ));
    }
    if found
        .iter()
        .any(|group| group.cluster_id != event.cluster_id)
    {
        return Err(Error::conflict(
            "A later merge or split has moved these variants. Undo that first.",
        ));
    }
    Ok(found)
}
