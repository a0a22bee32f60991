//! Deletes a project for good, in short transactions. A job sees it through any restart.

use crate::app::ingest::moving::delete_reports;
use crate::app::jobs::task::Task;
use crate::app::jobs::waiting::wait_for_job;
use crate::app::{App, Caller, Result};
use crate::model::{Action, ProjectId};
use crate::store::ingest::reports;
use crate::store::{Locked, jobs, projects};

/// One step deletes about this many crashes, so that arriving reports do not wait long for the lock.
const CRASHES_PER_STEP: i32 = 200;
/// Deleting this much text is about as much work as deleting a crash.
const BYTES_PER_CRASH: i32 = 64 * 1024;

pub async fn delete_project(app: &App, caller: &Caller, id: &str) -> Result<()> {
    let project = caller
        .project(&mut app.db().await?, id, Action::Manage)
        .await?
        .id;
    let job = Task::DeleteProject.job(project, None);
    let mut db = app.lock.begin().await?;
    projects::mark_as_being_deleted(&mut db, project).await?;
    if delete_some(&mut db, project).await? {
        jobs::queue(&mut db, &job).await?;
    }
    db.commit().await?;
    wait_for_job(app, &job.key).await
}

/// One step of the job. False once the project, and the job with it, is gone.
pub(in crate::app) async fn continue_deletion(app: &App, project: ProjectId) -> Result<bool> {
    let mut db = app.lock.begin().await?;
    let is_more_left = delete_some(&mut db, project).await?;
    db.commit().await?;
    Ok(is_more_left)
}

/// False once the project itself is deleted.
async fn delete_some(db: &mut Locked, project: ProjectId) -> sqlx::Result<bool> {
    let mut work = 0;
    let mut some = Vec::new();
    for report in reports::oldest_in_project(db, project, CRASHES_PER_STEP.into()).await? {
        if work < CRASHES_PER_STEP {
            work += report.crash_count.max(1) + report.text_bytes.unwrap_or(0) / BYTES_PER_CRASH;
            some.push(report.id);
        }
    }
    delete_reports(db, &some).await?;
    if work < CRASHES_PER_STEP {
        projects::delete(db, project).await?;
    }
    Ok(work >= CRASHES_PER_STEP)
}
