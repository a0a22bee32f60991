//! Adding, testing and removing the channels that alerts go to.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::deliver::{NO_MAIL_SERVER, deliver};
use super::message::Message;
use super::scope;
use crate::app::access::secrets::new_secret;
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::alert::{Channel, ChannelKind};
use crate::model::{Action, ChannelId, ProjectId, new_public_id};
use crate::remote::mail;
use crate::store::Db;
use crate::store::alerts::channels;

const MOST_CHANNELS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewChannel {
    /// A project's name. Without it, every project may use the channel.
    pub project: Option<String>,
    pub name: String,
    pub kind: ChannelKind,
    /// A URL, or e-mail addresses with commas between them.
    pub address: String,
    /// Signs each request of a webhook. Made if left out.
    pub secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AlertChannel)]
pub struct ChannelView {
    pub id: String,
    pub name: String,
    pub kind: ChannelKind,
    /// The recipients, or the URL's host. The rest of a URL is kept secret.
    pub destination: String,
    pub is_for_all_projects: bool,
    /// The last attempt to send, and why it failed.
    pub tried_at: Option<DateTime<Utc>>,
    pub error: Option<String>,
    /// Shown once, if it had to be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl From<Channel> for ChannelView {
    fn from(channel: Channel) -> Self {
        Self {
            id: channel.public_id,
            name: channel.name,
            kind: channel.kind,
            destination: channel.destination,
            is_for_all_projects: channel.project_id.is_none(),
            tried_at: channel.tried_at,
            error: channel.error,
            secret: None,
        }
    }
}

/// The server calls this address, so only an administrator may choose it.
pub async fn add_channel(app: &App, caller: &Caller, new: NewChannel) -> Result<ChannelView> {
    let db = &mut app.db().await?;
    let project = scope::named(db, caller, new.project.as_deref()).await?;
    caller.require_admin()?;
    let (channel, made_secret) = prepare(app, project, &new)?;
    let others = channels::usable_in(db, project).await?;
    if others.iter().any(|other| other.name == channel.name) {
        return Err(Error::conflict("A channel has that name already.")).in_field("name");
    }
    if others.len() >= MOST_CHANNELS {
        return Err(Error::invalid(format!(
            "There can be at most {MOST_CHANNELS} channels."
        )));
    }
    let secret = made_secret.filter(|_| new.kind == ChannelKind::Webhook);
    Ok(ChannelView {
        secret,
        ..channels::save(db, &channel).await?.into()
    })
}

/// Checks and seals a channel. Gives its secret too, if that had to be made.
pub(super) fn prepare(
    app: &App,
    project_id: Option<ProjectId>,
    new: &NewChannel,
) -> Result<(Channel, Option<String>)> {
    let name = validate::line("channel's name", &new.name, 100).in_field("name")?;
    let (address, destination) = address_of(app, new).in_field("address")?;
    let chosen = validate::optional_line("secret", new.secret.as_deref(), 1000)?;
    let (secret, key) = (chosen.clone().unwrap_or_else(new_secret), app.secret_key()?);
    let channel = Channel {
        id: ChannelId::default(),
        public_id: new_public_id(),
        project_id,
        name,
        kind: new.kind,
        address: key.seal(&address),
        secret: key.seal(&secret),
        destination,
        is_project_webhook: false,
        tried_at: None,
        error: None,
    };
    Ok((channel, chosen.is_none().then_some(secret)))
}

/// The address, and what may be shown of it.
fn address_of(app: &App, new: &NewChannel) -> Result<(String, String)> {
    if new.kind != ChannelKind::Email {
        let url = validate::optional_web_address("webhook's address", Some(&new.address))?;
        let url = url.ok_or_else(|| Error::invalid("The webhook's address is empty."))?;
        let host = url.split('/').nth(2).unwrap_or_default().to_owned();
        return Ok((url, host));
    }
    let list = validate::line("address", &new.address, 2000)?;
    let recipients = mail::recipients(&list)
        .map_err(|word| Error::invalid(format!("`{word}` is not an e-mail address.")))?;
    if recipients.is_empty() {
        return Err(Error::invalid("The address is empty."));
    }
    app.mailer
        .as_ref()
        .ok_or_else(|| Error::invalid(NO_MAIL_SERVER))?;
    let list = Vec::from_iter(recipients.iter().map(ToString::to_string)).join(", ");
    Ok((list.clone(), list))
}

#[derive(Serialize, ToSchema)]
pub struct ChannelTest {
    /// Null if the message was taken.
    pub error: Option<String>,
}

pub async fn test_channel(app: &App, caller: &Caller, id: &str) -> Result<ChannelTest> {
    let channel = managed(&mut app.db().await?, caller, id).await?;
    let sent = deliver(app, &channel, &Message::test(new_public_id())).await;
    Ok(ChannelTest {
        error: sent.err().map(|it| it.to_string()),
    })
}

/// Under the lock, so that no alert is being queued for it.
pub async fn remove_channel(app: &App, caller: &Caller, id: &str) -> Result<()> {
    let channel = managed(&mut app.db().await?, caller, id).await?;
    let mut db = app.lock.begin().await?;
    channels::delete(&mut db, channel.id).await?;
    db.commit().await?;
    Ok(())
}

async fn managed(db: &mut Db, caller: &Caller, id: &str) -> Result<Channel> {
    caller.require_scope(Action::Manage)?;
    let channel = channels::by_public_id(db, id)
        .await?
        .ok_or(Error::NotFound("channel"))?;
    scope::require(caller, channel.project_id, "channel")?;
    Ok(channel)
}
