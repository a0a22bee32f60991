//! Notes and history.

use chrono::{DateTime, Utc};

use crate::model::{ClusterId, DecisionId, EventId, EventKind, ProjectId, ProjectSet, Share};
use crate::store::{Db, Locked};

pub struct NewEvent<'a> {
    pub public_id: &'a str,
    pub cluster_id: ClusterId,
    pub project_id: ProjectId,
    pub actor: &'a str,
    pub kind: EventKind,
    /// Whoever sees the project reads this, so it tells of no other project.
    pub text: &'a str,
    pub other_cluster_id: Option<ClusterId>,
    pub reversal: Option<serde_json::Value>,
    /// On a "Came back" or "Seen again" entry, the fix that it is about. The entry is deleted once no
    /// crash disproves that fix or puts it in doubt.
    pub finding_about: Option<DecisionId>,
}

pub async fn record(db: &mut Locked, event: &NewEvent<'_>) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO events (public_id, cluster_id, project_id, actor, kind, text, other_cluster_id, reversal,
             decision_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        event.public_id,
        event.cluster_id.0,
        event.project_id.0,
        event.actor,
        event.kind as _,
        event.text,
        event.other_cluster_id as _,
        event.reversal,
 event.finding_about as _
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub struct Event {
    pub id: EventId,
    pub public_id: String,
    pub cluster_id: ClusterId,
    pub project_id: ProjectId,
    pub project_name: String,
    pub actor: String,
    pub kind: EventKind,
    pub text: String,
    pub other_cluster_id: Option<ClusterId>,
    /// None unless the reader sees a member of the other cluster.
    pub other_cluster_public_id: Option<String>,
    pub reversal: Option<serde_json::Value>,
    pub undone: bool,
    pub at: DateTime<Utc>,
}

impl Event {
    /// Whether it only repeats, in a second cluster, an entry of another.
    pub fn is_other_side(&self) -> bool {
        self.kind == EventKind::Undo
            || self
                .reversal
                .as_ref()
                .is_some_and(|reversal| reversal["of"] == "mirror")
    }
}

/// Selects from `events e`, for a reader who sees the projects `$2`.
macro_rules! select_events {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            Event,
            r#"SELECT e.id, e.public_id, e.cluster_id, e.project_id, e.actor, e.kind, e.text, e.other_cluster_id,
                   e.reversal, e.undone, e.at, (SELECT name FROM projects WHERE id = e.project_id) AS "project_name!",
                   (SELECT k.public_id FROM clusters k WHERE k.id = e.other_cluster_id AND EXISTS (
                       SELECT FROM cluster_projects WHERE cluster_id = k.id AND in_set(project_id, $2)
                   )) AS other_cluster_public_id "# + $rest,
            $($argument)*
        )
    };
}

/// The newest events of a cluster, and of those merged into it, in `projects`. Of a project that has
/// left the cluster, those that tell where it went.
pub async fn of_cluster(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Event>> {
    select_events!(
        "FROM events e WHERE e.id = ANY (ARRAY(
             SELECT own.id FROM cluster_projects p, cluster_lineage(p.cluster_id, p.project_id) AS earlier (id), events own
             WHERE p.cluster_id = $1 AND in_set(p.project_id, $2) AND own.cluster_id = earlier.id AND own.project_id = p.project_id
             UNION
             SELECT id FROM events WHERE cluster_id = $1 AND other_cluster_id IS NOT NULL AND in_set(project_id, $2)
         )) ORDER BY e.id DESC LIMIT 500",
        cluster.0,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

pub async fn by_public_id(
    db: &mut Db,
    id: &str,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<Event>> {
    select_events!(
        "FROM events e WHERE e.public_id = $1 AND in_set(e.project_id, $2) ORDER BY e.id",
        id,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

pub async fn mark_undone(db: &mut Locked, id: EventId) -> sqlx::Result<()> {
    sqlx::query!("UPDATE events SET undone = true WHERE id = $1", id.0)
        .execute(&mut **db)
        .await?;
    Ok(())
}

/// Deletes a project's notes and history in a cluster that it has no crash in any more.
pub async fn delete_of_share(db: &mut Locked, share: Share) -> sqlx::Result<()> {
    // An array, since a join with the lineage may start from all the project's events.
    sqlx::query!(
        "DELETE FROM events WHERE project_id = $2 AND cluster_id = ANY (ARRAY(SELECT cluster_lineage($1, $2)))",
        share.cluster_id.0,
        share.project_id.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Deletes the "Came back" and "Seen again" entries about these fixes.
pub(super) async fn delete_findings(
    db: &mut Locked,
    share: Share,
    fixes: &[DecisionId],
) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM events
         WHERE project_id = $2 AND cluster_id IN (SELECT cluster_lineage($1, $2)) AND decision_id = ANY ($3)",
        share.cluster_id.0,
        share.project_id.0,
        fixes as _
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Deletes a note, with the copies of it that were added at the same moment in others of `projects`.
pub async fn delete_note(db: &mut Locked, note: &Event, projects: &ProjectSet) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM events WHERE cluster_id = $1 AND kind = 'note' AND at = $2 AND actor = $3 AND in_set(project_id, $4)",
        note.cluster_id.0,
        note.at,
        note.actor,
        projects.listed() as _
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
