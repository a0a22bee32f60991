//! Where a project's new and regressed clusters are announced.

use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum WebhookFormat {
    #[default]
    Json,
    Slack,
}

/// `url` and `secret` are sealed.
#[derive(FromRow)]
pub struct ProjectWebhook {
    pub project_id: i64,
    pub url: Vec<u8>,
    pub secret: Vec<u8>,
    pub host: String,
    pub format: WebhookFormat,
}

pub async fn get(db: &mut PgConnection, project: i64) -> sqlx::Result<Option<ProjectWebhook>> {
    sqlx::query_as("SELECT * FROM project_webhooks WHERE project_id = $1")
        .bind(project)
        .fetch_optional(db)
        .await
}

pub async fn save(db: &mut PgConnection, webhook: &ProjectWebhook) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO project_webhooks (project_id, url, secret, host, format) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (project_id) DO UPDATE SET url = $2, secret = $3, host = $4, format = $5",
    )
    .bind(webhook.project_id)
    .bind(&webhook.url)
    .bind(&webhook.secret)
    .bind(&webhook.host)
    .bind(webhook.format)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut PgConnection, project: i64) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM project_webhooks WHERE project_id = $1")
        .bind(project)
        .execute(db)
        .await?;
    Ok(())
}
