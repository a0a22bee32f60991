//! Chores that every server does now and then. Each is safe to do twice.

use std::time::Duration;

use chrono::{Timelike, Utc};

use super::{Result, Triage};
use crate::store::{counts, credentials, jobs, lock, rates};

const INTERVAL_SECONDS: u32 = 600;
/// Few enough that arriving reports do not wait long for the lock.
const TRENDS_AT_A_TIME: i64 = 200;

impl Triage {
    /// Runs until it is dropped, starting at once.
    pub async fn keep_house(self) {
        loop {
            if let Err(error) = self.do_chores().await {
                tracing::warn!("upkeep failed: {error}");
            }
            // In step with the clock, so that one round comes just after midnight.
            let past = Utc::now().num_seconds_from_midnight() % INTERVAL_SECONDS;
            tokio::time::sleep(Duration::from_secs((INTERVAL_SECONDS - past + 1).into())).await;
        }
    }

    async fn do_chores(&self) -> Result<()> {
        self.allowances.remove_expired();
        rates::remove_expired(&mut *self.db().await?).await?;
        credentials::remove_expired(&mut *self.db().await?).await?;
        jobs::tidy(&mut *self.db().await?).await?;
        self.advance_trends().await?;
        self.drop_old_texts().await
    }

    async fn advance_trends(&self) -> Result<()> {
        let mut next = Some(0);
        while let Some(first) = next {
            let mut db = lock::begin(&self.pool).await?;
            next = counts::advance_trends(&mut db, first, TRENDS_AT_A_TIME).await?;
            db.commit().await?;
        }
        Ok(())
    }
}
