//! A project's webhook: a channel and its rule in one, for new and regressed clusters.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::channels::{NewChannel, prepare, remove_channel};
use crate::app::{App, Caller, Result};
use crate::model::alert::{AlertEvent, Channel, ChannelKind, Rule};
use crate::model::{Action, new_public_id};
use crate::store::alerts::{channels, rules};

/// The body of a project's outgoing webhook.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    #[default]
    Json,
    Slack,
}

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

impl WebhookView {
    fn new(channel: Channel, secret: Option<String>) -> Self {
        let format = match channel.kind {
            ChannelKind::Slack => WebhookFormat::Slack,
            _ => WebhookFormat::Json,
        };
        Self {
            host: channel.destination,
            format,
            secret,
        }
    }
}

pub async fn webhook(app: &App, caller: &Caller, project: &str) -> Result<Option<WebhookView>> {
    Ok(channel_of(app, caller, project)
        .await?
        .map(|it| WebhookView::new(it, None)))
}

/// The server calls this address, so only an administrator may choose it.
pub async fn set_webhook(
    app: &App,
    caller: &Caller,
    project: &str,
    new: NewWebhook,
) -> Result<WebhookView> {
    let mut db = app.pool.begin().await?;
    let project = Some(caller.project(&mut db, project, Action::Manage).await?.id);
    caller.require_admin()?;
    let new = NewChannel {
        project: None,
        name: "Project webhook".into(),
        kind: match new.format {
            WebhookFormat::Json => ChannelKind::Webhook,
            WebhookFormat::Slack => ChannelKind::Slack,
        },
        address: new.url,
        secret: new.secret,
    };
    let (channel, secret) = prepare(app, project, &new)?;
    let channel = channels::save(
        &mut db,
        &Channel {
            is_project_webhook: true,
            ..channel
        },
    )
    .await?;
    if (rules::with_defaults(&mut db, project).await?.iter()).all(|it| it.channel_id != channel.id)
    {
        let rule = Rule {
            public_id: new_public_id(),
            project_id: project,
            channel_id: channel.id,
            events: vec![AlertEvent::New, AlertEvent::Regressed],
            environments: Vec::new(),
            is_once: true,
            assignee_id: None,
        };
        rules::insert(&mut db, &rule).await?;
    }
    db.commit().await?;
    Ok(WebhookView::new(channel, secret))
}

pub async fn remove_webhook(app: &App, caller: &Caller, project: &str) -> Result<()> {
    match channel_of(app, caller, project).await? {
        Some(channel) => remove_channel(app, caller, &channel.public_id).await,
        None => Ok(()),
    }
}

async fn channel_of(app: &App, caller: &Caller, project: &str) -> Result<Option<Channel>> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project, Action::Manage).await?;
    let usable = channels::usable_in(db, Some(project.id)).await?;
    Ok(usable.into_iter().find(|it| it.is_project_webhook))
}
