//! What all forms share: they act once, change only what was edited, and lose nothing typed.

mod paste;
mod refused;
mod stale;
mod twice;

use reqwest::Method;
use serde_json::json;

use crate::harness::{Actor, Server, text};

/// A signed-in administrator.
async fn administrator(server: &Server) -> Actor {
    let user = server.user("root", &[]).await;
    let id = user.get_json("/api/v1/account").await["id"].take();
    let path = format!("/api/v1/users/{}", text(&id));
    let change = json!({"is_admin": true});
    server.admin().send(Method::PATCH, &path, change, 200).await;
    user
}

/// The path of a project's settings page.
async fn settings_of(server: &Server, project: &str) -> String {
    server.project_path(project).await.replace("/api/v1", "")
}
