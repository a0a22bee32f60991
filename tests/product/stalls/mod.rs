//! No client, and no mishap, stalls the others. Work is counted in rows, never in seconds.

mod full_disk;
mod interrupted_work;
mod lock_waiters;
mod proxy;
mod rows_read;
mod silent_database;
mod slow_uploads;

use reqwest::{Method, RequestBuilder};

use crate::harness::sql::Sql;
use crate::harness::{Server, eventually, json};

/// Servers of different versions share a database during an upgrade, so the key never changes.
pub const LOCK: &str = "SELECT pg_advisory_lock(31632402164771941)";
pub const UNLOCK: &str = "SELECT pg_advisory_unlock_all()";
/// How many of the database's connections wait for a lock.
pub const LOCK_WAITERS: &str = "SELECT count(*) FROM pg_stat_activity
                                WHERE datname = current_database() AND wait_event_type = 'Lock'";

async fn wait_for_a_lock_waiter(sql: &mut Sql) {
    eventually("the server waits for the test's lock", async || {
        sql.number(LOCK_WAITERS).await > 0
    })
    .await;
}

/// A report to `shop`, whose answer needs no search for related clusters.
fn report(server: &Server, text: &str) -> RequestBuilder {
    server
        .request(Method::POST, "/api/v1/reports?project=shop")
        .header("prefer", "return=minimal")
        .body(text.to_owned())
}

async fn store(server: &Server, text: &str) {
    json(report(server, text).send().await.unwrap(), 201).await;
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

/// A log of `bytes` that ends in `trace`.
fn padded(trace: &str, bytes: usize) -> String {
    let line = "2024-05-06 level=info msg=\"served a request\" path=/cart\n";
    line.repeat(bytes / line.len()) + trace
}
