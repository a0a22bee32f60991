//! Runs the real binary on a real PostgreSQL, and leaves nothing behind.

mod actor;
pub mod chromium;
pub mod counts;
#[path = "../../../src/cli/demo/history.rs"]
pub mod history;
pub mod page;
mod postgres;
mod process;
mod sandbox;
mod server;
pub mod shop;
pub mod sql;
pub mod traces;

use std::time::{Duration, Instant};

pub use actor::{Actor, PASSWORD, session_cookie, text};
pub use postgres::{embedded_url, new_database, new_database_without_locale, postmaster_pid};
pub use process::{Finished, Process, run};
pub use sandbox::{panicle, program, scratch_dir};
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

/// A figure of a process's status, such as `VmRSS` or `VmHWM`. None where there is no `/proc`.
pub fn memory_mib(process: u32, figure: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(figure))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}
