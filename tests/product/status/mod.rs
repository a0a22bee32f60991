//! A status follows from the decisions and the crashes that exist now.

mod cases;
mod random_play;
mod recomputed;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Server, json as json_of, text};

async fn submit(server: &Server, project: &str, release: &str, trace: &str) -> Value {
    let request = server
        .request(Method::POST, "/api/v1/reports")
        .query(&[("project", project), ("release", release)]);
    json_of(request.body(trace.to_owned()).send().await.unwrap(), 201).await
}

async fn decide(server: &Server, cluster: &str, change: Value) {
    let path = format!("/api/v1/clusters/{cluster}");
    server.admin().send(Method::PATCH, &path, change, 200).await;
}

fn report_path(report: &Value) -> String {
    format!("/api/v1/reports/{}", text(&report["id"]))
}

async fn set_release(server: &Server, report: &Value, release: &str) {
    let request = server.request(Method::PUT, &format!("{}/release", report_path(report)));
    let answer = request.json(&json!({"release": release})).send().await;
    assert_eq!(answer.unwrap().status(), 204);
}
