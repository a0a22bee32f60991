//! Queues word of a new or regressed cluster, in the transaction that makes it so.

use chrono::{DateTime, Utc};

use crate::app::jobs::task::{News, Notice, Task};
use crate::app::triage::transitions::note_crash;
use crate::model::Group;
use crate::store::alerts::project_webhooks;
use crate::store::issues::{issue_links, trackers};
use crate::store::{Locked, jobs, projects};

/// Who hears of a crash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// It is history.
    Nobody,
    /// The project's webhook, but no issue: the crash is confidential.
    Project,
    Everyone,
}

/// A counted crash that has just been placed.
pub struct Arrived<'a> {
    pub group: &'a Group,
    pub is_first_in_project: bool,
    pub release: Option<&'a str>,
    pub occurred_at: DateTime<Utc>,
}

/// Sets a crash against its project's fix, and tells of any news. A known crash with no fix costs
/// no query.
pub async fn arrival(db: &mut Locked, crash: &Arrived<'_>, audience: Audience) -> sqlx::Result<()> {
    let Arrived {
        group,
        release,
        occurred_at,
        ..
    } = *crash;
    let has_regressed =
        group.has_fix && note_crash(db, group.share(), release, occurred_at).await?;
    if audience == Audience::Nobody || !(has_regressed || crash.is_first_in_project) {
        return Ok(());
    }
    projects::hold(db, group.project_id).await?;
    if project_webhooks::get(db, group.project_id).await?.is_some() {
        let task = Task::Notify(Notice {
            news: if has_regressed {
                News::Regressed
            } else {
                News::New
            },
            group: group.id,
            release: release.map(str::to_owned),
            occurred_at,
        });
        jobs::queue(db, &task.job(group.project_id, None)).await?;
    }
    let release = release.unwrap_or_default();
    if has_regressed
        && audience == Audience::Everyone
        && let Some((tracker, number)) =
            issue_links::note_regression(db, group.share(), release).await?
        && let Some(tracker) = trackers::by_id(db, tracker).await?
    {
        Task::Answer { number }.queue(db, &tracker).await?;
    }
    Ok(())
}
