//! Source has a right of its own.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::shop::*;
use crate::harness::{Actor, Server, text};

/// Whether any answer about this report holds a word of the source or of its history.
async fn sees_source(actor: &Actor, report: &Value) -> bool {
    let (id, cluster) = (
        text(&report["id"]),
        text(&report["crashes"][0]["cluster_id"]),
    );
    let mut seen = actor
        .post_text("/api/v1/match?project=shop", &crash(CART))
        .await
        .text()
        .await
        .unwrap();
    seen += &actor
        .post_text(
            "/api/v1/match?project=shop",
            &crash(CART).replace("main.main", "main.main.func1"),
        )
        .await
        .text()
        .await
        .unwrap();
    for path in [
        format!("/reports/{id}"),
        format!("/clusters/{cluster}"),
        "/reports".into(),
        "/clusters".into(),
        "/overview".into(),
        "/projects".into(),
        format!("/clusters/{cluster}/markdown"),
        "/exports/clusters.json".into(),
    ] {
        seen += &actor.page(&path).await.html;
        seen += &actor.page(&format!("/api/v1{path}")).await.html;
    }
    let is_listed =
        actor.get_json("/api/v1/clusters?q=is:likely_fixed").await["clusters"] != json!([]);
    is_listed
        || ["Coupon", "coupon", "v1.0.", "shop.git"]
            .iter()
            .any(|word| seen.contains(word))
}

#[tokio::test]
async fn visitors_see_no_source_until_the_owner_says_that_it_is_public() {
    let server = Server::start().await;
    let report = server.submit("shop", &crash(CART)).await;
    server.attach("shop", &repository(&fixed_history())).await;
    server
        .change_project("shop", json!({"is_public": true}))
        .await;
    assert!(sees_source(&server.user("ada", &[("shop", "viewer")]).await, &report).await);
    assert!(!sees_source(&server.user("grace", &[]).await, &report).await);
    assert!(!sees_source(&server.visitor(), &report).await);
    server
        .change_project("shop", json!({"is_code_public": true}))
        .await;
    assert!(sees_source(&server.visitor(), &report).await);
}

#[tokio::test]
async fn one_projects_source_does_not_show_through_a_shared_cluster() {
    let server = Server::start().await;
    server.attach("shop", &repository(&fixed_history())).await;
    let own = server.submit_and_read("shop", &crash(CART)).await;
    let report = server.submit("fork", &crash(CART)).await;
    assert_eq!(report["crashes"][0]["cluster_id"], own["cluster_id"]);
    assert!(!sees_source(&server.user("ada", &[("fork", "owner")]).await, &report).await);
}

#[tokio::test]
async fn only_an_administrator_chooses_an_address() {
    let server = Server::start().await;
    server.submit("shop", &crash(CART)).await;
    let (owner, path) = (
        server.user("ada", &[("shop", "owner")]).await,
        server.project_path("shop").await,
    );
    owner
        .send(
            Method::PATCH,
            &path,
            json!({"git_url": repository(&history())}),
            403,
        )
        .await;
    for address in ["--help", "ext::true", "shop.git"] {
        server
            .admin()
            .send(Method::PATCH, &path, json!({"git_url": address}), 422)
            .await;
    }
    assert_eq!(server.get_json(&path).await["source"]["state"], "none");
}
