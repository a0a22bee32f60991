//! Moves streams on. What a stream holds and the crashes that leave it are one transaction, so a
//! server that is killed loses no line that it has acknowledged, and counts none twice.

use std::collections::HashSet;
use std::time::Duration;

use super::routing::{self, is_saved};
use super::stream_reports::{Arrival, Step};
use crate::app::ingest::storing::store_reports;
use crate::app::ingest::writer::announce_stored;
use crate::app::{App, Result};
use crate::model::DropReason;
use crate::store::services::drops;
use crate::store::services::streams::{self, StreamRow};
use crate::store::{Db, Locked, to_json};

/// How long a trace waits for more of its lines. Shippers send every one to five seconds.
pub const WAIT: Duration = Duration::from_secs(6);
pub const STREAMS_AT_A_TIME: usize = 64;

/// Gives how many occurrences were counted.
pub async fn join(app: &App, mut arrivals: Vec<Arrival>) -> Result<i64> {
    let mut counted = 0;
    while !arrivals.is_empty() {
        let some = arrivals.split_off(arrivals.len().saturating_sub(STREAMS_AT_A_TIME));
        counted += join_some(app, some).await?;
    }
    Ok(counted)
}

async fn join_some(app: &App, arrivals: Vec<Arrival>) -> Result<i64> {
    let _turn = app.joining.acquire().await;
    let keys = Vec::from_iter(arrivals.iter().map(|it| it.key));
    let (mut db, mut held) = streams::lock(&app.pool, &keys).await?;
    let arriving = arrivals
        .iter()
        .flat_map(|it| &it.part)
        .map(|part| part.lines.text.len());
    let bytes = arriving.chain(held.values().map(|it| it.text.len())).sum();
    let advance = move |mut arrival: Arrival| {
        let step = arrival.advance(held.remove(&arrival.key).unwrap_or_default())?;
        Some((arrival, step))
    };
    let steps = app.intake.work(bytes, move || {
        Vec::from_iter(arrivals.into_iter().filter_map(advance))
    });
    let mut steps = steps.await?;
    if steps.is_empty() {
        return Ok(0);
    }
    if steps.iter().all(|(_, step)| step.reports.is_empty()) {
        save(&mut db, &steps).await?;
        db.commit().await?;
        return Ok(0);
    }
    let mut db = app.lock.begin_on(db).await?;
    save_projects(app, &mut db, &mut steps).await?;
    limit_crashes(app, &mut db, &mut steps).await?;
    let reports = Vec::from_iter(steps.iter().flat_map(|(_, step)| &step.reports));
    let stored = store_reports(&mut db, &reports).await?;
    announce_stored(&mut db, &reports, &stored).await?;
    save(&mut db, &steps).await?;
    db.commit().await?;
    let placed = stored.iter().flatten().flat_map(|report| &report.placed);
    Ok(placed.map(|it| it.added.occurrences()).sum())
}

async fn save(db: &mut Db, steps: &[(Arrival, Step)]) -> sqlx::Result<()> {
    let rows = steps.iter().map(|(arrival, step)| StreamRow {
        key: arrival.key,
        project_id: is_saved(&arrival.project).then_some(arrival.project.id),
        project_name: &arrival.project.name,
        origin: to_json(&arrival.origin),
        held: &step.held,
        has_grown: step.has_grown,
    });
    streams::save(db, &Vec::from_iter(rows), WAIT).await
}

/// Makes the projects whose first crash this is.
async fn save_projects(app: &App, db: &mut Locked, steps: &mut [(Arrival, Step)]) -> Result<()> {
    for (arrival, step) in steps
        .iter_mut()
        .filter(|(it, step)| !is_saved(&it.project) && !step.reports.is_empty())
    {
        let name = &arrival.project.name;
        match routing::save(app, db, name, arrival.origin.service.is_some()).await? {
            Some(project) => {
                step.reports
                    .iter_mut()
                    .for_each(|report| report.project = project.clone());
                arrival.project = project;
            }
            None => {
                let lines: usize = step
                    .reports
                    .drain(..)
                    .map(|it| it.text.lines().count())
                    .sum();
                drops::add(db, None, name, DropReason::ProjectLimit, lines as i64).await?;
            }
        }
    }
    Ok(())
}

/// Placing a new crash takes time under the lock, so a batch may bring no more than a report may.
async fn limit_crashes(app: &App, db: &mut Locked, steps: &mut [(Arrival, Step)]) -> Result<()> {
    let mut distinct = HashSet::new();
    for (arrival, step) in steps {
        let mut dropped = 0;
        step.reports.retain(|report| {
            let identity = (
                report.project.id,
                report.crashes[0].seen.fingerprint.clone(),
            );
            let has_room =
                distinct.len() < app.limits.max_crashes as usize || distinct.contains(&identity);
            if has_room {
                distinct.insert(identity);
            } else {
                dropped += report.crashes[0].tally.occurrences();
            }
            has_room
        });
        if dropped > 0 {
            drops::add(
                db,
                Some(arrival.project.id),
                "",
                DropReason::CrashLimit,
                dropped,
            )
            .await?;
        }
    }
    Ok(())
}
