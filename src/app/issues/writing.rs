//! What all posts share: the hourly cap, and labels.

use std::time::Duration;

use crate::app::App;
use crate::remote::failure::{Failure, Result};
use crate::remote::http;
use crate::remote::trackers::client::Client;
use crate::store::issues::trackers;

/// Posts a comment and gives its id, or fails until the tracker's hourly cap allows another. Edits
/// notify nobody and people ask for each filed issue, so neither counts against the cap.
pub async fn post_comment(app: &App, client: &mut Client, number: i64, body: &str) -> Result<i64> {
    let id = client.tracker.id;
    if !trackers::take_post(&mut app.db().await?, id).await? {
        let now = trackers::by_id(&mut app.db().await?, id).await?;
        let tracker = now.as_ref().unwrap_or(&client.tracker);
        return Err(Failure::Limited {
            why: format!(
                "The cap on posts, {} an hour, is reached.",
                tracker.posts_per_hour
            ),
            after: http::until(tracker.hour_ends_at),
        });
    }
    let sent = client.post_comment(number, body).await;
    if sent.is_err() {
        trackers::return_post(&mut app.db().await?, id).await?;
    }
    sent
}

/// Gitea lets two labels have one name, so only one job at a time may make a missing one.
pub async fn add_label(app: &App, client: &mut Client, number: i64, label: &str) -> Result<()> {
    if client.add_label(number, label).await? {
        return Ok(());
    }
    let id = client.tracker.id;
    if !trackers::claim_label(&mut app.db().await?, id).await? {
        return Err(Failure::Limited {
            why: "Another job is creating a label.".into(),
            after: Duration::from_secs(1),
        });
    }
    let added = client.add_new_label(number, label).await;
    trackers::release_label(&mut app.db().await?, id).await?;
    added
}
