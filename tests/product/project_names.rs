//! Which project a name leads to.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::harness::counts::count;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, text};

async fn reached_by(server: &Server, name: &str) -> String {
    text(&server.submit(name, "no crash").await["project"]).to_owned()
}

#[tokio::test]
async fn an_old_name_leads_to_its_project_until_another_takes_it() {
    let server = Server::start().await;
    server.submit("Café", &nil_dereference("total")).await;
    server.submit("other", "no crash").await;
    server
        .change_project("other", json!({"name": "till"}))
        .await;
    let owner = server.user("ada", &[("Café", "owner")]).await;
    let path = server.project_path("Café").await;
    for (name, status) in [
        ("TILL", 409),
        ("Other", 409),
        ("bar", 200),
        ("Shop", 200),
        ("shop", 200),
    ] {
        owner
            .send(Method::PATCH, &path, json!({"name": name}), status)
            .await;
    }
    for name in ["Café", "CAFÉ", "bar", "SHOP"] {
        assert_eq!(reached_by(&server, name).await, "shop", "{name}");
    }
    let token = owner.new_token(&["submit"], Some("bar")).await;
    assert_eq!(
        token
            .post_text("/api/v1/reports?project=bar", "text")
            .await
            .status(),
        201
    );
    let found = owner.get_json("/api/v1/clusters?q=project:BAR").await;
    assert_eq!(found["clusters"].as_array().unwrap().len(), 1);

    let admin = server.admin();
    admin
        .post("/api/v1/projects", json!({"name": "SHOP"}), 409)
        .await;
    admin
        .post("/api/v1/projects", json!({"name": "Bar"}), 201)
        .await;
    assert_eq!(reached_by(&server, "bar").await, "Bar");
    assert_eq!(count(&server, "SELECT FROM projects").await, 3);
}

#[tokio::test]
async fn stored_projects_that_differ_only_in_case_both_stay() {
    let server = Server::start().await;
    let as_released =
        "INSERT INTO projects (public_id, name) VALUES ('first', 'Shop'), ('second', 'shop')";
    Sql::connect(&server.database_url)
        .await
        .execute(as_released)
        .await;
    server
        .change_project("shop", json!({"name": "shop", "is_public": true}))
        .await;
    for (name, project) in [("Shop", "Shop"), ("shop", "shop"), ("SHOP", "Shop")] {
        assert_eq!(reached_by(&server, name).await, project);
    }
    server.change_project("shop", json!({"name": "till"})).await;
    assert_eq!(reached_by(&server, "shop").await, "till");
    assert_eq!(reached_by(&server, "Shop").await, "Shop");
}

#[tokio::test]
async fn first_reports_in_several_cases_make_one_project() {
    let server = Server::start().await;
    let names = ["shop", "Shop", "SHOP", "sHop", "shoP", "shOp"];
    join_all(names.map(|name| reached_by(&server, name))).await;
    assert_eq!(count(&server, "SELECT FROM projects").await, 1);
}
