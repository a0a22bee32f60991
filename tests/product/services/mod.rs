//! Crashes that running services send by themselves.

mod clients;
mod cutting;
mod sentry;
mod shipping;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::harness::counts::count;
use crate::harness::{Actor, Server, eventually, json as json_of, text};

/// A record for each line, a microsecond apart, with these further fields.
fn records(log: &str, start: DateTime<Utc>, fields: &Value) -> Vec<Value> {
    let record = |(line, number): (&str, i64)| {
        let mut record = fields.clone();
        record["log"] = json!(line);
        record["time"] = json!(start + chrono::TimeDelta::microseconds(100_000 + number));
        record
    };
    log.lines().zip(0..).map(record).collect()
}

/// Sends JSON lines, and gives an answer that must have `status`.
async fn ship(actor: &Actor, query: &str, records: &[Value], status: u16) -> Value {
    let lines = String::from_iter(records.iter().map(|record| format!("{record}\n")));
    json_of(
        actor
            .post_text(&format!("/api/v1/logs{query}"), &lines)
            .await,
        status,
    )
    .await
}

/// Waits until no stream holds a line.
async fn settle(server: &Server) {
    eventually("the last traces are counted", async || {
        count(server, "SELECT FROM log_streams WHERE text <> ''").await == 0
    })
    .await;
}

/// The cluster of a project that has only one.
async fn only_cluster(server: &Server, project: &str) -> Value {
    let found = server
        .get_json(&format!("/api/v1/clusters?project={project}"))
        .await;
    let [cluster] = &found["clusters"].as_array().unwrap()[..] else {
        panic!("not one cluster in {project}: {found}");
    };
    server
        .get_json(&format!("/api/v1/clusters/{}", text(&cluster["id"])))
        .await
}

async fn latest_report(server: &Server, cluster: &Value) -> Value {
    server
        .get_json(&format!(
            "/api/v1/reports/{}",
            text(&cluster["example"]["report_id"])
        ))
        .await
}

/// Makes a project and gives a DSN for it.
async fn new_dsn(server: &Server, project: &str) -> Value {
    let project = server
        .admin()
        .post("/api/v1/projects", json!({"name": project}), 201)
        .await;
    server
        .admin()
        .post(
            &format!("/api/v1/projects/{}/dsns", text(&project["id"])),
            json!({}),
            201,
        )
        .await
}

/// Each as `reason count`, in alphabetical order.
async fn drops(actor: &Actor) -> Vec<String> {
    let listed = actor.get_json("/api/v1/drops").await;
    let listed = listed["drops"].as_array().unwrap().iter();
    let mut drops =
        Vec::from_iter(listed.map(|it| format!("{} {}", text(&it["reason"]), it["count"])));
    drops.sort();
    drops
}
