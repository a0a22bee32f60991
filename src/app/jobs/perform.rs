//! What each kind of job does.

use std::time::Duration;

use super::task::Task;
use crate::app::alerts::detect::check_backlog;
use crate::app::alerts::notify::notify;
use crate::app::issues::files::read_files;
use crate::app::issues::mirror::{Via, mirror_event};
use crate::app::issues::post::{post_answer, post_issue};
use crate::app::issues::refresh::refresh;
use crate::app::issues::session::{close_session, open_session};
use crate::app::issues::sync::sync;
use crate::app::projects::deletion::continue_deletion;
use crate::app::projects::rules::continue_change;
use crate::app::{App, source};
use crate::remote::failure::{Failure, Result};
use crate::store::issues::trackers;
use crate::store::jobs::Job;

/// Gives the time until the job is to run again, if ever.
pub async fn perform(app: &App, job: &Job) -> Result<Option<Duration>> {
    let task = serde_json::from_str(&job.task)
        .map_err(|_| Failure::transient("This job needs a newer panicle."))?;
    let tracker = match job.tracker_id {
        Some(id) => trackers::by_id(&mut app.db().await?, id).await?,
        None => None,
    };
    let again_if = |is_more_left: bool| Ok(is_more_left.then_some(Duration::ZERO));
    match (
        task,
        tracker.as_ref().filter(|tracker| tracker.is_connected),
    ) {
        (Task::Notify(notice), _) => return notify(app, job, &notice).await,
        (Task::CheckAlerts, _) => return again_if(check_backlog(app, job.project_id).await?),
        (Task::ApplyRules(change), _) => return again_if(continue_change(app, job, change).await?),
        (Task::DeleteProject, _) => return again_if(continue_deletion(app, job.project_id).await?),
        (Task::ReadSource, _) => return source::job::step(app, job.project_id).await,
        (_, None) => {}
        (Task::Sync, Some(tracker)) => return sync(app, tracker).await.map(Some),
        (Task::ReadFiles, Some(tracker)) => return read_files(app, tracker).await,
        (Task::Event(event), Some(tracker)) => mirror_event(app, tracker, *event).await?,
        (Task::Refresh { number }, Some(tracker)) => {
            let mut client = open_session(app, tracker).await?;
            let outcome = refresh(app, &mut client, number, Via::Api).await;
            close_session(app, client, outcome).await?;
        }
        (Task::Answer { number }, Some(tracker)) => post_answer(app, tracker, number).await?,
        (Task::FileIssue { group }, Some(tracker)) => post_issue(app, tracker, job, group).await?,
    }
    Ok(None)
}
