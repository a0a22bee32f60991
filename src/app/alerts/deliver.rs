//! Sends one message to one channel.

use std::time::Duration;

use reqwest::Method;
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::message::Message;
use crate::app::App;
use crate::app::issues::session::unseal;
use crate::model::alert::{Channel, ChannelKind};
use crate::remote::failure::{Failure, Result};
use crate::remote::http;
use crate::render::{plain, slack};
use crate::store::alerts::channels;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(15);
pub const NO_MAIL_SERVER: &str =
    "This server cannot send e-mail. Start it with PANICLE_SMTP_URL and PANICLE_MAIL_FROM.";

/// Notes the outcome on the channel, for the Alerts page.
pub async fn deliver(app: &App, channel: &Channel, message: &Message) -> Result<()> {
    let sent = send(app, channel, message).await;
    let error = sent.as_ref().err().map(Failure::to_string);
    channels::note_attempt(&mut app.db().await?, channel.id, error.as_deref()).await?;
    sent
}

async fn send(app: &App, channel: &Channel, message: &Message) -> Result<()> {
    match channel.kind {
        ChannelKind::Webhook => post(app, channel, message, &message.json).await,
        ChannelKind::Slack => {
            post(
                app,
                channel,
                message,
                &json!({"text": slack::write(&message.document)}),
            )
            .await
        }
        ChannelKind::Email => {
            let mailer = app
                .mailer
                .as_ref()
                .ok_or_else(|| Failure::transient(NO_MAIL_SERVER))?;
            let to = unseal(app, &channel.address)?;
            mailer
                .send(
                    &message.id,
                    &to,
                    &message.subject,
                    plain::write(&message.document),
                )
                .await
        }
    }
}

async fn post(app: &App, channel: &Channel, message: &Message, body: &Value) -> Result<()> {
    let (url, secret) = (
        unseal(app, &channel.address)?,
        unseal(app, &channel.secret)?,
    );
    let url = Url::parse(&url).map_err(|_| Failure::Refused("The address is not valid.".into()))?;
    let body = body.to_string();
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    );
    let request = (app.http.request(Method::POST, &url)?)
        .header("content-type", "application/json")
        .header("x-panicle-event", &message.event)
        .header("x-panicle-delivery", &message.id)
        .header(
            "x-panicle-signature-256",
            format!("sha256={}", hex::encode(signature)),
        )
        .timeout(WEBHOOK_TIMEOUT)
        .body(body);
    let mut reply = http::send(request).await?;
    // An error page may quote the address, which is a secret.
    reply.body.clear();
    reply.successful("").map(drop)
}
