//! Renaming and deleting.

use reqwest::Method;
use serde_json::json;

use crate::decisions::cluster_of;
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{library_fault, nil_dereference};
use crate::harness::{Server, text};

#[tokio::test]
async fn nothing_of_a_deleted_report_stays() {
    let server = Server::start().await;
    let first = server
        .submit(
            "shop",
            &nil_dereference("total").replace("/src/", "/classified/"),
        )
        .await;
    let second = server.submit("shop", &nil_dereference("total")).await;
    let path = |report: &serde_json::Value| format!("/api/v1/reports/{}", text(&report["id"]));
    assert_eq!(server.admin().delete(&path(&first)).await, 204);
    assert_eq!(server.get(&path(&first)).await.status(), 404);
    assert_eq!(
        count(
            &server,
            "SELECT FROM groups g WHERE g::text LIKE '%classified%'"
        )
        .await,
        0
    );
    assert_eq!(
        server.admin().crash_now(&second).await["cluster_id"],
        cluster_of(&first)
    );
    assert_counts_equal_a_recount(&server).await;

    server.admin().delete(&path(&second)).await;
    for table in [
        "groups",
        "group_keys",
        "stacks",
        "cluster_projects",
        "project_days",
    ] {
        assert_eq!(
            count(&server, &format!("SELECT FROM {table}")).await,
            0,
            "{table}"
        );
    }
    assert_eq!(
        server.submit("shop", &nil_dereference("total")).await["crashes"][0]["verdict"],
        "new"
    );
}

#[tokio::test]
async fn deleting_a_project_leaves_a_shared_cluster_to_the_others() {
    let server = Server::start().await;
    server
        .submit("gone", &library_fault("example.com/gone", "v1.0.0"))
        .await;
    let kept = server
        .submit("kept", &library_fault("example.com/kept", "v1.0.0"))
        .await;
    server.user("member", &[("gone", "owner")]).await;
    assert_eq!(
        server
            .admin()
            .delete(&server.project_path("gone").await)
            .await,
        204
    );
    assert_eq!(
        server.admin().crash_now(&kept).await["cluster_id"],
        cluster_of(&kept)
    );
    assert_eq!(count(&server, "SELECT FROM reports").await, 1);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_renamed_project_keeps_its_crashes() {
    let server = Server::start().await;
    let before = server.submit("old", &nil_dereference("total")).await;
    server.submit("taken", "no crash").await;
    server
        .admin()
        .send(
            Method::PATCH,
            &server.project_path("old").await,
            json!({"name": "taken"}),
            409,
        )
        .await;
    server
        .change_project("old", json!({"name": "acme/new"}))
        .await;
    let after = server.submit("acme/new", &nil_dereference("total")).await;
    assert_eq!(
        (cluster_of(&after), &after["project_id"]),
        (cluster_of(&before), &before["project_id"])
    );
}
