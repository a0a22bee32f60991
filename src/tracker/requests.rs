//! What people ask for that needs the secret key or a call to the tracker.

use serde::Serialize;
use utoipa::ToSchema;

use super::failure::{self, Failure};
use super::{Trackers, adapter, github_app, markdown};
use crate::store::trackers::{Mode, Tracker};
use crate::triage::issues::Source;
use crate::triage::trackers::outgoing::{NewWebhook, WebhookView};
use crate::triage::trackers::settings::{NewTracker, TrackerSettings};
use crate::triage::trackers::view::TrackerView;
use crate::triage::{Caller, Error, Result};

/// Servers refuse longer addresses.
const LONGEST_FORM_URL: usize = 6000;

#[derive(Serialize, ToSchema)]
pub struct ConnectedTracker {
    #[serde(flatten)]
    pub tracker: TrackerView,
    /// Shown once, if it had to be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ConnectionTest {
    pub ok: bool,
    pub detail: String,
}

/// The issue that would be filed for a cluster.
#[derive(Serialize, ToSchema)]
pub struct IssueDraft {
    pub repository: String,
    pub title: String,
    /// Markdown.
    pub body: String,
    /// Whether panicle may file it, which takes the mode `comment`.
    pub can_file: bool,
    /// The tracker's own form, filled in, for filing it under one's own name.
    pub form_url: Option<String>,
}

impl Trackers {
    pub async fn connect(&self, caller: &Caller, new: NewTracker) -> Result<ConnectedTracker> {
        check_key(&new.settings)?;
        let (tracker, webhook_secret) = self.triage.connect_tracker(caller, &self.key, new).await?;
        self.has_work.notify_one();
        let tracker = self.triage.tracker_view(caller, &tracker.public_id).await?;
        Ok(ConnectedTracker {
            tracker,
            webhook_secret,
        })
    }

    pub async fn change(&self, caller: &Caller, id: &str, settings: TrackerSettings) -> Result<()> {
        self.triage.connected_tracker(caller, id).await?;
        check_key(&settings)?;
        self.triage
            .change_tracker(caller, &self.key, id, settings)
            .await
    }

    pub async fn set_webhook(
        &self,
        caller: &Caller,
        project: &str,
        new: NewWebhook,
    ) -> Result<WebhookView> {
        self.triage
            .set_webhook(caller, &self.key, project, new)
            .await
    }

    /// Only reads, so it cannot tell whether the token may comment.
    pub async fn test(&self, caller: &Caller, id: &str) -> Result<ConnectionTest> {
        let tracker = self.triage.connected_tracker(caller, id).await?;
        let outcome = self.read_first_page(&tracker).await;
        Ok(ConnectionTest {
            ok: outcome.is_ok(),
            detail: match outcome {
                Ok(()) => format!("panicle can read the issues of {}.", tracker.name()),
                Err(Failure::Missing(why)) => {
                    format!(
                        "{why} Check the API address, the repository's name and the token's access."
                    )
                }
                Err(other) => other.to_string(),
            },
        })
    }

    async fn read_first_page(&self, tracker: &Tracker) -> failure::Result<()> {
        self.remote(tracker)
            .await?
            .issues(None, None)
            .await
            .map(drop)
    }

    pub async fn link(
        &self,
        caller: &Caller,
        cluster: &str,
        tracker: &str,
        number: i64,
    ) -> Result<()> {
        let target = self.triage.target(caller, cluster, tracker).await?;
        let link = || {
            self.triage
                .link_issue(&target.tracker, target.group, number)
        };
        if link().await? {
            return Ok(());
        }
        // It may be newer than the last poll.
        if target.tracker.is_connected && number > 0 {
            let remote = &mut self.remote(&target.tracker).await?;
            if self.refresh(remote, number, Source::Api).await? && link().await? {
                return Ok(());
            }
        }
        Err(Error::invalid(format!(
            "{} has no issue {number} that panicle can link.",
            target.tracker.name()
        )))
    }

    pub async fn issue_draft(
        &self,
        caller: &Caller,
        cluster: &str,
        tracker: &str,
    ) -> Result<IssueDraft> {
        let target = self.triage.target(caller, cluster, tracker).await?;
        let subject = self.triage.subject(target.group).await?;
        let (title, body) = markdown::new_issue(&subject, self.cluster_url(&subject.cluster_id));
        let tracker = target.tracker;
        let (path, [title_field, body_field]) = adapter::of(tracker.kind).new_issue_form();
        let form_url = tracker.web_url.as_ref().and_then(|page| {
            let whole = [(title_field, &title), (body_field, &body)];
            let queries = [&whole[..], &whole[..1]].map(serde_urlencoded::to_string);
            let query = queries
                .into_iter()
                .flatten()
                .find(|query| query.len() < LONGEST_FORM_URL)?;
            Some(format!("{page}{path}?{query}"))
        });
        Ok(IssueDraft {
            repository: tracker.name().to_owned(),
            title,
            body,
            can_file: tracker.mode == Mode::Comment,
            form_url,
        })
    }
}

fn check_key(settings: &TrackerSettings) -> Result<()> {
    settings
        .github_app
        .as_ref()
        .map(github_app::jwt)
        .transpose()
        .map(drop)
}
