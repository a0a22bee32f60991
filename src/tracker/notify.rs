//! Sends a project's outgoing webhook.

use reqwest::Method;
use ring::hmac;
use serde_json::json;
use url::Url;

use super::failure::{Failure, Result};
use super::{Trackers, http, markdown};
use crate::store::jobs::Job;
use crate::store::project_webhooks::{self, WebhookFormat};
use crate::store::{groups, projects};
use crate::triage::tasks::{News, Notice};

impl Trackers {
    /// A repeat has the same delivery id, by which the receiver can drop it.
    pub(super) async fn notify(&self, job: &Job, notice: &Notice) -> Result<()> {
        let mut db = self.db().await?;
        let (Some(webhook), Some(project), Some(group)) = (
            project_webhooks::get(&mut db, job.project_id).await?,
            projects::by_id(&mut db, job.project_id).await?,
            groups::by_id(&mut db, notice.group).await?,
        ) else {
            return Ok(());
        };
        let Some(crash) = crate::store::crashes::first_of_group(&mut db, group.id).await? else {
            return Ok(());
        };
        drop(db);
        let crash = project.view(crash);
        let event: &str = notice.news.into();
        let page = self.cluster_url(&group.cluster_public_id);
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
                let news = match notice.news {
                    News::New => "New crash",
                    News::Regressed => "Regression",
                };
                let function = crash
                    .culprit
                    .as_ref()
                    .and_then(|frame| frame.function.as_deref());
                let part = |before: &str, text: Option<&str>| {
                    text.map(|text| format!("{before}{}", slack_code(text)))
                        .unwrap_or_default()
                };
                let text = [
                    format!("*{news}* in {}", slack_code(&project.name)),
                    part(" ", notice.release.as_deref()),
                    format!(": {}", crash.class.title()),
                    part(" in ", function),
                    part("\n", crash.message.as_deref()),
                    page.map(|url| format!("\n<{url}|Details in panicle>"))
                        .unwrap_or_default(),
                ];
                json!({"text": text.concat()})
            }
        };

        let (url, secret) = (self.unseal(&webhook.url)?, self.unseal(&webhook.secret)?);
        let url =
            Url::parse(&url).map_err(|_| Failure::Refused("The address is not valid.".into()))?;
        let body = payload.to_string();
        let signature = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            body.as_bytes(),
        );
        let request = (self.http.request(Method::POST, &url)?)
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
}

/// Slack reads `<!channel>` even in code.
fn slack_code(text: &str) -> String {
    html_escape::encode_text(&markdown::code(text)).into_owned()
}
