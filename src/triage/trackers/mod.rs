//! Connecting trackers and outgoing webhooks, and watching their work.

pub mod outgoing;
pub mod settings;
pub mod view;

use super::tasks::Task;
use super::{Action, Caller, Error, Result, Triage};
use crate::store::jobs::{self, JobView};
use crate::store::trackers::{self, Tracker};

impl Triage {
    /// The tracker with this id, if the caller may do `action` in its project.
    pub async fn tracker(&self, caller: &Caller, id: &str, action: Action) -> Result<Tracker> {
        caller.require_scope(action)?;
        let tracker = trackers::by_public_id(&mut *self.db().await?, id).await?;
        let tracker = tracker.filter(|tracker| caller.may(Action::Read, tracker.project_id));
        let tracker = tracker.ok_or(Error::NotFound("tracker"))?;
        caller.require(action, tracker.project_id)?;
        Ok(tracker)
    }

    pub async fn connected_tracker(&self, caller: &Caller, id: &str) -> Result<Tracker> {
        let tracker = self.tracker(caller, id, Action::Manage).await?;
        if !tracker.is_connected {
            return Err(Error::conflict("This tracker is not connected."));
        }
        Ok(tracker)
    }

    /// Polls now or, with `is_import`, reads everything again.
    pub async fn read_tracker_now(&self, caller: &Caller, id: &str, is_import: bool) -> Result<()> {
        let tracker = self.connected_tracker(caller, id).await?;
        let mut db = self.pool.begin().await?;
        if is_import {
            trackers::want_import(&mut db, tracker.id).await?;
        }
        Task::Sync.queue(&mut db, &tracker).await?;
        let sync = jobs::by_key(&mut db, &Task::Sync.key(tracker.id)).await?;
        jobs::retry(&mut db, sync.as_ref().map(|job| job.id.as_str()), None).await?;
        Ok(db.commit().await?)
    }

    pub async fn jobs(&self, caller: &Caller, project: &str) -> Result<Vec<JobView>> {
        let db = &mut *self.db().await?;
        let project = caller.project(db, project, Action::Manage).await?;
        Ok(jobs::of_project(db, project.id).await?)
    }

    pub async fn retry_job(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require_scope(Action::Manage)?;
        let db = &mut *self.db().await?;
        let project = jobs::project_of(db, id).await?;
        let project = project.filter(|&project| caller.may(Action::Read, project));
        caller.require(Action::Manage, project.ok_or(Error::NotFound("job"))?)?;
        Ok(jobs::retry(db, Some(id), None).await?)
    }
}
