//! Tells a fixed issue that its crash is back. That takes a new comment, since an edit notifies
//! nobody.

use super::answer::Answer;
use super::session::{close_session, open_session};
use super::{comment, writing};
use crate::app::App;
use crate::app::jobs::task::Task;
use crate::model::{Mode, StoredIssue, Tracker};
use crate::remote::failure::Result;
use crate::remote::trackers::client::Client;
use crate::store::issues;
use crate::store::issues::notices::{self, Notice};

/// Queues word to the fixed issues whose crashes `issue` reports again.
pub async fn queue_notices(
    app: &App,
    tracker: &Tracker,
    issue: &StoredIssue,
    answer: &Answer,
) -> Result<()> {
    if issue.facts.is_confidential {
        return Ok(());
    }
    for (bug, fixed) in answer.regressions_in(tracker) {
        let mut db = app.pool.begin().await?;
        let body = comment::regression_notice(issue.facts.number, bug);
        if notices::add(&mut db, fixed.id, true, &body).await? {
            Task::Answer {
                number: fixed.number,
            }
            .queue(&mut db, tracker)
            .await?;
        }
        db.commit().await?;
    }
    Ok(())
}

pub async fn post_notices(app: &App, tracker: &Tracker, issue: &mut StoredIssue) -> Result<()> {
    if let Some(release) = &issue.came_back_in {
        let body = comment::comeback_notice(release);
        notices::add(&mut app.db().await?, issue.id, false, &body).await?;
    }
    let due = notices::unposted(&mut app.db().await?, issue.id).await?;
    for notice in due.iter().filter(|_| tracker.mode == Mode::Comment) {
        let mut client = open_session(app, tracker).await?;
        let outcome = post_once(app, &mut client, issue, notice).await;
        close_session(app, client, outcome).await?;
    }
    Ok(())
}

async fn post_once(
    app: &App,
    client: &mut Client,
    issue: &mut StoredIssue,
    notice: &Notice,
) -> Result<()> {
    let (number, marker) = (issue.facts.number, comment::marker_line(&notice.marker));
    let is_there = notice.is_tried
        && (client.thread(number).await?.iter()).any(|it| it.text.content.starts_with(&marker));
    if !is_there {
        notices::note_attempt(&mut app.db().await?, issue.id, notice, false).await?;
        writing::post_comment(app, client, number, &format!("{marker}\n\n{}", notice.body)).await?;
    }
    let label = client.tracker.regression_label.clone();
    if let Some(label) = label.filter(|label| !issue.labelled.contains(label)) {
        writing::add_label(app, client, number, &label).await?;
        issue.labelled.push(label);
        issues::save_comment(&mut app.db().await?, issue).await?;
    }
    Ok(notices::note_attempt(&mut app.db().await?, issue.id, notice, true).await?)
}
