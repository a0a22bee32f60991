//! The API's answers.

use reqwest::Method;
use serde_json::{Value, json};

use super::{AWKWARD_TRACE, assert_json, assert_text, start_server, submit_on};
use crate::decisions::cluster_of;
use crate::harness::traces::{index_fault, library_fault, nil_dereference};
use crate::harness::{Server, json as json_of};

fn cluster_path(report: &Value) -> String {
    format!("/api/v1/clusters/{}", cluster_of(report))
}

async fn change(server: &Server, report: &Value, change: Value) {
    let (admin, path) = (server.admin(), cluster_path(report));
    admin.send(Method::PATCH, &path, change, 200).await;
}

async fn markdown(server: &Server, report: &Value) -> String {
    let path = cluster_path(report) + "/markdown";
    server.get(&path).await.text().await.unwrap()
}

#[tokio::test]
async fn submitting_and_matching() {
    let server = start_server().await;
    submit_on(&server, 1, "shop", "v1.0.0", &index_fault("total")).await;
    let text = format!("password=hunter2hunter2\n{}", nil_dereference("total"));
    let report = submit_on(&server, 2, "shop", "v1.0.0", &text).await;
    assert_json("api_submit", report);

    let admin = server.admin();
    let matched = admin.post_text("/api/v1/match?project=shop", &text).await;
    assert_json("api_match", json_of(matched, 200).await);
}

#[tokio::test]
async fn a_cluster_that_two_projects_share() {
    let server = start_server().await;
    let in_shop = library_fault("example.com/shop", "v1.4.0");
    let in_blog = library_fault("example.com/blog", "v1.4.1");
    let report = submit_on(&server, 1, "shop", "v1.0.0", &in_shop).await;
    submit_on(&server, 2, "shop", "v1.1.0", &in_shop).await;
    submit_on(&server, 3, "blog", "v0.3.0", &in_blog).await;
    submit_on(&server, 4, "shop", "v1.1.0", &nil_dereference("total")).await;
    let fix = json!({"module": "example.org/zipper", "versions": ["v1.4.2"]});
    for state in [
        json!({"project": "shop", "status": "resolved", "fixed_in": ["v1.1.1", "v1.2.0"]}),
        json!({"project": "shop", "note": "Upgraded `zipper`."}),
        json!({"project": "shop", "dependency_fix": fix}),
    ] {
        change(&server, &report, state).await;
    }

    assert_json("api_cluster", server.get_json(&cluster_path(&report)).await);
    assert_json("api_clusters", server.get_json("/api/v1/clusters").await);
    assert_json("api_reports", server.get_json("/api/v1/reports").await);
    assert_text("export", &markdown(&server, &report).await);
}

#[tokio::test]
async fn the_export_of_awkward_text() {
    let server = start_server().await;
    let report = submit_on(&server, 1, "`@all` ``shop", "v1.0.0", AWKWARD_TRACE).await;
    assert_text("export_awkward", &markdown(&server, &report).await);
}

#[tokio::test]
async fn problem_documents() {
    let server = start_server().await;
    let (admin, visitor) = (server.admin(), server.visitor());
    let mut problems = Vec::new();
    for response in [
        visitor.with_token("wrong").get("/api/v1/clusters").await,
        admin.get("/api/v1/clusters/none").await,
        admin.get("/api/v1/clusters?q=is:nonsense").await,
        admin.post_text("/api/v1/reports", "no project").await,
    ] {
        let content_type = &response.headers()["content-type"];
        assert_eq!(content_type, "application/problem+json");
        let status = response.status().as_u16();
        problems.push(json_of(response, status).await);
    }
    assert_json("api_problems", problems.into());
}
