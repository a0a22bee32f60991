//! Fetches one issue with its comments.

use super::mirror::{Via, forget_comment, forget_issue, mirror_comment, mirror_fetched_issue};
use crate::app::App;
use crate::remote::failure::Result;
use crate::remote::trackers::client::Client;
use crate::store::issues::{self, issue_texts};

/// Makes our picture of one issue agree with the tracker's. False if the issue is gone.
pub(in crate::app) async fn refresh(
    app: &App,
    client: &mut Client,
    number: i64,
    via: Via,
) -> Result<bool> {
    let before = issues::by_number(&mut app.db().await?, client.tracker.id, number).await?;
    let Some(issue) = client.issue(number).await? else {
        if before.is_some() {
            forget_issue(app, &client.tracker, number).await?;
        }
        return Ok(false);
    };
    mirror_fetched_issue(app, &client.tracker, issue, via, before.as_ref()).await?;
    mirror_thread(app, client, number, via).await?;
    Ok(true)
}

/// Gives the number of comments.
pub(super) async fn mirror_thread(
    app: &App,
    client: &mut Client,
    number: i64,
    via: Via,
) -> Result<u64> {
    if !client.tracker.can_read_comments() {
        return Ok(0);
    }
    // Asked first, so that a comment which arrives meanwhile is not taken for deleted.
    let known =
        issue_texts::reported_comments(&mut app.db().await?, client.tracker.id, number).await?;
    let comments = client.thread(number).await?;
    let seen: Vec<_> = comments
        .iter()
        .map(|comment| (number, comment.id))
        .collect();
    for comment in comments {
        mirror_comment(app, &client.tracker, comment, via).await?;
    }
    for id in known
        .into_iter()
        .filter(|&id| !seen.contains(&(number, id)))
    {
        forget_comment(app, &client.tracker, number, id).await?;
    }
    issue_texts::mark_seen(&mut app.db().await?, client.tracker.id, &seen).await?;
    Ok(seen.len() as u64)
}
