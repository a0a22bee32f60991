//! Where alerts are sent.

use crate::model::alert::Channel;
use crate::model::{ChannelId, ProjectId};
use crate::store::Db;

/// A project's own and those for all, or just the latter.
pub async fn usable_in(db: &mut Db, project: Option<ProjectId>) -> sqlx::Result<Vec<Channel>> {
    sqlx::query_as!(
        Channel,
        "SELECT * FROM alert_channels WHERE project_id IS NULL OR project_id = $1 ORDER BY id",
        project as _
    )
    .fetch_all(db)
    .await
}

pub async fn by_id(db: &mut Db, id: ChannelId) -> sqlx::Result<Option<Channel>> {
    sqlx::query_as!(Channel, "SELECT * FROM alert_channels WHERE id = $1", id.0)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut Db, id: &str) -> sqlx::Result<Option<Channel>> {
    sqlx::query_as!(
        Channel,
        "SELECT * FROM alert_channels WHERE public_id = $1",
        id
    )
    .fetch_optional(db)
    .await
}

/// A project's webhook takes the place of its earlier one, whose ids it keeps.
pub async fn save(db: &mut Db, channel: &Channel) -> sqlx::Result<Channel> {
    sqlx::query_as!(
        Channel,
        "INSERT INTO alert_channels (public_id, project_id, name, kind, address, secret, destination, is_project_webhook)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (project_id) WHERE is_project_webhook
         DO UPDATE SET kind = $4, address = $5, secret = $6, destination = $7, tried_at = NULL, error = NULL
         RETURNING *",
        channel.public_id,
        channel.project_id as _,
        channel.name,
        channel.kind as _,
        channel.address,
        channel.secret,
        channel.destination,
        channel.is_project_webhook
    )
    .fetch_one(db).await
}

pub async fn note_attempt(db: &mut Db, id: ChannelId, error: Option<&str>) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE alert_channels SET tried_at = now(), error = $2 WHERE id = $1",
        id.0,
        error
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Its rules and its unsent alerts go with it.
pub async fn delete(db: &mut Db, id: ChannelId) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM alert_channels WHERE id = $1", id.0)
        .execute(db)
        .await?;
    Ok(())
}
