//! Commands that watch a program's output: `panicle run`, and `panicle submit` in a pipeline.

mod follow;
mod go_program;
mod run;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Server, eventually};

/// The binary with its subcommand, for the project `shop`.
fn command(server: &Server, spool: &Path, arguments: &[&str]) -> Command {
    let mut command = server.command();
    command
        .env("PANICLE_SPOOL_DIR", spool)
        .env("PANICLE_PROJECT", "shop")
        .args(arguments);
    command
}

async fn clusters(server: &Server) -> Vec<Value> {
    let mut list = server.get_json("/api/v1/clusters").await;
    serde_json::from_value(list["clusters"].take()).unwrap()
}

/// How many crashes each cluster has.
async fn crash_counts(server: &Server) -> Vec<u64> {
    (clusters(server).await.iter())
        .map(|it| it["crash_count"].as_u64().unwrap())
        .collect()
}

async fn wait_for_counts(server: &Server, expected: &[u64]) {
    eventually("the crashes arrive", async || {
        crash_counts(server).await == expected
    })
    .await;
}

/// An address on this machine where nothing listens.
fn closed_port() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    format!("http://{}", listener.local_addr().unwrap())
}
