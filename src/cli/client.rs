//! Calls a panicle server, and tries again where that can help.

use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::terminal::printable;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A server that asks for more patience than this is given up on.
const LONGEST_REQUESTED_PAUSE: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

/// The server stayed busy or out of reach, so other inputs would fare no better.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// The server will never take this text, whoever sends it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unacceptable(String);

enum Failure {
    Final(anyhow::Error),
    Transient {
        cause: String,
        retry_after: Option<Duration>,
    },
}

#[derive(Deserialize)]
struct Problem {
    detail: String,
}

/// The options of every command that calls a server.
#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server's address
    #[arg(
        long,
        env = "PANICLE_URL",
        default_value = "http://127.0.0.1:8080",
        hide_env_values = true
    )]
    url: String,

    /// An API token; prefer the variable, which other users of the machine cannot see
    #[arg(long, env = "PANICLE_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// How often to try again when the server is busy or out of reach
    #[arg(long, value_name = "COUNT", default_value_t = 6)]
    retries: u32,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Without a final slash.
    base: String,
    has_token: bool,
    retries: u32,
}

impl Client {
    pub fn new(
        ServerArgs {
            url,
            token,
            retries,
        }: &ServerArgs,
    ) -> anyhow::Result<Self> {
        const FORM: &str = "--url (PANICLE_URL) must look like https://panicle.example.com";
        let url = Url::parse(url).context(FORM)?;
        let is_bare = url.password().is_none() && url.query().is_none() && url.fragment().is_none();
        ensure!(matches!(url.scheme(), "http" | "https") && is_bare, FORM);

        let token = token
            .as_deref()
            .map(str::trim)
            .filter(|token| !token.is_empty());
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| anyhow!("the token holds a character that no token has"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("panicle/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            // Following one would turn the POST into a GET and lose the report.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        if is_loopback(&url) {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's certificates fails where there are none.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            http: http.build()?,
            base: url.as_str().trim_end_matches('/').to_owned(),
            has_token: token.is_some(),
            retries: *retries,
        })
    }

    pub fn link(&self, path: &str) -> String {
        format!("{}/{path}", self.base)
    }

    /// Every attempt carries the same `Idempotency-Key`, so the text is stored at most once.
    pub async fn post(
        &self,
        route: &str,
        query: &[(String, String)],
        text: Bytes,
    ) -> anyhow::Result<Bytes> {
        let key = hex::encode(rand::random::<[u8; 16]>());
        self.persist(self.retries, || {
            (self.http.post(self.link(route)).query(query))
                .header("Idempotency-Key", &key)
                .header(CONTENT_TYPE, "text/plain")
                .body(text.clone())
        })
        .await
    }

    /// One attempt to store a report that comes in an envelope.
    pub async fn post_envelope(
        &self,
        query: &[(String, String)],
        key: &str,
        envelope: Bytes,
    ) -> anyhow::Result<Bytes> {
        self.persist(0, || {
            (self.http.post(self.link("api/v1/reports")).query(query))
                .header("Idempotency-Key", key)
                .header(CONTENT_TYPE, "application/vnd.panicle+json")
                .body(envelope.clone())
        })
        .await
    }

    pub async fn get(&self, route: &str, query: &[(&str, &str)]) -> anyhow::Result<Bytes> {
        self.persist(self.retries, || {
            self.http.get(self.link(route)).query(query)
        })
        .await
    }

    /// Reads an answer's JSON.
    pub fn read<T: DeserializeOwned>(&self, answer: &[u8]) -> anyhow::Result<T> {
        serde_json::from_slice(answer)
            .with_context(|| format!("{} does not answer as panicle does", self.link("")))
    }

    async fn persist(
        &self,
        mut retries_left: u32,
        request: impl Fn() -> RequestBuilder,
    ) -> anyhow::Result<Bytes> {
        let mut backoff = FIRST_PAUSE;

        loop {
            let (cause, retry_after) = match self.attempt(request()).await {
                Ok(answer) => return Ok(answer),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Transient { cause, retry_after }) => (cause, retry_after),
            };
            // Jitter keeps a fleet that crashed together from retrying together.
            let pause =
                retry_after.unwrap_or(backoff) + backoff.mul_f64(rand::random::<f64>() / 4.0);
            if retries_left == 0 || pause > LONGEST_REQUESTED_PAUSE {
                return Err(Unavailable(cause).into());
            }
            let seconds = pause.as_secs_f64();
            eprintln!("{}; trying again in {seconds:.1} s", printable(&cause));
            tokio::time::sleep(pause).await;
            backoff = (backoff * 2).min(LONGEST_PAUSE);
            retries_left -= 1;
        }
    }

    async fn attempt(&self, request: RequestBuilder) -> Result<Bytes, Failure> {
        let unreachable = |error: reqwest::Error| Failure::Transient {
            cause: format!(
                "no answer from {}: {}",
                self.base,
                anyhow!(error).root_cause()
            ),
            retry_after: None,
        };
        let response = request.send().await.map_err(unreachable)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return Ok(body);
        }
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let mut cause = match serde_json::from_slice::<Problem>(&body) {
            Ok(problem) => format!("{} ({status})", problem.detail),
            Err(_) => format!("{} answered {status}", self.base),
        };
        if let Some(target) = header(LOCATION).filter(|_| status.is_redirection()) {
            cause += &format!("; it points to {target}, so change --url");
        }
        if status == StatusCode::UNAUTHORIZED && !self.has_token {
            cause += "; set PANICLE_TOKEN or pass --token";
        }
        Err(match status.as_u16() {
            408 | 429 | 500 | 502..=504 => Failure::Transient {
                cause,
                retry_after: header(RETRY_AFTER)
                    .and_then(|value| requested_pause(value, Utc::now())),
            },
            400 | 413 | 422 => Failure::Final(Unacceptable(cause).into()),
            _ => Failure::Final(anyhow!(cause)),
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// `Retry-After` holds seconds or a date.
fn requested_pause(value: &str, now: DateTime<Utc>) -> Option<Duration> {
    if let Ok(seconds) = value.parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    let date = DateTime::parse_from_rfc2822(value).ok()?;
    Some((date.to_utc() - now).to_std().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_forms_of_retry_after() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let seconds = |value| requested_pause(value, now).map(|pause| pause.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Tue, 01 Jan 2030 00:01:00 GMT"), Some(60));
        assert_eq!(seconds("Mon, 31 Dec 2029 00:00:00 GMT"), Some(0));
        assert_eq!(seconds("soon"), None);
    }
}
