//! The job that sends one alert.

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::deliver::deliver;
use super::message::Facts;
use crate::app::App;
use crate::app::jobs::task::Notice;
use crate::remote::failure::Result;
use crate::store::access::users;
use crate::store::alerts::channels;
use crate::store::ingest::{crashes, groups};
use crate::store::jobs::Job;
use crate::store::projects;
use crate::store::source::readings;
use crate::store::triage::states;

/// How long an alert waits for its crash to be read against the repository.
const WAIT_FOR_SOURCE: TimeDelta = TimeDelta::seconds(15);

/// Gives the time until it is to run again, if ever.
pub async fn notify(app: &App, job: &Job, notice: &Notice) -> Result<Option<Duration>> {
    let mut db = app.db().await?;
    let (Some(channel), Some(project), Some(group), Some((key, crash))) = (
        channels::by_id(&mut db, job.channel_id.unwrap_or_default()).await?,
        projects::by_id(&mut db, job.project_id).await?,
        groups::by_id(&mut db, notice.group).await?,
        crashes::latest_of_release(&mut db, notice.group, notice.release.as_deref()).await?,
    ) else {
        return Ok(None);
    };
    let reading = readings::get(&mut db, &key).await?.map(|it| it.reading);
    if matches!(reading, Some(None)) && Utc::now() - job.created_at < WAIT_FOR_SOURCE {
        return Ok(Some(Duration::from_secs(1)));
    }
    let state = states::get(&mut db, group.cluster_id, project.id).await?;
    let assignee = match state.and_then(|it| it.assignee_id) {
        Some(id) => Some(users::by_id(&mut db, id).await?.name),
        None => None,
    };
    drop(db);
    let code = reading.flatten().and_then(|it| it.code);
    let facts = Facts {
        notice,
        project: &project.name,
        cluster_id: &group.cluster_public_id,
        page: app.cluster_url(&group.cluster_public_id),
        crash: &project.view(crash),
        code: code.as_ref(),
        release: notice.release.as_deref().or(key.release()),
        assignee: assignee.as_deref(),
    };
    deliver(app, &channel, &facts.message(&job.public_id)).await?;
    Ok(None)
}
