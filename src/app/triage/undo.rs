//! Takes back a merge, a split or a "not the same".

use super::record::{Decision, Reversal};
use crate::app::ingest::moving::{move_crashes, move_groups};
use crate::app::ingest::search::Search;
use crate::app::regroup::review::review;
use crate::app::{App, Caller, Error, Result};
use crate::model::{
    Action, ClusterId, EventKind, Group, GroupId, ProjectSet, Share, Site, new_public_id,
};
use crate::store::Locked;
use crate::store::ingest::{crashes, groups};
use crate::store::triage::events::{self, Event, NewEvent};
use crate::store::triage::settle::settle;
use crate::store::triage::{clusters, decisions, separations, states};

/// Undoes the decision in those of its projects that the caller may triage.
pub async fn undo(app: &App, caller: &Caller, event_id: &str) -> Result<Decision> {
    caller.require_scope(Action::Triage)?;
    let mut db = app.lock.begin().await?;
    let mut parts = events::by_public_id(&mut db, event_id, &caller.visible()).await?;
    let first = parts.first().ok_or(Error::NotFound("event"))?.project_id;
    parts.retain(|part| caller.may(Action::Triage, part.project_id));
    if parts.is_empty() {
        caller.require(Action::Triage, first)?;
    }
    let undo_id = new_public_id();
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
        let other = [Some(part.cluster_id), part.other_cluster_id]
            .into_iter()
            .flatten()
            .find(|&it| it != cluster);
        let sides = [(Some(cluster), other), (other, Some(cluster))];
        for (here, there) in sides
            .into_iter()
            .filter_map(|(here, there)| Some((here?, there)))
        {
            let event = NewEvent {
                public_id: &undo_id,
                cluster_id: here,
                project_id: part.project_id,
                actor: caller.name(),
                kind: EventKind::Undo,
                text: &format!("Undid: {}", part.text),
                other_cluster_id: there,
                reversal: None,
                finding_about: None,
            };
            events::record(&mut db, &event).await?;
        }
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

/// Gives the cluster that the groups are in afterwards.
async fn reverse(db: &mut Locked, event: &Event, reversal: Reversal) -> Result<Option<ClusterId>> {
    Ok(Some(match reversal {
        Reversal::Mirror => return Ok(None),
        Reversal::NotSame => {
            separations::remove(db, &event.public_id, event.project_id).await?;
            event.cluster_id
        }
        Reversal::Merge {
            groups,
            pinned,
            state,
        } => {
            let moved = still_there(db, event, &groups).await?;
            move_groups(db, &moved, state.cluster_id).await?;
            groups::set_pinned(db, &pinned, false).await?;
            let share = Share {
                cluster_id: state.cluster_id,
                project_id: event.project_id,
            };
            state.restore(db, share, event.at).await?;
            share.cluster_id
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
            separations::remove(db, &event.public_id, event.project_id).await?;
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
            let moved: Vec<_> = crashes::locations_in_group(db, site.id)
                .await?
                .iter()
                .map(|&(id, _)| id)
                .collect();
            separations::remove(db, &event.public_id, event.project_id).await?;
            groups::copy_decisions(db, site.id, main.id).await?;
            if site.site.as_deref().is_some_and(Site::is_by_rule) {
                // Or the rule would split them again.
                groups::set_pinned(db, &[main.id], true).await?;
            }
            // The site's group is deleted with its log. If that gave the more pressing status, keep it.
            let here = states::get(db, site.cluster_id, site.project_id)
                .await?
                .unwrap_or_default();
            let there = states::get(db, main.cluster_id, main.project_id)
                .await?
                .unwrap_or_default();
            if here.status.urgency() < there.status.urgency() {
                decisions::copy_log(db, site.id, main.id, main.share()).await?;
            }
            move_crashes(db, &moved, site.id, main.id).await?;
            main.cluster_id
        }
    }))
}

/// Places again the later groups of `merged`. One may have joined it only for its likeness to a
/// group that is now back in `restored`, and would attract that bug's crashes to the wrong cluster.
async fn review_latecomers(db: &mut Locked, merged: ClusterId, restored: ClusterId) -> Result<()> {
    settle(db).await?;
    let oldest_restored = groups::oldest_of_cluster(db, restored, &ProjectSet::ALL, 1)
        .await?
        .pop()
        .map(|group| group.id);
    let mut search = Search::within(&ProjectSet::ALL);
    for group in groups::of_cluster(db, merged, &ProjectSet::ALL)
        .await?
        .iter()
        .skip(1)
    {
        if Some(group.id) > oldest_restored {
            review(db, &mut search, group.id).await?;
        }
    }
    Ok(())
}

/// Those of the groups that still exist, provided that they are where the decision put them.
async fn still_there(db: &mut Locked, event: &Event, wanted: &[GroupId]) -> Result<Vec<Group>> {
    let found = groups::by_ids(db, wanted).await?;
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
