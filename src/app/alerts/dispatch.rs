//! Holds an event against a project's rules, and queues one alert for each channel that wants it.

use std::collections::BTreeSet;

use chrono::Utc;

use crate::app::jobs::task::{Notice, Task};
use crate::model::alert::{AlertEvent, Happening};
use crate::model::{Share, State};
use crate::store::alerts::{history, rules};
use crate::store::jobs::{self, NewJob};
use crate::store::triage::states;
use crate::store::{Locked, projects};

pub(super) async fn dispatch(
    db: &mut Locked,
    state: &State,
    mut notice: Notice,
    is_first_anywhere: bool,
) -> sqlx::Result<()> {
    let happening = Happening {
        event: notice.news,
        environment: notice.environment.as_deref(),
        is_first_anywhere,
        assignee_id: state.assignee_id,
    };
    let rules = rules::in_force(db, state.project_id).await?;
    let channels = BTreeSet::from_iter(
        rules
            .iter()
            .filter(|it| it.matches(&happening))
            .map(|it| it.channel_id),
    );
    notice.occurrence_count = history::totals(db, state.share())
        .await?
        .map(|it| it.occurrence_count);
    let task = Task::Notify(notice);
    for channel in channels {
        let job = NewJob {
            channel_id: Some(channel),
            ..task.job(state.project_id, None)
        };
        jobs::queue(db, &job).await?;
    }
    Ok(())
}

/// For an event that a decision causes, and no one crash.
pub async fn about_share(
    db: &mut Locked,
    share: Share,
    event: AlertEvent,
    detail: String,
) -> sqlx::Result<()> {
    projects::hold(db, share.project_id).await?;
    let (Some(state), Some(totals)) = (
        states::get(db, share.cluster_id, share.project_id).await?,
        history::totals(db, share).await?,
    ) else {
        return Ok(());
    };
    let notice = Notice {
        news: event,
        group: totals.lead_group_id,
        release: None,
        occurred_at: Utc::now(),
        environment: None,
        detail: Some(detail),
        occurrence_count: None,
    };
    dispatch(db, &state, notice, true).await
}
