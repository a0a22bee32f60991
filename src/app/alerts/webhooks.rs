//! A project's outgoing webhook.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::access::secrets::new_secret;
use crate::app::{App, Caller, Error, Result, validate};
use crate::model::{Action, WebhookFormat};
use crate::store::alerts::project_webhooks::{self, ProjectWebhook};
use crate::store::{jobs, projects};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
    #[serde(default)]
    pub format: WebhookFormat,
    /// Signs each request. Made if left out.
    pub secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Webhook)]
pub struct WebhookView {
    /// The rest of the address is kept secret.
    pub host: String,
    pub format: WebhookFormat,
    /// Shown once, if it had to be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

pub async fn webhook(app: &App, caller: &Caller, project: &str) -> Result<Option<WebhookView>> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    let webhook = project_webhooks::get(db, project.id).await?;
    Ok(
        webhook.map(|ProjectWebhook { host, format, .. }| WebhookView {
            host,
            format,
            secret: None,
        }),
    )
}

/// The server calls this address, so only an administrator may choose it.
pub async fn set_webhook(
    app: &App,
    caller: &Caller,
    project: &str,
    new: NewWebhook,
) -> Result<WebhookView> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    caller.require_admin()?;
    let url = validate::optional_web_address("webhook's address", Some(&new.url))?;
    let url = url.ok_or_else(|| Error::invalid("The webhook's address is empty."))?;
    let host = url.split('/').nth(2).unwrap_or_default().to_owned();
    let chosen = validate::optional_line("secret", new.secret.as_deref(), 1000)?;
    let secret = chosen.clone().unwrap_or_else(new_secret);
    let key = app.secret_key()?;
    let webhook = ProjectWebhook {
        project_id: project.id,
        url: key.seal(&url),
        secret: key.seal(&secret),
        host,
        format: new.format,
    };
    project_webhooks::save(db, &webhook).await?;
    Ok(WebhookView {
        host: webhook.host,
        format: new.format,
        secret: chosen.is_none().then_some(secret),
    })
}

pub async fn remove_webhook(app: &App, caller: &Caller, project: &str) -> Result<()> {
    let mut db = app.pool.begin().await?;
    let project = caller.project(&mut db, project, Action::Manage).await?;
    projects::lock_settings(&mut db, project.id).await?;
    project_webhooks::delete(&mut db, project.id).await?;
    jobs::cancel(&mut db, project.id, None).await?;
    Ok(db.commit().await?)
}
