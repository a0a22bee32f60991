//! Says beforehand what a merge would do to each project's triage.

use std::collections::{BTreeMap, BTreeSet};

use super::decisions::{nothing_to_move, projects_to_move};
use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, Cluster, ClusterId, ProjectId, Share, State, Status, work_out};
use crate::store::access::users;
use crate::store::browse::cluster_facts;
use crate::store::triage::{settle, states};
use crate::store::{Db, projects};

pub struct MergePreview {
    /// The clusters that are merged away. There is at least one.
    pub from: Vec<NamedCluster>,
    pub into: NamedCluster,
    /// Those whose groups would move.
    pub projects: Vec<ProjectOutcome>,
    /// The other visible projects of those clusters, whose groups stay where they are.
    pub left_behind: usize,
}

pub struct NamedCluster {
    pub id: String,
    pub name: String,
}

pub struct ProjectOutcome {
    pub name: String,
    /// Its distinct statuses in the clusters that are merged away, the most pressing first.
    pub from: Vec<Status>,
    /// None where the project has no crash in the cluster that stays.
    pub into: Option<Status>,
    pub after: State,
    pub assignee: Option<String>,
}

/// What [`merge`](super::merge) would do, if called for each of `cluster_ids`.
pub async fn preview_merge(
    app: &App,
    caller: &Caller,
    cluster_ids: &[&str],
    into_id: &str,
    project: Option<&str>,
) -> Result<MergePreview> {
    caller.require_scope(Action::Triage)?;
    let (db, visible) = (&mut app.db().await?, caller.visible());
    let into = caller.cluster(db, into_id).await?;
    let from = other_clusters(db, caller, cluster_ids, into.id).await?;
    let own = projects_to_move(db, caller, project).await?;
    let (mut moving, mut left_behind) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for cluster in &from {
        let states = states::of_cluster(db, cluster.id, &visible).await?;
        if !states.iter().any(|state| own.contains(state.project_id)) {
            return Err(nothing_to_move(caller));
        }
        for state in states {
            if own.contains(state.project_id) {
                moving.entry(state.project_id).or_default().push(state);
            } else {
                left_behind.insert(state.project_id);
            }
        }
    }
    let mut projects = Vec::new();
    for (project, states) in moving {
        projects.push(outcome(db, project, &states, into.id).await?);
    }

    let ids: Vec<_> = from.iter().chain([&into]).map(|it| it.id).collect();
    let headings = cluster_facts::cluster_headings(db, &ids, &visible).await?;
    let named = |cluster: Cluster| {
        let heading = headings.iter().find(|it| it.cluster_id == cluster.id);
        NamedCluster {
            id: cluster.public_id,
            name: heading.map(|heading| heading.name()).unwrap_or_default(),
        }
    };
    Ok(MergePreview {
        from: from.into_iter().map(named).collect(),
        into: named(into),
        projects,
        left_behind: left_behind.len(),
    })
}

/// The distinct clusters that `ids` lead to, but for `into`. Some may have been merged meanwhile.
async fn other_clusters(
    db: &mut Db,
    caller: &Caller,
    ids: &[&str],
    into: ClusterId,
) -> Result<Vec<Cluster>> {
    let (mut clusters, mut seen) = (Vec::new(), BTreeSet::from([into]));
    for id in ids {
        let cluster = caller.cluster(db, id).await?;
        if seen.insert(cluster.id) {
            clusters.push(cluster);
        }
    }
    if clusters.is_empty() {
        return Err(Error::invalid("Those are one cluster."));
    }
    Ok(clusters)
}

/// `moving` are the project's states in the clusters that are merged away.
async fn outcome(
    db: &mut Db,
    project_id: ProjectId,
    moving: &[State],
    into: ClusterId,
) -> Result<ProjectOutcome> {
    let joined = Share {
        cluster_id: into,
        project_id,
    };
    let shares: Vec<_> = moving.iter().map(State::share).chain([joined]).collect();
    let (logs, seen) = settle::inputs(db, &shares).await?;
    let after = work_out(joined, &logs, &seen, &[]).state;
    let assignee = match after.assignee_id {
        Some(user) => Some(users::by_id(db, user).await?.name),
        None => None,
    };
    let mut from: Vec<_> = moving.iter().map(|state| state.status).collect();
    from.sort_by_key(|status| status.urgency());
    from.dedup();
    let project = projects::by_id(db, project_id).await?;
    Ok(ProjectOutcome {
        name: project.unwrap_or_default().name,
        from,
        into: (states::get(db, into, project_id).await?).map(|it| it.status),
        after,
        assignee,
    })
}
