//! Runs the real binary on a real PostgreSQL, and leaves nothing behind.

mod actor;
pub mod chromium;
pub mod counts;
mod postgres;
mod process;
mod sandbox;
mod server;
pub mod traces;

use std::time::{Duration, Instant};

pub use actor::{Actor, PASSWORD, session_cookie, text};
pub use postgres::{embedded_url, new_database, postmaster_pid};
pub use process::{Finished, Process, run};
pub use sandbox::{panicle, scratch_dir};
pub use server::{Server, client, json};

/// Generous, since it only ever delays a test that fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `condition` holds, and fails the test if it never does.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
