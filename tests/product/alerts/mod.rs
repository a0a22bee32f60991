//! Alerts: which events are told, to whom, and in what words.

mod events;
mod mail;
mod settings;

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, json as json_of, text};
use crate::trackers::fake::{Fake, Flavour};

/// A server with the project `shop`, and a receiver of webhooks that is a channel for all projects.
struct Rig {
    server: Server,
    receiver: Fake,
    channel_id: Value,
}

impl Rig {
    async fn start() -> Self {
        let (server, receiver) = (Server::start().await, Fake::start(Flavour::Github).await);
        server
            .admin()
            .post("/api/v1/projects", json!({"name": "shop"}), 201)
            .await;
        let address = format!("{}/receiver", receiver.url);
        let channel = json!({"name": "On call", "kind": "webhook", "address": address});
        let channel_id = server
            .admin()
            .post("/api/v1/alerts/channels", channel, 201)
            .await["id"]
            .take();
        Self {
            server,
            receiver,
            channel_id,
        }
    }

    async fn with_rule(rule: Value) -> Self {
        let rig = Self::start().await;
        rig.add_rule(rule).await;
        rig
    }

    async fn add_rule(&self, mut rule: Value) {
        rule["channel_id"] = self.channel_id.clone();
        self.server
            .admin()
            .post("/api/v1/alerts/rules", rule, 201)
            .await;
    }

    /// One occurrence of one bug. Gives its cluster's path in the API.
    async fn crash(&self, environment: &str, release: &str) -> String {
        self.crash_at(environment, release, Utc::now()).await
    }

    async fn crash_at(&self, environment: &str, release: &str, at: DateTime<Utc>) -> String {
        let envelope = json!({
            "project": "shop", "text": nil_dereference("total"), "release": release, "environment": environment, "occurred_at": at,
        });
        let request = (self.server.request(Method::POST, "/api/v1/reports"))
            .header("content-type", "application/vnd.panicle+json")
            .header("idempotency-key", rand::random::<u64>())
            .body(envelope.to_string());
        let report = json_of(request.send().await.unwrap(), 201).await;
        format!(
            "/api/v1/clusters/{}",
            text(&report["crashes"][0]["cluster_id"])
        )
    }

    async fn change(&self, cluster: &str, change: Value) {
        self.server
            .admin()
            .send(Method::PATCH, cluster, change, 200)
            .await;
    }

    /// The alerts since the last call.
    async fn alerts(&self) -> Vec<Value> {
        Sql::connect(&self.server.database_url)
            .await
            .wait_for_jobs()
            .await;
        let requests = std::mem::take(&mut self.receiver.world().requests);
        (requests.iter())
            .map(|it| serde_json::from_slice(&it.body).unwrap())
            .collect()
    }

    /// Each as its event and environment, sorted.
    async fn assert_told(&self, expected: &[&str]) {
        let told = self.alerts().await.into_iter().map(|it| {
            let event = text(&it["event"]).trim_start_matches("cluster.");
            it["environment"]
                .as_str()
                .map_or(event.to_owned(), |place| format!("{event} in {place}"))
        });
        let mut told = Vec::from_iter(told);
        told.sort();
        assert_eq!(told, expected);
    }
}
