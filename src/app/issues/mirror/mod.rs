//! Takes in what a tracker says, in any order and any number of times.

mod comment;
mod follow_up;
mod issue;
mod text;
mod via;

pub use comment::{forget_comment, mirror_comment};
pub(super) use follow_up::{follow_up, queue_answers};
pub(super) use issue::mirror_fetched_issue;
pub use issue::{forget_issue, mirror_issue};
pub(super) use text::{Version, is_hidden, store_text};
pub use via::Via;

use crate::app::{App, Result};
use crate::model::Tracker;
use crate::remote::trackers::issue::Event;

pub async fn mirror_event(app: &App, tracker: &Tracker, event: Event) -> Result<()> {
    let number = event.number();
    let (issue, comment, via) = match event {
        Event::IssueOpened(issue) => {
            return mirror_issue(app, tracker, issue, Via::Created).await;
        }
        Event::IssueChanged(issue) => {
            return mirror_issue(app, tracker, issue, Via::Changed).await;
        }
        Event::IssueRemoved { .. } => return forget_issue(app, tracker, number).await,
        Event::CommentRemoved(issue, id) => {
            mirror_issue(app, tracker, issue, Via::Mentioned).await?;
            return forget_comment(app, tracker, number, id).await;
        }
        Event::CommentCreated(issue, comment) => (issue, comment, Via::Created),
        Event::CommentChanged(issue, comment) => (issue, comment, Via::Changed),
    };
    mirror_issue(app, tracker, issue, Via::Mentioned).await?;
    mirror_comment(app, tracker, comment, via).await?;
    Ok(())
}
