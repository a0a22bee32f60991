//! Sends a project's outgoing webhook.

use reqwest::Method;
use ring::hmac;
use serde_json::json;
use url::Url;

use crate::app::App;
use crate::app::issues::session::unseal;
use crate::app::jobs::task::{News, Notice};
use crate::crash::Crash;
use crate::model::WebhookFormat;
use crate::remote::failure::{Failure, Result};
use crate::remote::http;
use crate::render::{Document, Line, details_link, slack};
use crate::store::alerts::project_webhooks;
use crate::store::ingest::{crashes, groups};
use crate::store::jobs::Job;
use crate::store::projects;

/// Sends one notice. A retry has the same delivery id, by which the receiver can drop it.
pub async fn notify(app: &App, job: &Job, notice: &Notice) -> Result<()> {
    let mut db = app.db().await?;
    let (Some(webhook), Some(project), Some(group)) = (
        project_webhooks::get(&mut db, job.project_id).await?,
        projects::by_id(&mut db, job.project_id).await?,
        groups::by_id(&mut db, notice.group).await?,
    ) else {
        return Ok(());
    };
    let Some(crash) = crashes::first_of_group(&mut db, group.id).await? else {
        return Ok(());
    };
    drop(db);
    let crash = project.view(crash);
    let event: &str = notice.news.into();
    let page = app.cluster_url(&group.cluster_public_id);
    let payload = match webhook.format {
        WebhookFormat::Json => json!({
            "id": job.public_id,
            "event": event,
            "project": project.name,
            "cluster_id": group.cluster_public_id,
            "url": page,
            "class": crash.class,
            "message": crash.message,
            "culprit": crash.culprit,
            "release": notice.release,
            "occurred_at": notice.occurred_at,
        }),
        WebhookFormat::Slack => {
            json!({"text": slack::write(&message(&project.name, notice, &crash, page))})
        }
    };

    let (url, secret) = (unseal(app, &webhook.url)?, unseal(app, &webhook.secret)?);
    let url = Url::parse(&url).map_err(|_| Failure::Refused("The address is not valid.".into()))?;
    let body = payload.to_string();
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    );
    let request = (app.http.request(Method::POST, &url)?)
        .header("content-type", "application/json")
        .header("x-panicle-event", event)
        .header("x-panicle-delivery", &job.public_id)
        .header(
            "x-panicle-signature-256",
            format!("sha256={}", hex::encode(signature)),
        )
        .body(body);
    let mut reply = http::send(request).await?;
    // An error page may quote the address, which is a secret.
    reply.body.clear();
    reply.successful("").map(drop)
}

fn message(project: &str, notice: &Notice, crash: &Crash, page: Option<String>) -> Document {
    let news = match notice.news {
        News::New => "New crash",
        News::Regressed => "Regression",
    };
    let function = crash
        .culprit
        .as_ref()
        .and_then(|frame| frame.function.as_deref());
    let first = Line::strong(news)
        .text(" in ")
        .code(project)
        .code_after(" ", notice.release.as_deref());
    let mut document = Document::default();
    document.paragraph(
        first
            .text(": ")
            .text(crash.class.title())
            .code_after(" in ", function),
    );
    document.paragraphs(
        crash
            .message
            .as_deref()
            .map(|message| Line::default().code(message)),
    );
    document.paragraphs(page.map(details_link));
    document
}
