//! Where a project's new and regressed clusters are announced.

use crate::model::{ProjectId, WebhookFormat};
use crate::store::Db;

/// `url` and `secret` are sealed.
pub struct ProjectWebhook {
    pub project_id: ProjectId,
    pub url: Vec<u8>,
    pub secret: Vec<u8>,
    pub host: String,
    pub format: WebhookFormat,
}

pub async fn get(db: &mut Db, project: ProjectId) -> sqlx::Result<Option<ProjectWebhook>> {
    sqlx::query_as!(
        ProjectWebhook,
        "SELECT * FROM project_webhooks WHERE project_id = $1",
        project.0
    )
    .fetch_optional(db)
    .await
}

pub async fn save(db: &mut Db, webhook: &ProjectWebhook) -> sqlx::Result<()> {
    sqlx::query!("INSERT INTO project_webhooks (project_id, url, secret, host, format) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (project_id) DO UPDATE SET url = $2, secret = $3, host = $4, format = $5", webhook.project_id.0, webhook.url, webhook.secret, webhook.host, webhook.format as _)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut Db, project: ProjectId) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM project_webhooks WHERE project_id = $1",
        project.0
    )
    .execute(db)
    .await?;
    Ok(())
}
