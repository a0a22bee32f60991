//! Issue trackers: a real server against loopback fakes, and against a real Gitea.

mod action;
mod answers;
pub mod fake;
mod files;
mod gitea;
mod import;
mod jobs;
mod limits;
mod losses;
mod offline;
mod settings;
mod verdicts;
mod webhooks;

use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU32, Ordering};

use reqwest::{Method, RequestBuilder};
use ring::hmac;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};

use crate::harness::sql::DUE_JOBS;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, eventually, json};
use fake::{Comment, Fake, Flavour, REPOSITORY, TOKEN, World};

const PROJECT: &str = "shop";
const SECRET: &str = "made-up-webhook-secret";
const FLAVOURS: [Flavour; 2] = [Flavour::Github, Flavour::Gitlab];

/// An issue's text with a crash in `function`.
fn report(function: &str) -> String {
    format!(
        "It crashes:\r\n\r\n```\r\n{}```\r\n",
        nil_dereference(function).replace('\n', "\r\n")
    )
}

/// The same, from an issue form that asks for the version.
fn report_from(version: &str, function: &str) -> String {
    format!(
        "### Version\n\n{version}\n\n### Go version\n\n1.22.1\n\n### What happened?\n\n{}",
        report(function)
    )
}

/// An archive of one file.
fn zip(name: &str, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    let (mut entry, config) = archive.new_file(name).start().unwrap();
    let mut writer = config.wrap(&mut entry);
    std::io::Write::write_all(&mut writer, text.as_bytes()).unwrap();
    let (_, descriptor) = writer.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap();
    bytes
}

fn signature(secret: &str, body: &[u8]) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body);
    format!("sha256={}", hex::encode(tag))
}

async fn number(pool: &PgPool, query: &str) -> i64 {
    sqlx::query_scalar(AssertSqlSafe(query))
        .fetch_one(pool)
        .await
        .unwrap()
}

/// Waits until the queue holds nothing but failed jobs, jobs that wait for long, and the next poll.
async fn settle(pool: &PgPool) {
    eventually("the queue is worked off", async || {
        number(pool, DUE_JOBS).await == 0
    })
    .await;
}

/// Saves the wait for a killed server's jobs.
async fn expire_leases(pool: &PgPool) {
    let expire = sqlx::query("UPDATE jobs SET leased_until = now() WHERE leased_until IS NOT NULL");
    expire.execute(pool).await.unwrap();
}

/// A server, a fake tracker and, once connected, the tie between them.
struct Rig {
    server: Server,
    pool: PgPool,
    fake: Fake,
    flavour: Flavour,
    /// The answer to connecting.
    tracker: Value,
}

impl Rig {
    async fn start(flavour: Flavour) -> Self {
        let server = Server::builder()
            .env("PANICLE_POLL_SECONDS", "3600")
            .env("PANICLE_PUBLIC_URL", "http://panicle.test")
            .start()
            .await;
        Self {
            pool: server.pool().await,
            server,
            fake: Fake::start(flavour).await,
            flavour,
            tracker: Value::Null,
        }
    }

    /// With one old open issue, of a crash in `Add`, imported.
    async fn with_history(flavour: Flavour, mode: &str) -> Self {
        let mut rig = Self::start(flavour).await;
        rig.world().open_long_ago(&report("Add"));
        rig.connect(mode).await;
        rig
    }

    /// In the mode `comment`, with both labels, and with `Add` fixed in v1.2.0 by the issue 1.
    async fn with_fix(flavour: Flavour) -> Self {
        let mut rig = Self::start(flavour).await;
        rig.world()
            .open_long_ago(&report("Add"))
            .close("completed")
            .milestone = Some("v1.2.0");
        rig.connect("comment").await;
        rig.change(json!({"duplicate_label": "duplicate", "regression_label": "regression"}))
            .await;
        rig
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.fake.world()
    }

    fn connection(&self, mode: &str) -> Value {
        json!({
            "project": PROJECT,
            "kind": if self.flavour == Flavour::Github { "github" } else { "gitlab" },
            "api_url": self.world().api_url(),
            "repository": REPOSITORY,
            "token": TOKEN,
            "webhook_secret": SECRET,
            "mode": mode,
        })
    }

    async fn begin(&mut self, connection: &Value) {
        self.tracker = json(
            self.server.post_json("/api/v1/trackers", connection).await,
            201,
        )
        .await;
    }

    async fn connect(&mut self, mode: &str) {
        self.begin(&self.connection(mode)).await;
        self.settle().await;
    }

    async fn settle(&self) {
        settle(&self.pool).await;
    }

    fn field(&self, name: &str) -> &str {
        self.tracker[name].as_str().unwrap()
    }

    fn path(&self, rest: &str) -> String {
        format!("/api/v1/trackers/{}{rest}", self.field("id"))
    }

    fn project_path(&self, rest: &str) -> String {
        format!("/api/v1/projects/{}{rest}", self.field("project_id"))
    }

    async fn view(&self, rest: &str) -> Value {
        self.server.get_json(&self.path(rest)).await
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> reqwest::Response {
        self.server
            .request(method, path)
            .json(&body)
            .send()
            .await
            .unwrap()
    }

    /// A call that must succeed, and all the work that it causes.
    async fn act(&self, method: Method, path: &str, body: Value) {
        let response = self.call(method, path, body).await;
        assert!(
            response.status().is_success(),
            "{path}: {}",
            response.text().await.unwrap()
        );
        self.settle().await;
    }

    async fn poll(&self) {
        self.act(Method::POST, &self.path("/poll"), json!({})).await;
    }

    async fn import_again(&self) {
        self.act(Method::POST, &self.path("/import"), json!({}))
            .await;
    }

    async fn change(&self, settings: Value) {
        self.act(Method::PATCH, &self.path(""), settings).await;
    }

    async fn sql(&self, statement: &str) {
        sqlx::query(AssertSqlSafe(statement))
            .execute(&self.pool)
            .await
            .unwrap();
    }

    /// Makes the weekly full listing due, and runs it.
    async fn audit(&self) {
        self.sql("UPDATE trackers SET listed_at = now() - interval '8 days'")
            .await;
        self.poll().await;
    }

    async fn page(&self, rest: &str) -> String {
        let path = format!("/trackers/{}{rest}", self.field("id"));
        self.server.get(&path).await.text().await.unwrap()
    }

    async fn jobs(&self) -> Vec<Value> {
        self.server.get_json(&self.project_path("/jobs")).await["jobs"]
            .as_array()
            .unwrap()
            .clone()
    }

    async fn reports(&self) -> i64 {
        number(&self.pool, "SELECT count(*) FROM reports").await
    }

    /// The status, fix versions and crash count of the cluster of `function`.
    async fn cluster(&self, function: &str) -> Option<(String, Vec<String>, i64)> {
        let query = "SELECT status, fixed_in, crash_count FROM cluster_projects p JOIN groups g ON g.id = lead_group_id
                     WHERE culprit_function LIKE '%.' || $1";
        sqlx::query_as(query)
            .bind(function)
            .fetch_optional(&self.pool)
            .await
            .unwrap()
    }

    async fn status(&self, function: &str) -> String {
        self.cluster(function).await.unwrap().0
    }

    async fn crash_count(&self, function: &str) -> i64 {
        self.cluster(function).await.map_or(0, |cluster| cluster.2)
    }

    /// The webhook for an issue as it stands, or for one of its comments. `action` is GitHub's.
    fn event(&self, action: &str, number: i64, comment: Option<&Comment>) -> Event {
        static DELIVERIES: AtomicU32 = AtomicU32::new(0);
        let world = self.world();
        let (mut issue, comment) = (
            world.issue_json(number),
            comment.map(|it| world.comment_json(it)),
        );
        let (name, payload) = if self.flavour == Flavour::Github {
            let name = if comment.is_some() {
                "issue_comment"
            } else {
                "issues"
            };
            (
                name,
                json!({"action": action, "issue": issue, "comment": comment, "repository": world.repository_json()}),
            )
        } else {
            // A webhook has less than the API, and writes times in its own way.
            let fields = issue.as_object_mut().unwrap();
            let (url, milestone) = (
                fields.remove("web_url"),
                fields.remove("milestone").unwrap(),
            );
            let is_duplicate =
                fields.remove("_links").unwrap()["closed_as_duplicate_of"].is_string();
            issue["url"] = json!(url);
            issue["milestone_id"] = json!(milestone.is_object().then_some(3));
            issue["duplicated_to_id"] = json!(is_duplicate.then_some(1));
            issue["updated_at"] = json!(
                issue["updated_at"]
                    .as_str()
                    .unwrap()
                    .replace('T', " ")
                    .replace('Z', " UTC")
            );
            let mut payload = json!({"project": world.repository_json()});
            let name = if let Some(mut note) = comment {
                (note["note"], note["noteable_type"]) = (note["body"].take(), json!("Issue"));
                (
                    payload["object_kind"],
                    payload["object_attributes"],
                    payload["issue"],
                ) = (json!("note"), note, issue);
                "Note Hook"
            } else {
                (payload["object_kind"], payload["object_attributes"]) = (json!("issue"), issue);
                "Issue Hook"
            };
            payload["object_attributes"]["action"] = json!(match action {
                "opened" => "open",
                "created" => "create",
                "closed" => "close",
                "reopened" => "reopen",
                _ => "update",
            });
            (name, payload)
        };
        Event {
            name,
            id: DELIVERIES.fetch_add(1, Ordering::Relaxed),
            body: payload.to_string(),
        }
    }

    fn hook(&self, server: &Server, event: &Event, secret: &str) -> RequestBuilder {
        let request = server
            .anonymous(Method::POST, self.field("webhook_path"))
            .body(event.body.clone());
        match self.flavour {
            Flavour::Github => request
                .header("x-github-event", event.name)
                .header("x-github-delivery", event.id)
                .header(
                    "x-hub-signature-256",
                    signature(secret, event.body.as_bytes()),
                ),
            Flavour::Gitlab => request
                .header("x-gitlab-event", event.name)
                .header("idempotency-key", event.id)
                .header("x-gitlab-token", secret),
        }
    }

    async fn send(&self, event: &Event) -> u16 {
        self.hook(&self.server, event, SECRET)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    }

    async fn deliver(&self, event: &Event) {
        assert_eq!(self.send(event).await, 202);
        self.settle().await;
    }

    async fn announce(&self, action: &str, number: i64) {
        self.deliver(&self.event(action, number, None)).await;
    }

    /// Opens an issue, announces it, and gives its number.
    async fn open(&self, body: &str) -> i64 {
        let number = self.world().open(body).number;
        self.announce("opened", number).await;
        number
    }

    async fn comment(&self, number: i64, body: &str) -> Comment {
        let comment = self.world().comment(number, body).clone();
        self.deliver(&self.event("created", number, Some(&comment)))
            .await;
        comment
    }

    /// Our one comment on an issue.
    fn answer(&self, number: i64) -> String {
        let answers = self.world().answers(number);
        assert_eq!(answers.len(), 1, "{answers:?}");
        answers[0].clone()
    }

    async fn submit(&self, function: &str, release: &str) -> Value {
        let path = format!("/api/v1/reports?project={PROJECT}&release={release}");
        let request = self
            .server
            .request(Method::POST, &path)
            .body(nil_dereference(function));
        let report = json(request.send().await.unwrap(), 201).await;
        self.settle().await;
        report
    }
}

#[derive(Clone)]
struct Event {
    name: &'static str,
    id: u32,
    body: String,
}
