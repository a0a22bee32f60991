//! What people wrote outside any report: notes, and then issues' titles.

use crate::model::{EventId, IssueId, ProjectId};
use crate::store::Db;

#[derive(Clone, Copy)]
pub enum ShortTextId {
    Note(EventId),
    Title(IssueId),
}

impl Default for ShortTextId {
    fn default() -> Self {
        Self::Note(EventId::default())
    }
}

pub struct ShortText {
    pub id: ShortTextId,
    pub project_id: ProjectId,
    pub text: String,
}

/// Empty once none is left.
pub async fn after(db: &mut Db, id: ShortTextId, limit: i64) -> sqlx::Result<Vec<ShortText>> {
    let last_issue = match id {
        ShortTextId::Title(issue) => issue,
        ShortTextId::Note(event) => {
            let notes = sqlx::query!(
                "SELECT id, project_id, text FROM events WHERE id > $1 AND kind = 'note' ORDER BY id LIMIT $2",
                event.0,
                limit
            )
            .map(|row| ShortText { id: ShortTextId::Note(row.id), project_id: row.project_id, text: row.text })
            .fetch_all(&mut *db)
            .await?;
            if !notes.is_empty() {
                return Ok(notes);
            }
            IssueId::default()
        }
    };
    sqlx::query!(
        "SELECT i.id, t.project_id, i.title FROM issues i JOIN trackers t ON t.id = i.tracker_id
         WHERE i.id > $1 ORDER BY i.id LIMIT $2",
        last_issue.0,
        limit
    )
    .map(|row| ShortText {
        id: ShortTextId::Title(row.id),
        project_id: row.project_id,
        text: row.title,
    })
    .fetch_all(db)
    .await
}

/// Leaves a text that has changed since it was read.
pub async fn replace(db: &mut Db, stored: &ShortText, text: &str) -> sqlx::Result<()> {
    match stored.id {
        ShortTextId::Note(id) => {
            sqlx::query!(
                "UPDATE events SET text = $3 WHERE id = $1 AND text = $2",
                id.0,
                stored.text,
                text
            )
            .execute(db)
            .await?
        }
        ShortTextId::Title(id) => {
            sqlx::query!(
                "UPDATE issues SET title = $3 WHERE id = $1 AND title = $2",
                id.0,
                stored.text,
                text
            )
            .execute(db)
            .await?
        }
    };
    Ok(())
}
