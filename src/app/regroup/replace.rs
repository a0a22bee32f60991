//! Puts reread crashes in the place of their earlier readings. A crash whose fingerprint changed
//! stays in its cluster, with its group's decisions; the review may move it later.

use super::reread::Reread;
use super::review::{Move, MoveKind};
use crate::app::ingest::moving::{Successors, delete_crashes};
use crate::app::ingest::new_report::NewCrash;
use crate::app::ingest::search::is_outdated;
use crate::app::ingest::storing::{ReportCrashes, store_crashes};
use crate::app::issues::quotations::recount;
use crate::model::{ClusterId, Group, ProjectSet, Site};
use crate::store::Locked;
use crate::store::ingest::crashes::{self, StoredCrash};
use crate::store::ingest::groups::{self, NewGroup};
use crate::store::ingest::reports;
use crate::store::issues::issue_texts;
use crate::store::triage::clusters;

/// Drops from `rereads` the reports that someone changed or deleted since they were read.
pub async fn replace_crashes(
    db: &mut Locked,
    rereads: &mut Vec<Reread>,
) -> sqlx::Result<Vec<Move>> {
    let (mut successors, mut moves) = (Successors::new(), Vec::new());
    for mut reread in std::mem::take(rereads) {
        if reload(db, &mut reread).await? {
            for position in 0..reread.crashes.len() {
                moves.extend(inherit(db, &mut reread, position, &mut successors).await?);
            }
            rereads.push(reread);
        }
    }
    let new: Vec<_> = (rereads.iter())
        .map(|it| ReportCrashes {
            report_id: it.report.id,
            project: &it.project,
            crashes: &it.crashes,
            tallies: it.tallies(),
            sample_keys: it.sample_keys(),
        })
        .collect();
    // The new go in first, so that no cluster is empty meanwhile and loses its triage.
    store_crashes(db, &new).await?;
    let old: Vec<_> = rereads
        .iter()
        .flat_map(|it| &it.old)
        .map(|crash| crash.id)
        .collect();
    delete_crashes(db, &old, &successors).await?;
    for reread in rereads.iter() {
        if let Some(issue) = issue_texts::issue_of_report(db, reread.report.id).await? {
            recount(db, issue).await?;
        }
    }
    Ok(moves)
}

/// Learns where the old crashes are now. False if they are no longer the ones that were read.
async fn reload(db: &mut Locked, reread: &mut Reread) -> sqlx::Result<bool> {
    let current = crashes::of_reports(db, &[reread.report.id]).await?;
    let identity = |crash: &StoredCrash| (crash.id, crash.source_text.is_some());
    let is_same = current
        .iter()
        .map(identity)
        .eq(reread.old.iter().map(identity));
    reread.old = current;
    let report = reports::by_public_id(db, &reread.report.public_id, &ProjectSet::ALL).await?;
    Ok(is_same && report.is_some_and(|report| report.id == reread.report.id))
}

/// Gives a crash its predecessor's place, if that had one. Tells of a change of cluster once a group.
async fn inherit(
    db: &mut Locked,
    reread: &mut Reread,
    position: usize,
    successors: &mut Successors,
) -> sqlx::Result<Option<Move>> {
    let Some(old) = reread.predecessors[position].map(|index| &reread.old[index]) else {
        return Ok(None);
    };
    let Some(from) = groups::by_ids(db, old.group_id.as_slice()).await?.pop() else {
        return Ok(None);
    };
    let to = successor_of(db, reread, &reread.crashes[position], old, &from).await?;
    let is_news = to.id != from.id && successors.insert(from.id, to.id) != Some(to.id);
    let crash = &mut reread.crashes[position];
    let moved = (is_news && from.cluster_id != to.cluster_id).then(|| Move {
        kind: MoveKind::Merge,
        project: reread.project.name.clone(),
        culprit: crash
            .seen
            .culprit
            .as_ref()
            .and_then(|frame| frame.function.clone()),
        from_cluster_id: from.cluster_public_id,
        to_cluster_id: to.cluster_public_id.clone(),
    });
    crash.is_counted = old.counted;
    crash.inherited = Some((to, old.arrival.clone()));
    Ok(moved)
}

/// The group for a crash that was `old`, in `group`.
async fn successor_of(
    db: &mut Locked,
    reread: &Reread,
    crash: &NewCrash,
    old: &StoredCrash,
    group: &Group,
) -> sqlx::Result<Group> {
    let fingerprint = &crash.seen.fingerprint;
    if group.fingerprint == *fingerprint {
        return Ok(group.clone());
    }
    let twins = groups::with_fingerprints(db, &[(group.project_id, fingerprint)]).await?;
    let twin_at = |site: &Option<Site>| {
        twins
            .iter()
            .find(|twin| twin.site.as_deref() == site.as_ref())
    };
    let mut site = group.site.as_deref().cloned();
    match twin_at(&site) {
        Some(twin)
            if twin.cluster_id != group.cluster_id
                && must_stay(db, group, twin.cluster_id).await? =>
        {
            site = Some(Site::EarlierFingerprint {
                fingerprint: group.fingerprint.clone(),
            });
        }
        None if is_outdated(&group.fingerprint) && old.crash()?.class == crash.seen.class => {
            groups::set_fingerprint(db, group.id, fingerprint).await?;
            return Ok(Group {
                fingerprint: fingerprint.clone(),
                ..group.clone()
            });
        }
        _ => {}
    }
    let successor = match twin_at(&site) {
        Some(twin) => twin.clone(),
        None => {
            let new = NewGroup {
                share: group.share(),
                site: site.as_ref(),
                pinned: false,
                first_seen: old.tally.first,
                origin: Some(group.id),
                sample: crash.sample(&crash.profile(&reread.project))?,
            };
            groups::create(db, &new).await?
        }
    };
    if group.pinned || site.is_some_and(|site| !site.is_by_rule()) {
        groups::set_pinned(db, &[successor.id], true).await?;
    }
    groups::copy_decisions(db, group.id, successor.id).await?;
    Ok(successor)
}

/// Whether the group's joining `other` would undo something that a person did.
async fn must_stay(db: &mut Locked, group: &Group, other: ClusterId) -> sqlx::Result<bool> {
    let decisions = clusters::decisions(db, &[group.cluster_id], None).await?;
    Ok(decisions
        .iter()
        .any(|it| it.is_worked_on || it.kept_apart_from.contains(&other)))
}
