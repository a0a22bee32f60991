//! Chores that every server does now and then. Each is safe to do twice.

use std::time::Duration;

use chrono::{Timelike, Utc};

use crate::app::alerts::ignores::reopen_overdue;
use crate::app::ingest::deleting::drop_old_texts;
use crate::app::ingest::indexing::index_backlog;
use crate::app::services::end_quiet_streams;
use crate::app::{App, Result, source};
use crate::model::ClusterId;
use crate::store::access::{credentials, rates};
use crate::store::ingest::{counts, marks};
use crate::store::services::{drops, streams};
use crate::store::{form_receipts, jobs};

const INTERVAL_SECONDS: u32 = 600;
/// Few enough that arriving reports do not wait long for the lock.
const TRENDS_AT_A_TIME: i64 = 200;

/// Runs until it is dropped, starting at once.
pub async fn run_upkeep(app: &App) {
    // After an upgrade, indexing can outlast many rounds of the other chores.
    tokio::join!(
        repeat(|| do_chores(app)),
        repeat(|| index_backlog(app)),
        end_quiet_streams(app)
    );
}

async fn repeat<Round: Future<Output = Result<()>>>(round: impl Fn() -> Round) {
    loop {
        if let Err(error) = round().await {
            tracing::warn!("upkeep failed: {error}");
        }
        // In step with the clock, so that one round comes just after midnight.
        let past = Utc::now().num_seconds_from_midnight() % INTERVAL_SECONDS;
        tokio::time::sleep(Duration::from_secs((INTERVAL_SECONDS - past + 1).into())).await;
    }
}

async fn do_chores(app: &App) -> Result<()> {
    app.allowances.remove_expired();
    rates::remove_expired(&mut app.db().await?).await?;
    credentials::remove_expired(&mut app.db().await?).await?;
    form_receipts::remove_expired(&mut app.db().await?).await?;
    marks::remove_expired(&mut app.db().await?).await?;
    streams::remove_expired(&mut app.db().await?).await?;
    drops::remove_expired(&mut app.db().await?).await?;
    jobs::tidy(&mut app.db().await?).await?;
    source::tidy(app).await?;
    reopen_overdue(app).await?;
    advance_trends(app).await?;
    drop_old_texts(app).await
}

async fn advance_trends(app: &App) -> Result<()> {
    let mut next = Some(ClusterId::default());
    while let Some(first) = next {
        let mut db = app.lock.begin().await?;
        next = counts::advance_trends(&mut db, first, TRENDS_AT_A_TIME).await?;
        db.commit().await?;
    }
    Ok(())
}
