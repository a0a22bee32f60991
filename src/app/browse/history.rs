//! A cluster's notes and history as one caller may see them.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::triage::notes::right_to_delete;
use crate::app::{Caller, Result};
use crate::model::{Action, ClusterId, EventKind};
use crate::store::Db;
use crate::store::browse::cluster_facts;
use crate::store::triage::events;

/// One act, in one project or several.
#[derive(Serialize, ToSchema)]
pub struct HistoryEntry {
    pub id: String,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub kind: EventKind,
    pub text: String,
    pub projects: Vec<String>,
    /// The other cluster of a merge, split or "not the same", while it is another.
    pub other_cluster_id: Option<String>,
    /// Its class and culprit.
    pub other_cluster_name: Option<String>,
    pub undone: bool,
    pub may_undo: bool,
    /// For a note.
    pub may_delete: bool,
}

pub(super) async fn of_cluster(
    db: &mut Db,
    caller: &Caller,
    cluster: ClusterId,
) -> Result<Vec<HistoryEntry>> {
    let mut history: Vec<HistoryEntry> = Vec::new();
    let events = events::of_cluster(db, cluster, &caller.visible()).await?;
    let others: Vec<_> = events
        .iter()
        .filter_map(|event| event.other_cluster_id)
        .collect();
    let others = cluster_facts::cluster_headings(db, &others, &caller.visible()).await?;
    for event in events {
        // Both sides of a decision end up here once they are merged. One entry tells it.
        if event.cluster_id != cluster
            && event.other_cluster_id == Some(cluster)
            && event.is_other_side()
        {
            continue;
        }
        let other = others.iter().find(|other| {
            Some(other.cluster_id) == event.other_cluster_id && other.cluster_id != cluster
        });
        if event.kind == EventKind::NotSame && event.other_cluster_public_id.is_none() {
            continue;
        }
        let may_undo = event.reversal.is_some()
            && !event.undone
            && caller.may(Action::Triage, event.project_id);
        let may_delete = event.kind == EventKind::Note
            && caller.may(right_to_delete(caller, &event.actor), event.project_id);
        // Events that cannot be undone have an id for each project, and their transaction's time.
        let is_same_act = |entry: &&mut HistoryEntry| {
            (entry.id == event.public_id || (entry.at == event.at && event.reversal.is_none()))
                && (&entry.actor, &entry.text) == (&event.actor, &event.text)
                && entry.undone == event.undone
        };
        match history.iter_mut().find(is_same_act) {
            Some(entry) => {
                entry.may_undo |= may_undo;
                if !entry.projects.contains(&event.project_name) {
                    entry.projects.insert(0, event.project_name);
                }
            }
            None => history.push(HistoryEntry {
                id: event.public_id,
                at: event.at,
                actor: event.actor,
                kind: event.kind,
                text: event.text,
                projects: vec![event.project_name],
                other_cluster_id: (event.other_cluster_public_id)
                    .filter(|_| event.other_cluster_id != Some(cluster)),
                other_cluster_name: other.map(|other| other.name()),
                may_delete,
                undone: event.undone,
                may_undo,
            }),
        }
    }
    Ok(history)
}
