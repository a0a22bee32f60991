//! What is fixed about the embedded server.

use std::time::Duration;

pub const OLDEST_POSTGRES: u32 = 14;

/// Only names the socket file: the server opens no TCP port.
pub const PORT: u16 = 5432;
pub const ROLE: &str = "panicle";
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);
