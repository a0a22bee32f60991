//! Says beforehand what a merge would do to each project's triage.

use super::decisions::two_clusters;
use crate::app::{App, Caller, Result};
use crate::model::{Action, Share, State, Status, work_out};
use crate::store::access::users;
use crate::store::browse::cluster_facts;
use crate::store::projects;
use crate::store::triage::{settle, states};

pub struct MergePreview {
    /// The public id and the name of the cluster that is merged away, and of the one that stays.
    pub clusters: [(String, String); 2],
    /// Those whose groups would move.
    pub projects: Vec<ProjectOutcome>,
    /// The visible projects that the caller may not triage, whose groups stay where they are.
    pub left_behind: usize,
}

pub struct ProjectOutcome {
    pub name: String,
    pub from: Status,
    /// None where the project has no crash in the cluster that stays.
    pub into: Option<Status>,
    pub after: State,
    pub assignee: Option<String>,
}

pub async fn preview_merge(
    app: &App,
    caller: &Caller,
    cluster_id: &str,
    into_id: &str,
) -> Result<MergePreview> {
    let db = &mut app.db().await?;
    let [from, into] = two_clusters(db, caller, cluster_id, into_id).await?;
    let headings =
        cluster_facts::cluster_headings(db, &[from.id, into.id], &caller.visible()).await?;
    let (own, others): (Vec<_>, Vec<_>) = (states::of_cluster(db, from.id, &caller.visible())
        .await?
        .into_iter())
    .partition(|state| caller.may(Action::Triage, state.project_id));
    if own.is_empty() {
        return Err(caller.refusal(
            "This needs the role triager in a project of the cluster that is merged away.",
        ));
    }
    let mut outcomes = Vec::new();
    for state in own {
        let joined = Share {
            cluster_id: into.id,
            ..state.share()
        };
        let (logs, seen) = settle::inputs(db, &[state.share(), joined]).await?;
        let after = work_out(joined, &logs, &seen, &[]).state;
        let assignee = match after.assignee_id {
            Some(user) => Some(users::by_id(db, user).await?.name),
            None => None,
        };
        outcomes.push(ProjectOutcome {
            name: projects::by_id(db, state.project_id)
                .await?
                .unwrap_or_default()
                .name,
            from: state.status,
            into: states::get(db, into.id, state.project_id)
                .await?
                .map(|it| it.status),
            after,
            assignee,
        });
    }
    let clusters = [from, into].map(|cluster| {
        let heading = headings
            .iter()
            .find(|heading| heading.cluster_id == cluster.id);
        (
            cluster.public_id,
            heading.map(|heading| heading.name()).unwrap_or_default(),
        )
    });
    Ok(MergePreview {
        clusters,
        projects: outcomes,
        left_behind: others.len(),
    })
}
