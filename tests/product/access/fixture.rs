//! A public project, a private one, and the things in them that requests are about.

use std::cell::Cell;
use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Actor, Server, eventually, json as json_of, text};

use crate::trackers::fake::{Fake, Flavour, REPOSITORY, TOKEN};

/// In every name, message and path of the private project.
pub const SECRET: &str = "vault";
/// In them too, to show that they stay text.
pub const MARKUP: &str = "<script>alert";
pub const PRIVATE: &str = "vault/<script>alert(1)</script>";
pub const PUBLIC: &str = "open";

pub type Values = HashMap<String, String>;

pub struct Fixture {
    pub server: Server,
    pub public_report: Value,
    fake: Fake,
    made: Cell<u32>,
}

impl Fixture {
    pub async fn with_public_project() -> Self {
        // A quick machine would reach the visitors' limit.
        let server = Server::builder()
            .env("PANICLE_VISITOR_RATE_LIMIT", "0")
            .start()
            .await;
        let public_report = submit(
            &server,
            PUBLIC,
            "v1.0.0",
            3,
            &library_fault("example.com/open", "v1.2.0"),
        )
        .await;
        server
            .change_project(PUBLIC, json!({"is_public": true}))
            .await;
        Self {
            server,
            public_report,
            fake: Fake::start(Flavour::Github).await,
            made: Cell::new(0),
        }
    }

    /// Earlier and later crashes in the public project's cluster, one related to it, and triage.
    pub async fn add_private_project(&self) {
        let shared = library_fault("example.com/vault", "v1.7.7-vault");
        for (days_ago, trace) in [
            (9, &shared),
            (1, &shared),
            (
                2,
                &shared.replace(
                    "index out of range [7] with length 7",
                    "integer divide by zero",
                ),
            ),
        ] {
            submit(&self.server, PRIVATE, "v7.7.7-vault", days_ago, trace).await;
        }
        submit(
            &self.server,
            PRIVATE,
            "v7.7.7-vault",
            2,
            "vault: <script>alert(2)</script>, and no crash",
        )
        .await;
        let change = json!({"project": PRIVATE, "status": "resolved", "fixed_in": ["v7.7.8-vault"], "note": "vault <script>alert(3)</script>"});
        let path = format!(
            "/api/v1/clusters/{}",
            text(&self.public_report["crashes"][0]["cluster_id"])
        );
        self.server
            .admin()
            .send(Method::PATCH, &path, change, 200)
            .await;

        self.fake.world().open_long_ago(&shared);
        self.tracker().await;
        let is_linked =
            async || self.server.get_json(&format!("{path}/issues")).await["issues"] != json!([]);
        eventually("the issue is imported", is_linked).await;
    }

    /// Connects the private project's tracker, unless it is connected, and gives its id.
    async fn tracker(&self) -> String {
        let api_url = self.fake.world().api_url();
        let connection = json!({"project": PRIVATE, "kind": "github", "api_url": api_url, "repository": REPOSITORY, "token": TOKEN, "mode": "comment"});
        self.server.post_json("/api/v1/trackers", &connection).await;
        let trackers = self.server.get_json("/api/v1/trackers").await;
        let own = trackers["trackers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|tracker| tracker["repository"] == REPOSITORY);
        text(&own.unwrap()["id"]).to_owned()
    }

    /// Replaces each `<name>`, making what `values` lacks.
    pub async fn fill(&self, template: &str, actor: &Actor, values: &mut Values) -> String {
        let mut filled = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('<') {
            let (name, after) = after.split_once('>').unwrap();
            if !values.contains_key(name) {
                self.make(name, actor, values).await;
            }
            filled += &format!("{before}{}", values[name]);
            rest = after;
        }
        filled + rest
    }

    async fn make(&self, name: &str, actor: &Actor, values: &mut Values) {
        let (server, admin) = (&self.server, self.server.admin());
        let unique = format!("made{}", self.made.replace(self.made.get() + 1));
        let last_part = |path: &str| path.rsplit('/').next().unwrap().to_owned();
        let owned = |value: &Value| text(value).to_owned();
        let value = match name {
            "asset" => "panicle.css".to_owned(),
            "unique" => unique,
            "issue" => "1".to_owned(),
            "fake_url" => self.fake.world().api_url(),
            "tracker" => self.tracker().await,
            "linked_issue" => {
                let path = format!(
                    "/api/v1/clusters/{}/issues/{}/1",
                    values["cluster"], values["tracker"]
                );
                admin
                    .request(Method::PUT, &path)
                    .send()
                    .await
                    .unwrap()
                    .error_for_status()
                    .unwrap();
                "1".to_owned()
            }
            "with_webhook" => {
                let (project, url) = (
                    server.project_path(PRIVATE).await,
                    self.fake.world().api_url(),
                );
                admin
                    .send(
                        Method::PUT,
                        &format!("{project}/webhook"),
                        json!({"url": url}),
                        200,
                    )
                    .await;
                last_part(&project)
            }
            "project_text" => PRIVATE.to_owned(),
            "channel" | "rule" => {
                let address = self.fake.world().api_url();
                let channel = json!({"project": PRIVATE, "name": format!("{PRIVATE} {unique}"), "kind": "slack", "address": address});
                let channel = admin.post("/api/v1/alerts/channels", channel, 201).await;
                let rule = json!({"project": PRIVATE, "channel_id": channel["id"], "events": ["spike"], "environments": [PRIVATE]});
                let rule = admin.post("/api/v1/alerts/rules", rule, 201).await;
                owned(&if name == "rule" { rule } else { channel }["id"])
            }
            "job" => {
                let tracker = format!("/api/v1/trackers/{}", self.tracker().await);
                owned(&server.get_json(&tracker).await["sync"]["id"])
            }
            "library_trace" => library_fault("example.com/asking", "v1.2.0"),
            "public_report" => owned(&self.public_report["id"]),
            "shared_cluster" => owned(&self.public_report["crashes"][0]["cluster_id"]),
            "project" => last_part(&server.project_path(PRIVATE).await),
            "project_name" => url::form_urlencoded::byte_serialize(PRIVATE.as_bytes()).collect(),
            "paste" => {
                let part = |(name, value): (&str, &str)| {
                    format!(
                        "--part\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"
                    )
                };
                [("action", "save"), ("project", PRIVATE), ("text", "text")]
                    .map(part)
                    .concat()
                    + "--part--\r\n"
            }
            "link" => last_part(text(
                &admin.post("/api/v1/invitations", json!({}), 201).await["path"],
            )),
            "dsn" | "dsn_number" => {
                let path = format!("{}/dsns", server.project_path(PRIVATE).await);
                let made = admin.post(&path, json!({}), 201).await;
                values.insert("dsn_number".into(), made["number"].to_string());
                values.insert("dsn".into(), owned(&made["id"]));
                return;
            }
            "invitation" => {
                let project = last_part(&server.project_path(PRIVATE).await);
                owned(
                    &admin
                        .post("/api/v1/invitations", json!({"project_id": project}), 201)
                        .await["id"],
                )
            }
            "user" => owned(
                &server
                    .user(&unique, &[])
                    .await
                    .get_json("/api/v1/account")
                    .await["id"],
            ),
            "own_token" => {
                let request = actor
                    .request(Method::POST, "/api/v1/tokens")
                    .json(&json!({"name": "own", "scopes": ["read"]}));
                let made: Value = request.send().await.unwrap().json().await.unwrap();
                made["id"].as_str().unwrap_or("none").to_owned()
            }
            "spare_project" => {
                let id = owned(
                    &admin
                        .post(
                            "/api/v1/projects",
                            json!({"name": format!("vault-{unique}")}),
                            201,
                        )
                        .await["id"],
                );
                for role in ["viewer", "triager", "owner"] {
                    admin
                        .post(
                            &format!("/api/v1/projects/{id}/members"),
                            json!({"name": role, "role": role}),
                            200,
                        )
                        .await;
                }
                id
            }
            "cluster" | "other_cluster" | "group" | "report" | "event" | "note" => {
                return self.make_clusters(&unique, values).await;
            }
            other => panic!("nothing is called <{other}>"),
        };
        values.insert(name.to_owned(), value);
    }

    /// One cluster of two groups, another, and a decision about them.
    async fn make_clusters(&self, function: &str, values: &mut Values) {
        let hostile = |trace: String| {
            let trace = trace
                .replace("example.com/shop", "example.com/vault")
                .replace("/src/shop", "/src/vault/<script>alert(4)");
            let (_, stack) = trace.split_once("\n\n").unwrap();
            let stack = stack.replace("cart.Checkout", "cart.Checkout[<script>alert]");
            format!("panic: vault {function} <script>alert(5)</script>\n\n{stack}")
        };
        let server = &self.server;
        server
            .submit(PRIVATE, &hostile(nil_dereference(function)))
            .await;
        let report = server
            .submit(PRIVATE, &hostile(nil_dereference_via(function, "retry")))
            .await;
        let other = server
            .submit(PRIVATE, &index_fault(&format!("other{function}")))
            .await;
        let (crash, other_cluster) = (&report["crashes"][0], &other["crashes"][0]["cluster_id"]);
        let path = format!("/api/v1/clusters/{}/not-same", text(&crash["cluster_id"]));
        let decision = server
            .admin()
            .post(&path, json!({"other": other_cluster}), 200)
            .await;
        let path = format!("/api/v1/clusters/{}", text(&crash["cluster_id"]));
        let note = json!({"note": "vault"});
        server.admin().send(Method::PATCH, &path, note, 200).await;
        let view = server.get_json(&path).await;
        for (name, value) in [
            ("note", &view["history"][0]["id"]),
            ("report", &report["id"]),
            ("cluster", &crash["cluster_id"]),
            ("group", &crash["group_id"]),
            ("other_cluster", other_cluster),
            ("event", &decision["event_id"]),
        ] {
            values.insert(name.to_owned(), text(value).to_owned());
        }
    }
}

/// Dated some hours off, so that no "3 days ago" changes during a test.
pub async fn submit(
    server: &Server,
    project: &str,
    release: &str,
    days_ago: i64,
    text: &str,
) -> Value {
    let occurred_at = chrono::Utc::now() - chrono::TimeDelta::hours(days_ago * 24 + 6);
    let envelope =
        json!({"project": project, "release": release, "text": text, "occurred_at": occurred_at});
    let request = server
        .request(Method::POST, "/api/v1/reports")
        .header("content-type", "application/vnd.panicle+json");
    json_of(
        request.body(envelope.to_string()).send().await.unwrap(),
        201,
    )
    .await
}
