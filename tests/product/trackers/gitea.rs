//! The whole round against a real Gitea on loopback.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};

use super::*;
use crate::harness::{client, scratch_dir};

struct Gitea {
    program: PathBuf,
    dir: PathBuf,
    user: User,
    url: String,
    token: String,
    process: Option<Child>,
}

impl Gitea {
    async fn install() -> Self {
        // Gitea refuses to run as root.
        let user = if Uid::current().is_root() {
            User::from_name("nobody")
        } else {
            User::from_uid(Uid::current())
        };
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let mut gitea = Self {
            program: std::env::var_os("PANICLE_TEST_GITEA").unwrap().into(),
            dir: scratch_dir(),
            user: user.unwrap().unwrap(),
            url: format!("http://127.0.0.1:{port}"),
            token: String::new(),
            process: None,
        };
        let settings = format!(
            "RUN_USER={}\nWORK_PATH={}\n\
             [server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={}/\nOFFLINE_MODE=true\nDISABLE_SSH=true\n\
             [database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\nSQLITE_TIMEOUT=20000\n[security]\nINSTALL_LOCK=true\n\
             [webhook]\nALLOWED_HOST_LIST=loopback\n[cron.update_checker]\nENABLED=false\n",
            gitea.user.name,
            gitea.dir.display(),
            gitea.url
        );
        std::fs::write(gitea.dir.join("app.ini"), settings).unwrap();
        for path in [gitea.dir.clone(), gitea.dir.join("app.ini")] {
            std::os::unix::fs::chown(path, Some(gitea.user.uid.as_raw()), None).unwrap();
        }
        gitea.run("migrate");
        gitea.run("admin user create --username acme --password made-up-123 --email acme@example.invalid --must-change-password=false");
        gitea.token = gitea.new_token("write:repository,write:issue,write:user");
        gitea.start().await;
        gitea
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(&self.program);
        let path = format!("{}:/usr/bin:/bin", self.program.parent().unwrap().display());
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.dir)
            .env("USER", &self.user.name);
        command
            .current_dir(&self.dir)
            .arg("-c")
            .arg(self.dir.join("app.ini"))
            .args(args.split(' '));
        if Uid::current().is_root() {
            command
                .uid(self.user.uid.as_raw())
                .gid(self.user.gid.as_raw());
        }
        command
    }

    fn run(&self, args: &str) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn new_token(&self, scopes: &str) -> String {
        let args = format!(
            "admin user generate-access-token --username acme --token-name {scopes} --scopes {scopes} --raw"
        );
        self.run(&args).trim().to_owned()
    }

    async fn start(&mut self) {
        self.process = Some(self.command("web").stdout(Stdio::null()).spawn().unwrap());
        let health = format!("{}/api/healthz", self.url);
        eventually("Gitea is up", async || {
            client()
                .get(&health)
                .send()
                .await
                .is_ok_and(|response| response.status() == 200)
        })
        .await;
    }

    fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill(
                Pid::from_raw(process.id().try_into().unwrap()),
                Signal::SIGKILL,
            );
            let _ = process.wait();
        }
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let request = client().request(method, format!("{}/api/v1{path}", self.url));
        let response = request
            .header("authorization", format!("token {}", self.token))
            .json(&body)
            .send()
            .await
            .unwrap();
        let (status, text) = (response.status(), response.text().await.unwrap());
        assert!(status.is_success(), "{path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    async fn repo(&self, method: Method, path: &str, body: Value) -> Value {
        self.call(method, &format!("/repos/{REPOSITORY}{path}"), body)
            .await
    }

    async fn open(&self, body: &str) -> i64 {
        let issue = self
            .repo(
                Method::POST,
                "/issues",
                json!({"title": "Trouble", "body": body}),
            )
            .await;
        issue["number"].as_i64().unwrap()
    }

    async fn comments(&self, number: i64) -> Vec<Value> {
        let comments = self
            .repo(
                Method::GET,
                &format!("/issues/{number}/comments"),
                json!({}),
            )
            .await;
        comments.as_array().unwrap().clone()
    }

    /// Waits for a comment that holds `text`, which must be the issue's only one.
    async fn sole_comment(&self, pool: &PgPool, number: i64, text: &str) -> Value {
        let has_text = |comment: &Value| comment["body"].as_str().unwrap().contains(text);
        eventually(text, async || {
            self.comments(number).await.iter().any(has_text)
        })
        .await;
        settle(pool).await;
        let mut comments = self.comments(number).await;
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.remove(0)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}

/// `.ci/run` installs Gitea and runs this.
#[tokio::test]
#[ignore = "needs PANICLE_TEST_GITEA, the path of a gitea program"]
async fn against_a_real_gitea() {
    let mut gitea = Gitea::install().await;
    gitea
        .call(
            Method::POST,
            "/user/repos",
            json!({"name": "shop", "auto_init": true}),
        )
        .await;
    // Issues n and n + 50 share a bug. The last 20 have their crash in a comment, after some talk.
    for index in 0..120 {
        let crash = report(&format!(
            "Step{}",
            if index < 100 { index % 50 } else { index }
        ));
        let number = gitea
            .open(if index < 100 {
                &crash
            } else {
                "The log follows."
            })
            .await;
        for body in ["Which version?", "The latest.", &crash]
            .into_iter()
            .filter(|_| index >= 100)
        {
            gitea
                .repo(
                    Method::POST,
                    &format!("/issues/{number}/comments"),
                    json!({"body": body}),
                )
                .await;
        }
    }

    let mut rig = Rig::start(Flavour::Github).await;
    rig.begin(&json!({
        "project": PROJECT, "kind": "gitea", "api_url": format!("{}/api/v1", gitea.url), "repository": REPOSITORY,
        "token": gitea.new_token("write:issue,read:repository"), "webhook_secret": SECRET, "mode": "comment",
        "duplicate_label": "seen before",
    }))
    .await;
    rig.settle().await;
    let view = rig.view("").await;
    assert_eq!(
        (&view["issue_count"], &view["report_count"]),
        (&json!(120), &json!(120)),
        "{view}"
    );
    assert_eq!(
        rig.view("/duplicates").await["duplicates"]
            .as_array()
            .unwrap()
            .len(),
        50
    );
    let second_page = gitea
        .repo(Method::GET, "/issues/comments?limit=50&page=2", json!({}))
        .await;
    assert_eq!(
        second_page.as_array().unwrap().len(),
        10,
        "the import adds no comment to the 60"
    );

    let config = json!({"url": format!("{}{}", rig.server.url, rig.field("webhook_path")), "content_type": "json", "secret": SECRET});
    let hook = json!({"type": "gitea", "active": true, "events": ["issues", "issue_comment"], "config": config});
    gitea.repo(Method::POST, "/hooks", hook).await;
    let duplicate = gitea.open(&report("Step6")).await;
    let first = gitea
        .sole_comment(&rig.pool, duplicate, "- #7 (open)\n- #57 (open)")
        .await;
    let path = format!("/issues/{duplicate}");
    assert_eq!(
        gitea.repo(Method::GET, &path, json!({})).await["labels"][0]["name"],
        "seen before"
    );

    gitea
        .repo(Method::PATCH, &path, json!({"body": report("Step110")}))
        .await;
    let edited = gitea
        .sole_comment(&rig.pool, duplicate, "- #111 (open)")
        .await;
    assert_eq!(edited["id"], first["id"]);
    assert_eq!(
        (rig.reports().await, rig.crash_count("Step6").await),
        (121, 2)
    );

    let milestone = gitea
        .repo(Method::POST, "/milestones", json!({"title": "v1.2.0"}))
        .await;
    gitea
        .repo(
            Method::PATCH,
            "/issues/120",
            json!({"milestone": milestone["id"], "state": "closed"}),
        )
        .await;
    let is_fixed = async || {
        rig.cluster("Step119").await == Some(("resolved".into(), vec!["v1.2.0".into()], 1))
    };
    eventually("closing resolves the cluster", is_fixed).await;
    gitea.repo(Method::DELETE, "/issues/1", json!({})).await;
    eventually("deleting removes the report", async || {
        rig.reports().await == 120
    })
    .await;
    gitea
        .repo(Method::PATCH, "/issues/52", json!({"state": "closed"}))
        .await;
    gitea
        .repo(
            Method::PATCH,
            "/issues/2",
            json!({"milestone": milestone["id"], "state": "closed"}),
        )
        .await;
    eventually("closing resolves the cluster", async || {
        rig.status("Step1").await == "resolved"
    })
    .await;
    rig.settle().await;

    gitea.stop();
    let stored = rig
        .server
        .submit(PROJECT, &nil_dereference("Unfiled"))
        .await;
    let issues = format!(
        "/api/v1/clusters/{}/issues",
        stored["crashes"][0]["cluster_id"].as_str().unwrap()
    );
    assert_eq!(
        rig.server
            .post_json(&issues, &json!({"tracker": rig.field("id")}))
            .await
            .status(),
        202
    );
    let regression = rig.server.request(
        Method::POST,
        &format!("/api/v1/reports?project={PROJECT}&release=v1.3.0"),
    );
    json(
        regression
            .body(nil_dereference("Step1"))
            .send()
            .await
            .unwrap(),
        201,
    )
    .await;
    let waiting = "SELECT count(*) FROM jobs WHERE error IS NOT NULL";
    eventually("both jobs have met the outage", async || {
        number(&rig.pool, waiting).await == 2
    })
    .await;

    gitea.start().await;
    eventually("the work is done", async || rig.jobs().await.is_empty()).await;
    gitea
        .sole_comment(&rig.pool, 2, "**This bug came back** in `v1.3.0`.")
        .await;
    rig.poll().await;
    assert_eq!(
        rig.view("").await["issue_count"],
        121,
        "one deleted, one duplicate, one filed"
    );
    assert_eq!(
        rig.server.get_json(&issues).await["issues"][0]["number"],
        122
    );
    assert_eq!(rig.crash_count("Unfiled").await, 1);
}
