//! A real Gitea on loopback. `.ci/run` installs it, and runs the tests that are named after it.

mod bot;
mod issues;
mod source;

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
