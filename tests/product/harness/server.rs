//! A running `panicle serve`, and requests to it.

use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

use super::process::Process;
use super::{PATIENCE, embedded_url, eventually, new_database, panicle, scratch_dir};

const ADMIN_TOKEN: &str = "test-admin-token-0123456789abcdef";

#[derive(Clone, Default)]
pub struct Builder {
    env: Vec<(String, String)>,
    data_dir: Option<PathBuf>,
    database_url: Option<String>,
    is_embedded: bool,
}

impl Builder {
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Runs a PostgreSQL of its own, which the test may kill, instead of using the shared one.
    pub fn embedded(mut self) -> Self {
        self.is_embedded = true;
        self
    }

    pub fn data_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(dir.into());
        self
    }

    pub fn database_url(mut self, url: &str) -> Self {
        self.database_url = Some(url.to_owned());
        self
    }

    pub async fn start(mut self) -> Server {
        let data_dir = self.data_dir.get_or_insert_with(scratch_dir).clone();
        if !self.is_embedded && self.database_url.is_none() {
            self.database_url = Some(new_database().await);
        }
        let mut process = Process::spawn(&mut self.command());
        Server {
            url: process.listening_url().await,
            admin_token: ADMIN_TOKEN.to_owned(),
            database_url: (self.database_url.clone()).unwrap_or_else(|| embedded_url(&data_dir)),
            data_dir,
            client: client(),
            process,
            builder: self,
        }
    }

    fn on_same_data(&self) -> Command {
        let mut command = panicle();
        command
            .envs(self.data_dir.iter().map(|dir| ("PANICLE_DATA_DIR", dir)))
            .envs((self.database_url.iter()).map(|url| ("PANICLE_DATABASE_URL", url)));
        command
    }

    fn command(&self) -> Command {
        let mut command = self.on_same_data();
        command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .env("PANICLE_ADMIN_TOKEN", ADMIN_TOKEN)
            .envs(self.env.iter().cloned());
        command
    }
}

/// Stops when dropped, and prints its log if the test is failing.
pub struct Server {
    /// Such as `http://127.0.0.1:40123`. A restart changes it.
    pub url: String,
    pub admin_token: String,
    pub database_url: String,
    pub data_dir: PathBuf,
    client: Client,
    process: Process,
    builder: Builder,
}

impl Server {
    /// A server on an empty database of its own.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A second server with the same settings, database and secret key.
    pub async fn start_another(&self) -> Self {
        let builder = self.builder.clone().database_url(&self.database_url);
        builder.start().await
    }

    /// The binary, set up to use this server's data, address and token. Add the subcommand.
    pub fn command(&self) -> Command {
        let mut command = self.builder.on_same_data();
        command
            .env("PANICLE_URL", &self.url)
            .env("PANICLE_TOKEN", &self.admin_token);
        command
    }

    pub fn memory_mib(&self, figure: &str) -> Option<f64> {
        super::memory_mib(self.process.id(), figure)
    }

    pub fn stdout(&self) -> String {
        self.process.stdout()
    }

    pub fn log(&self) -> String {
        self.process.stderr()
    }

    pub async fn pool(&self) -> PgPool {
        let options = PgPoolOptions::new().max_connections(4);
        options.connect(&self.database_url).await.unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    pub async fn exited(&mut self) -> ExitStatus {
        self.process.exited().await
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.exited().await;
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exited().await
    }

    /// Starts again on the same data, after terminating the server if it still runs.
    pub async fn restart(&mut self) {
        self.terminate().await;
        self.process = Process::spawn(&mut self.builder.command());
        self.url = self.process.listening_url().await;
    }

    pub async fn wait_until_ready(&self) {
        eventually("the server is ready", async || {
            self.get("/readyz").await.status() == 200
        })
        .await;
    }

    /// A request with no credentials.
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// A request with the admin token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.admin_token)
    }

    pub async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    /// The body of a GET that must succeed.
    pub async fn get_json(&self, path: &str) -> Value {
        json(self.get(path).await, 200).await
    }

    pub async fn post_json(&self, path: &str, body: &Value) -> Response {
        let request = self.request(Method::POST, path).json(body);
        request.send().await.unwrap()
    }

    /// Stores a report, which must succeed, and returns it.
    pub async fn submit(&self, project: &str, text: &str) -> Value {
        let request = self
            .request(Method::POST, "/api/v1/reports")
            .query(&[("project", project)])
            .body(text.to_owned());
        json(request.send().await.unwrap(), 201).await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- log of {} ---\n{}", self.url, self.log());
        }
        // Killing is quicker, but would leave an embedded PostgreSQL running.
        self.process.stop_blocking(match self.builder.database_url {
            Some(_) => Signal::SIGKILL,
            None => Signal::SIGTERM,
        });
    }
}

/// A client that uses no proxy and follows no redirect.
#[allow(deprecated, reason = "the provider that panicle itself uses")]
pub fn client() -> Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(PATIENCE)
        .build()
        .unwrap()
}

/// The JSON body of a response that must have this status.
pub async fn json(response: Response, status: u16) -> Value {
    let (url, actual) = (response.url().clone(), response.status());
    let body = response.text().await.unwrap();
    assert_eq!(actual, status, "{url} answered: {body}");
    serde_json::from_str(&body).unwrap_or_else(|error| panic!("{url}: {error} in: {body}"))
}
