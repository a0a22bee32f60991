//! Counts the traces that no more lines have followed. Any server does it, for all streams.

use std::time::Duration;

use tokio::time::sleep;

use super::joining::{STREAMS_AT_A_TIME, WAIT, join};
use super::stream_reports::Arrival;
use crate::app::{App, Result};
use crate::model::Project;
use crate::store::services::streams;
use crate::store::{from_json, projects};

const INTERVAL: Duration = Duration::from_secs(1);

/// Runs until it is dropped.
pub async fn end_quiet_streams(app: &App) {
    loop {
        // After a restart or an outage, shippers first get time to send the rest of their traces.
        sleep(WAIT).await;
        let error = loop {
            match end_some(app).await {
                Ok(STREAMS_AT_A_TIME) => {}
                Ok(_) => sleep(INTERVAL).await,
                Err(error) => break error,
            }
        };
        tracing::warn!("cannot count the last traces of shipped logs: {error}");
    }
}

/// Gives how many streams were due.
async fn end_some(app: &App) -> Result<usize> {
    let mut db = app.db().await?;
    let mut arrivals = Vec::new();
    for stream in streams::due(&mut db, STREAMS_AT_A_TIME as i64).await? {
        let project = match stream.project_id {
            Some(id) => projects::by_id(&mut db, id).await?,
            None => Some(
                projects::by_name(&mut db, &stream.project_name)
                    .await?
                    .unwrap_or(Project::unsaved(&stream.project_name)),
            ),
        };
        if let Some(project) = project {
            arrivals.push(Arrival::new(
                app,
                stream.key,
                project,
                from_json(&stream.origin)?,
                None,
            )?);
        }
    }
    drop(db);
    let count = arrivals.len();
    join(app, arrivals).await?;
    Ok(count)
}
