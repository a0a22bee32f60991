//! A cluster's notes and history as one caller may see them.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{Caller, Result};
use crate::model::{Action, ClusterId, EventKind};
use crate::store::Db;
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
    pub undone: bool,
    pub may_undo: bool,
}

pub(super) async fn of_cluster(
    db: &mut Db,
    caller: &Caller,
    cluster: ClusterId,
) -> Result<Vec<HistoryEntry>> {
    let mut history: Vec<HistoryEntry> = Vec::new();
    for event in events::of_cluster(db, cluster, &caller.visible()).await? {
        if event.kind == EventKind::NotSame && event.other_cluster_public_id.is_none() {
            continue;
        }
        let may_undo = event.reversal.is_some()
            && !event.undone
            && caller.may(Action::Triage, event.project_id);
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
                undone: event.undone,
                may_undo,
            }),
        }
    }
    Ok(history)
}
