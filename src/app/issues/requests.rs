//! What people ask for that needs a call to the tracker.

use serde::Serialize;
use url::{Position, Url};
use utoipa::ToSchema;

use super::comment;
use super::links::{issue_target, link_issue, subject};
use super::mirror::Via;
use super::refresh::refresh;
use super::session::{close_session, open_session};
use super::tracker_access::{connected_tracker, find_tracker};
use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, Mode, Tracker};
use crate::remote::failure::{self, Failure};
use crate::remote::trackers::adapter_of;
use crate::remote::trackers::issue::marked_as_draft;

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
    /// Markdown. Its hidden marks tie an issue that a person files with it to the cluster.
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
            Ok(()) if tracker.can_read_comments() => {
                format!(
                    "The connection works: panicle can read the issues of {}.",
                    tracker.name()
                )
            }
            Ok(()) => format!(
                "panicle can read the issues of {}, but not their comments: GitLab gives those only to a token.",
                tracker.name()
            ),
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
    let reading = async {
        client.confirm().await?;
        let page = client.issues(&client.issues_query(None), None).await?;
        if let Some(first) = page.items.first().filter(|_| tracker.can_read_comments()) {
            client.thread(first.facts.number).await?;
        }
        Ok(())
    };
    let outcome = reading.await;
    close_session(app, client, outcome).await
}

/// Takes what a person types or pastes: `123`, `#123`, `acme/shop#123` or the issue's address.
pub async fn link_by_reference(
    app: &App,
    caller: &Caller,
    cluster: &str,
    tracker: &str,
    typed: &str,
) -> Result<()> {
    let own = find_tracker(app, caller, tracker, Action::Triage).await?;
    link_by_number(
        app,
        caller,
        cluster,
        tracker,
        issue_number(&own, typed.trim())?,
    )
    .await
}

fn issue_number(tracker: &Tracker, typed: &str) -> Result<i64> {
    let page = Url::parse(typed).ok();
    let home = tracker
        .web_url
        .clone()
        .unwrap_or_else(|| format!("{}/{}", tracker.site_url(), tracker.name()));
    let (is_own, number) = match &page {
        Some(page) => {
            let address = page[..Position::AfterPath].trim_end_matches('/');
            let kinds = ["/-/issues/", "/-/work_items/", "/issues/"];
            let parts = kinds.iter().find_map(|kind| address.rsplit_once(kind));
            parts.map_or((true, ""), |(repository, number)| {
                (repository.eq_ignore_ascii_case(&home), number)
            })
        }
        None => {
            let (repository, number) = typed.split_once('#').unwrap_or(("", typed));
            (
                repository.is_empty() || repository.eq_ignore_ascii_case(tracker.name()),
                number,
            )
        }
    };
    if !is_own {
        return Err(Error::invalid(format!(
            "That is not an issue of {}.",
            tracker.name()
        )));
    }
    (number.parse())
        .map_err(|_| Error::invalid("Give the issue's number, such as 123, or its address."))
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
        let outcome = refresh(app, &mut client, number, Via::Api).await;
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
    let body = marked_as_draft(&subject.cluster_id, &body);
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
