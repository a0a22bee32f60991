//! What people ask for that needs a call to the tracker.

use serde::Serialize;
use utoipa::ToSchema;

use super::comment;
use super::links::{issue_target, link_issue, subject};
use super::mirror::Source;
use super::refresh::refresh;
use super::session::{close_session, open_session};
use super::tracker_access::connected_tracker;
use crate::app::{App, Caller, Error, Result};
use crate::model::{Mode, Tracker};
use crate::remote::failure::{self, Failure};
use crate::remote::trackers::adapter_of;

/// Servers refuse longer addresses.
const LONGEST_FORM_URL: usize = 6000;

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

/// Only reads, so it cannot tell whether the token may comment.
pub async fn test_connection(app: &App, caller: &Caller, id: &str) -> Result<ConnectionTest> {
    let tracker = connected_tracker(app, caller, id).await?;
    let outcome = read_first_page(app, &tracker).await;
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

async fn read_first_page(app: &App, tracker: &Tracker) -> failure::Result<()> {
    let mut client = open_session(app, tracker).await?;
    let outcome = client.issues(None, None).await.map(drop);
    close_session(app, client, outcome).await
}

pub async fn link_by_number(
    app: &App,
    caller: &Caller,
    cluster: &str,
    tracker: &str,
    number: i64,
) -> Result<()> {
    let target = issue_target(app, caller, cluster, tracker).await?;
    let link = || link_issue(app, &target.tracker, target.group, number);
    if link().await? {
        return Ok(());
    }
    // It may be newer than the last poll.
    if target.tracker.is_connected && number > 0 {
        let mut client = open_session(app, &target.tracker).await?;
        let outcome = refresh(app, &mut client, number, Source::Api).await;
        if close_session(app, client, outcome).await? && link().await? {
            return Ok(());
        }
    }
    Err(Error::invalid(format!(
        "{} has no issue {number} that panicle can link.",
        target.tracker.name()
    )))
}

pub async fn issue_draft(
    app: &App,
    caller: &Caller,
    cluster: &str,
    tracker: &str,
) -> Result<IssueDraft> {
    let target = issue_target(app, caller, cluster, tracker).await?;
    let subject = subject(app, target.group).await?;
    let (title, body) = comment::new_issue(&subject, app.cluster_url(&subject.cluster_id));
    let tracker = target.tracker;
    let (path, [title_field, body_field]) = adapter_of(tracker.kind).new_issue_form();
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
