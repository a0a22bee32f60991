//! Settles statuses and queues answers once an issue has changed.

use super::via::Via;
use crate::app::issues::closing;
use crate::app::jobs::task::Task;
use crate::model::{ClusterId, IssueId, Mode, StoredIssue, Tracker};
use crate::store::Locked;
use crate::store::issues::{self, issue_links};

/// Settles statuses and answers after an issue changed. `clusters` are those it had before. An
/// import does this once, at its end, when every issue is known.
pub(in crate::app::issues) async fn follow_up(
    db: &mut Locked,
    tracker: &Tracker,
    issue: IssueId,
    mut clusters: Vec<ClusterId>,
    via: Via,
) -> sqlx::Result<()> {
    if via == Via::Import {
        return Ok(());
    }
    clusters.extend(issue_links::clusters_of(db, issue).await?);
    clusters.sort_unstable();
    clusters.dedup();
    for &cluster in &clusters {
        closing::resolve_if_done(db, tracker.project_id, cluster, None).await?;
    }
    queue_answers(db, tracker, issue, &clusters).await
}

pub(in crate::app::issues) async fn queue_answers(
    db: &mut Locked,
    tracker: &Tracker,
    issue: IssueId,
    clusters: &[ClusterId],
) -> sqlx::Result<()> {
    for number in issue_links::answers_touched(db, tracker.id, issue, clusters).await? {
        Task::Answer { number }.queue(db, tracker).await?;
    }
    Ok(())
}

/// Answers a new text that is stored already: an import, which answers nothing, may have read it
/// just before its webhook came.
pub(super) async fn answer_if_created(
    db: &mut Locked,
    tracker: &Tracker,
    issue: &StoredIssue,
    comment: i64,
    via: Via,
) -> sqlx::Result<()> {
    if via == Via::Created && tracker.mode != Mode::Read && !issue.wants_answer {
        issues::want_answer(db, issue.id, comment).await?;
        queue_answers(db, tracker, issue.id, &[]).await?;
    }
    Ok(())
}
