//! Reopens clusters that were ignored until a time, a count or a spike.

use chrono::Utc;

use super::dispatch;
use crate::app::triage::decider::Decider;
use crate::app::{App, Result};
use crate::model::alert::AlertEvent;
use crate::model::{Decided, State, Status};
use crate::store::Locked;
use crate::store::triage::{ignores, states};

/// `occurrences` have just arrived, and `has_spike` says whether they make one.
pub(super) async fn reopen_if_over(
    db: &mut Locked,
    state: &State,
    occurrences: i64,
    has_spike: bool,
) -> sqlx::Result<()> {
    let share = state.share();
    let Some((decision, until)) = ignores::of_share(db, share).await? else {
        return Ok(());
    };
    let reason = if until.spike && has_spike {
        "It was ignored until a spike, and has had one."
    } else if until
        .occurrences
        .is_some_and(|to_come| to_come <= occurrences)
    {
        "It was ignored for a number of occurrences, and has had them."
    } else if until.time.is_some_and(|time| time <= Utc::now()) {
        "It was ignored until a time that has come."
    } else {
        return ignores::count_down(db, decision, occurrences).await;
    };
    let reopened = Decided::plainly(Status::Open);
    Decider::now("panicle")
        .decide(db, share, &reopened, &format!("Reopened. {reason}"))
        .await?;
    dispatch::about_share(db, share, AlertEvent::Reopened, reason.to_owned()).await
}

/// For those whose time has come with no crash to notice it.
pub async fn reopen_overdue(app: &App) -> Result<()> {
    loop {
        let Some(decision) = ignores::next_due(&mut app.db().await?).await? else {
            return Ok(());
        };
        let mut db = app.lock.begin().await?;
        for share in ignores::shares_of(&mut db, decision).await? {
            let state = states::get(&mut db, share.cluster_id, share.project_id).await?;
            if let Some(state) = state.filter(|it| it.status == Status::Ignored) {
                reopen_if_over(&mut db, &state, 0, false).await?;
            }
        }
        ignores::clear(&mut db, decision).await?;
        db.commit().await?;
    }
}
