//! Someone who uses a server: a visitor, a signed-in user or a token.

use reqwest::header::{COOKIE, SET_COOKIE};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::{Server, client, json as json_of};

pub const PASSWORD: &str = "correct horse battery";

#[derive(Clone)]
pub struct Actor {
    url: String,
    client: Client,
    cookie: Option<String>,
    token: Option<String>,
}

impl Actor {
    pub fn with_cookie(&self, cookie: String) -> Self {
        Self {
            cookie: Some(cookie),
            token: None,
            ..self.clone()
        }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self {
            cookie: None,
            token: Some(token.to_owned()),
            ..self.clone()
        }
    }

    /// The same person, at another server.
    pub fn on(&self, server: &Server) -> Self {
        Self {
            url: server.url.clone(),
            ..self.clone()
        }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        match (&self.cookie, &self.token) {
            (Some(cookie), _) => request.header(COOKIE, cookie),
            (_, Some(token)) => request.bearer_auth(token),
            _ => request,
        }
    }

    pub async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    pub async fn get_json(&self, path: &str) -> Value {
        json_of(self.get(path).await, 200).await
    }

    /// Sends JSON, and gives the JSON of an answer that must have `status`.
    pub async fn send(&self, method: Method, path: &str, body: Value, status: u16) -> Value {
        json_of(
            self.request(method, path).json(&body).send().await.unwrap(),
            status,
        )
        .await
    }

    pub async fn post(&self, path: &str, body: Value, status: u16) -> Value {
        self.send(Method::POST, path, body, status).await
    }

    pub async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.request(Method::POST, path)
            .form(fields)
            .send()
            .await
            .unwrap()
    }

    pub async fn post_text(&self, path: &str, text: &str) -> Response {
        self.request(Method::POST, path)
            .body(text.to_owned())
            .send()
            .await
            .unwrap()
    }

    pub async fn delete(&self, path: &str) -> u16 {
        self.request(Method::DELETE, path)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    }

    /// A report's first crash, as it stands now.
    pub async fn crash_now(&self, report: &Value) -> Value {
        self.get_json(&format!("/api/v1/reports/{}", text(&report["id"])))
            .await["crashes"][0]
            .take()
    }

    pub async fn new_token(&self, scopes: &[&str], project: Option<&str>) -> Self {
        let new = json!({"name": "test", "scopes": scopes, "project": project});
        self.with_token(text(&self.post("/api/v1/tokens", new, 201).await["token"]))
    }
}

impl Server {
    pub fn visitor(&self) -> Actor {
        Actor {
            url: self.url.clone(),
            client: client(),
            cookie: None,
            token: None,
        }
    }

    pub fn admin(&self) -> Actor {
        self.visitor().with_token(&self.admin_token)
    }

    /// Invites a user, who signs up and is given these roles in these projects.
    pub async fn user(&self, name: &str, roles: &[(&str, &str)]) -> Actor {
        let link = self
            .admin()
            .post("/api/v1/invitations", json!({}), 201)
            .await;
        let fields = [("name", name), ("password", PASSWORD)];
        let signed_up = self.visitor().post_form(text(&link["path"]), &fields).await;
        for (project, role) in roles {
            let path = format!("{}/members", self.project_path(project).await);
            self.admin()
                .post(&path, json!({"name": name, "role": role}), 200)
                .await;
        }
        self.visitor().with_cookie(session_cookie(&signed_up))
    }

    /// The API path of a project.
    pub async fn project_path(&self, name: &str) -> String {
        let projects = self.get_json("/api/v1/projects").await;
        let project = projects["projects"]
            .as_array()
            .unwrap()
            .iter()
            .find(|project| project["name"] == name);
        format!("/api/v1/projects/{}", text(&project.unwrap()["id"]))
    }

    pub async fn change_project(&self, name: &str, change: Value) {
        self.admin()
            .send(Method::PATCH, &self.project_path(name).await, change, 200)
            .await;
    }
}

/// The `name=value` of the cookie that a response sets.
pub fn session_cookie(response: &Response) -> String {
    let header = response.headers().get(SET_COOKIE).expect("a cookie is set");
    header
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap()
        .to_owned()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("not a string: {value}"))
}
