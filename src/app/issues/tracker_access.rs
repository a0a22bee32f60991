//! Finds the tracker that a caller names, and has it read.

use std::time::Duration;

use crate::app::jobs::task::Task;
use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, Tracker};
use crate::store::issues::trackers;
use crate::store::{Locked, jobs, projects};

/// The tracker with this id, if the caller may do `action` in its project.
pub async fn find_tracker(app: &App, caller: &Caller, id: &str, action: Action) -> Result<Tracker> {
    caller.require_scope(action)?;
    let tracker = trackers::by_public_id(&mut app.db().await?, id).await?;
    let tracker = tracker.filter(|tracker| caller.may(Action::Read, tracker.project_id));
    let tracker = tracker.ok_or(Error::NotFound("tracker"))?;
    caller.require(action, tracker.project_id)?;
    Ok(tracker)
}

pub async fn connected_tracker(app: &App, caller: &Caller, id: &str) -> Result<Tracker> {
    let tracker = find_tracker(app, caller, id, Action::Manage).await?;
    if !tracker.is_connected {
        return Err(Error::conflict("This tracker is not connected."));
    }
    Ok(tracker)
}

/// Polls now or, with `is_import`, reads everything again.
pub async fn read_tracker_now(app: &App, caller: &Caller, id: &str, is_import: bool) -> Result<()> {
    let tracker = connected_tracker(app, caller, id).await?;
    let mut db = app.pool.begin().await?;
    projects::lock_settings(&mut db, tracker.project_id).await?;
    if is_import {
        trackers::want_import(&mut db, tracker.id).await?;
    } else {
        trackers::poll_after(&mut db, tracker.id, Duration::ZERO).await?;
    }
    Task::Sync.queue(&mut db, &tracker).await?;
    let sync = jobs::by_key(&mut db, &Task::Sync.key(tracker.id)).await?;
    jobs::retry(&mut db, sync.as_ref().map(|job| job.id.as_str()), None).await?;
    db.commit().await?;
    Ok(())
}

/// Agrees that the issues which vanished at once are gone. Each is still asked for before its reports
/// are deleted.
pub async fn delete_vanished(app: &App, caller: &Caller, id: &str) -> Result<()> {
    let tracker = connected_tracker(app, caller, id).await?;
    let mut db = app.pool.begin().await?;
    projects::lock_settings(&mut db, tracker.project_id).await?;
    trackers::set_vanished(&mut db, tracker.id, &[]).await?;
    for &number in &tracker.vanished {
        Task::Refresh { number }.queue(&mut db, &tracker).await?;
    }
    Ok(db.commit().await?)
}

/// Takes the lock to change a tracker's issues. The tracker comes back with the settings that it
/// has now, which stay so until the transaction ends.
pub(super) async fn lock_with(app: &App, tracker: &Tracker) -> Result<(Locked, Tracker)> {
    let mut db = app.lock.begin().await?;
    projects::hold(&mut db, tracker.project_id).await?;
    let stored = trackers::by_id(&mut db, tracker.id)
        .await?
        .ok_or(Error::NotFound("tracker"))?;
    // A rename that was just noticed may not be saved yet.
    Ok((
        db,
        Tracker {
            remote_name: tracker.remote_name.clone(),
            ..stored
        },
    ))
}
