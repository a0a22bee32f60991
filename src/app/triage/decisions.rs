//! Merging clusters, and saying that two are not the same. Either touches only groups that the caller
//! may triage.

use std::collections::BTreeMap;

use super::legacy_merge::StateBeforeMerge;
use super::record::{Decision, Recorder, Reversal, variants};
use crate::app::ingest::moving::{ids, move_groups};
use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, Cluster, EventKind, Group, ProjectId, ProjectSet};
use crate::store::Db;
use crate::store::browse::cluster_facts;
use crate::store::ingest::groups;
use crate::store::triage::{separations, states};

/// Moves the groups of `project`, or of all projects that the caller may triage. Where a project is
/// in both clusters, the more pressing status stands.
pub async fn merge(
    app: &App,
    caller: &Caller,
    cluster_id: &str,
    into_id: &str,
    project: Option<&str>,
) -> Result<Decision> {
    let mut db = app.lock.begin().await?;
    let [from, into] = two_clusters(&mut db, caller, cluster_id, into_id).await?;
    let own = projects_to_move(&mut db, caller, project).await?;
    let moved = groups::of_cluster(&mut db, from.id, &own).await?;
    if moved.is_empty() {
        return Err(nothing_to_move(caller));
    }
    let staying = groups::of_cluster(&mut db, into.id, &own).await?;
    let recorder = Recorder::new(caller, EventKind::Merge);
    for (project, moved) in by_project(&moved) {
        let joined = staying.iter().filter(|group| group.project_id == project);
        let pinned: Vec<_> = moved
            .iter()
            .chain(joined)
            .filter(|group| !group.pinned)
            .map(|group| group.id)
            .collect();
        groups::set_pinned(&mut db, &pinned, true).await?;
        let name = cluster_facts::headings(&mut db, &[moved[0].id])
            .await?
            .pop()
            .map(|heading| heading.name());
        move_groups(&mut db, &moved, into.id).await?;
        let (count, name) = (variants(moved.len()), name.unwrap_or_default());
        let reversal = Reversal::Merge {
            groups: ids(&moved),
            pinned,
            state: StateBeforeMerge::in_cluster(from.id),
        };
        let text = format!("Merged in {count} from another cluster: {name}.");
        recorder
            .record(&mut db, project, [into.id, from.id], &text, reversal)
            .await?;
        let text = format!("Merged {count} into another cluster.");
        recorder
            .record(
                &mut db,
                project,
                [from.id, into.id],
                &text,
                Reversal::Mirror,
            )
            .await?;
    }
    db.commit().await?;
    Ok(recorder.finish(into))
}

/// The two are no longer shown as related, and no rule brings them together.
pub async fn not_same(
    app: &App,
    caller: &Caller,
    cluster_id: &str,
    other_id: &str,
) -> Result<Decision> {
    const TEXT: &str = "Marked as not the same as another cluster.";
    let mut db = app.lock.begin().await?;
    let [cluster, other] = two_clusters(&mut db, caller, cluster_id, other_id).await?;
    let own = caller.projects_for(Action::Triage);
    let mut sides = [cluster.id, other.id];
    if states::of_cluster(&mut db, cluster.id, &own)
        .await?
        .is_empty()
    {
        sides.reverse();
    }
    let these = groups::of_cluster(&mut db, sides[0], &own).await?;
    if these.is_empty() {
        return Err(caller.refusal("This needs the role triager in a project of either cluster."));
    }
    let those = groups::of_cluster(&mut db, sides[1], &caller.visible()).await?;
    let recorder = Recorder::new(caller, EventKind::NotSame);
    separations::add(&mut db, &recorder.id, &ids(&these), &ids(&those)).await?;
    for project in by_project(&these).into_keys() {
        recorder
            .record(&mut db, project, sides, TEXT, Reversal::NotSame)
            .await?;
    }
    for project in by_project(&those)
        .into_keys()
        .filter(|&project| own.contains(project))
    {
        recorder
            .record(
                &mut db,
                project,
                [sides[1], sides[0]],
                TEXT,
                Reversal::Mirror,
            )
            .await?;
    }
    db.commit().await?;
    Ok(recorder.finish(cluster))
}

pub(super) async fn projects_to_move(
    db: &mut Db,
    caller: &Caller,
    project: Option<&str>,
) -> Result<ProjectSet> {
    Ok(match project {
        Some(name) => ProjectSet::of([caller.project_named(db, name, Action::Triage).await?.id]),
        None => caller.projects_for(Action::Triage),
    })
}

pub(super) fn nothing_to_move(caller: &Caller) -> Error {
    caller.refusal("This needs the role triager in a project of the cluster that is merged away.")
}

async fn two_clusters(
    db: &mut Db,
    caller: &Caller,
    one: &str,
    other: &str,
) -> Result<[Cluster; 2]> {
    caller.require_scope(Action::Triage)?;
    let clusters = [
        caller.cluster(db, one).await?,
        caller.cluster(db, other).await?,
    ];
    if clusters[0].id == clusters[1].id {
        return Err(Error::invalid("Those are one cluster."));
    }
    Ok(clusters)
}

fn by_project(groups: &[Group]) -> BTreeMap<ProjectId, Vec<Group>> {
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        projects
            .entry(group.project_id)
            .or_default()
            .push(group.clone());
    }
    projects
}
