//! Chores that every server does now and then. Each is safe to do twice.

use std::time::Duration;

use super::{Result, Triage};
use crate::store::{credentials, jobs, rates};

const INTERVAL: Duration = Duration::from_secs(600);

impl Triage {
    /// Runs until it is dropped, starting at once.
    pub async fn keep_house(self) {
        loop {
            if let Err(error) = self.do_chores().await {
                tracing::warn!("upkeep failed: {error}");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn do_chores(&self) -> Result<()> {
        self.allowances.remove_expired();
        rates::remove_expired(&mut *self.db().await?).await?;
        credentials::remove_expired(&mut *self.db().await?).await?;
        jobs::tidy(&mut *self.db().await?).await?;
        self.drop_old_texts().await
    }
}
