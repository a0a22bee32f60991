//! Lets a request wait for the job that it queued.

use std::time::Duration;

use crate::app::{App, Error, Result};
use crate::store::jobs;

const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// The job goes on, on any server, whatever becomes of the request.
pub async fn wait_for_job(app: &App, key: &str) -> Result<()> {
    app.has_work.notify_one();
    loop {
        let Some(job) = jobs::by_key(&mut app.db().await?, key).await? else {
            return Ok(());
        };
        let stopping = app
            .stopping
            .is_cancelled()
            .then(|| "The server is stopping.".to_owned());
        if let Some(why) = job.error.or(stopping) {
            return Err(Error::Unavailable(format!(
                "{why} The change is saved, and will be finished in the background."
            )));
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}
