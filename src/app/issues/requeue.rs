//! Has issues answered again once the source has said more of their crashes.

use super::quotations::recount;
use crate::app::ingest::stated::withdraw_release;
use crate::app::jobs::task::Task;
use crate::model::{GroupId, Project};
use crate::store::Locked;
use crate::store::ingest::stacks::StackKey;
use crate::store::issues::{issue_links, trackers};

/// Queues the answers of the open issues in a group's cluster.
pub async fn queue_answers_near(db: &mut Locked, group: GroupId) -> sqlx::Result<()> {
    for (tracker, number) in issue_links::answers_near(db, group).await? {
        if let Some(tracker) = trackers::by_id(db, tracker).await? {
            Task::Answer { number }.queue(db, &tracker).await?;
        }
    }
    Ok(())
}

/// Takes back a release that the stack's lines do not fit, where it came from prose. False if none
/// did.
pub async fn doubt_release(
    db: &mut Locked,
    project: &Project,
    stack: &StackKey,
) -> sqlx::Result<bool> {
    let withdrawn = withdraw_release(db, project, stack).await?;
    for &issue in withdrawn.iter().flatten() {
        recount(db, issue).await?;
    }
    Ok(withdrawn.is_some())
}
