//! Queues word of a new or regressed cluster, in the transaction that makes it so.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::states;
use super::tasks::{News, Notice, Task};
use crate::store::groups::Group;
use crate::store::{issue_links, jobs, project_webhooks, trackers};

/// Who hears of a crash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// It is history.
    Nobody,
    /// The project's webhook, but no issue: the crash is confidential.
    Project,
    Everyone,
}

/// A counted crash that has just been placed.
pub(super) struct Arrived<'a> {
    pub group: &'a Group,
    pub is_first_in_project: bool,
    pub release: Option<&'a str>,
    pub occurred_at: DateTime<Utc>,
}

/// Sets a crash against its project's fix, and tells of any news. A known crash with no fix costs
/// no query. Needs the lock.
pub(super) async fn arrival(
    db: &mut PgConnection,
    crash: &Arrived<'_>,
    audience: Audience,
) -> sqlx::Result<()> {
    let Arrived {
        group,
        release,
        occurred_at,
        ..
    } = *crash;
    let has_regressed =
        group.has_fix && states::note_crash(db, group, release, occurred_at).await?;
    if audience == Audience::Nobody || !(has_regressed || crash.is_first_in_project) {
        return Ok(());
    }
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
            issue_links::note_regression(db, group.cluster_id, group.project_id, release).await?
        && let Some(tracker) = trackers::by_id(db, tracker).await?
    {
        Task::Answer { number }.queue(db, &tracker).await?;
    }
    Ok(())
}
