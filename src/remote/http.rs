//! One outgoing request, and what its answer means. Redirects are left to the caller.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::Value;
use url::{Host, Url};

use super::failure::{Failure, Result};
use crate::formats::redact::redact;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_ANSWER_BYTES: usize = 128 * 1024 * 1024;
const UNSTATED_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// The clients are made on first use, since loading the system's certificates takes a while.
#[derive(Clone, Default)]
pub struct Http {
    /// For loopback, which no proxy can reach, and for all else.
    clients: Arc<[OnceLock<Client>; 2]>,
}

impl Http {
    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let slot = &self.clients[usize::from(is_loopback)];
        let client = match slot.get() {
            Some(client) => client,
            None => {
                let builder = Client::builder()
                    .user_agent(concat!("panicle/", env!("CARGO_PKG_VERSION")))
                    .redirect(reqwest::redirect::Policy::none())
                    .connect_timeout(CONNECT_TIMEOUT)
                    .timeout(REQUEST_TIMEOUT);
                let built = if is_loopback {
                    builder.no_proxy()
                } else {
                    builder
                }
                .build();
                let built = built.map_err(unanswered)?;
                slot.get_or_init(|| built)
            }
        };
        Ok(client.request(method, url.clone()))
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub async fn send(request: RequestBuilder) -> Result<Reply> {
    let mut response = request.send().await.map_err(unanswered)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unanswered)? {
        if body.len() + chunk.len() > LARGEST_ANSWER_BYTES {
            return Err(Failure::Refused(
                "The answer is larger than 128 MiB.".into(),
            ));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body,
    })
}

/// Names the root cause, and not the address, which can be a secret.
pub(super) fn unanswered(error: reqwest::Error) -> Failure {
    let error = anyhow::Error::from(error.without_url());
    Failure::transient(format!(
        "The server did not answer: {}.",
        error.root_cause()
    ))
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `secret` is kept out of the failure, in case the server echoes it.
    pub fn successful(self, secret: &str) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let message = self.message(secret);
        let why = format!("The server answered {}{message}.", self.status);
        let spent = self.allowance().and_then(|it| it.wait_if_only(0));
        let wait = self.retry_after().or(spent);
        Err(match self.status.as_u16() {
            // GitHub's secondary limits may come as a 403 with nothing but a message.
            code @ (403 | 429)
                if code == 429 || wait.is_some() || message.contains("rate limit") =>
            {
                Failure::Limited {
                    why: format!("The server's rate limit is reached ({}).", self.status),
                    after: wait.unwrap_or(UNSTATED_WAIT),
                }
            }
            404 | 410 => Failure::Missing(why),
            408 | 409 | 500.. => Failure::Transient {
                why,
                after: self.retry_after().unwrap_or_default(),
            },
            _ => Failure::Refused(why),
        })
    }

    fn message(&self, secret: &str) -> String {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let Some(message) = json["message"].as_str().or(json["error"].as_str()) else {
            return String::new();
        };
        if message.is_empty() || (!secret.is_empty() && message.contains(secret)) {
            return String::new();
        }
        let message: String = redact(message).text.chars().take(200).collect();
        format!(
            ": {}",
            message.replace(char::is_control, " ").trim_end_matches('.')
        )
    }

    /// `Retry-After` holds seconds or a date.
    fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        match value.parse() {
            Ok(seconds) => Some(sane(Duration::from_secs(seconds))),
            Err(_) => Some(until(DateTime::parse_from_rfc2822(value).ok()?.to_utc())),
        }
    }

    fn limit(&self, part: &str) -> Option<i64> {
        let value = self.header(&format!("x-ratelimit-{part}"));
        value
            .or(self.header(&format!("ratelimit-{part}")))?
            .parse()
            .ok()
    }

    /// What the server says is left of its rate limit.
    pub fn allowance(&self) -> Option<Allowance> {
        let reset = self
            .limit("reset")
            .and_then(|epoch| DateTime::from_timestamp(epoch, 0));
        Some(Allowance {
            limit: self.limit("limit").unwrap_or(0),
            remaining: self.limit("remaining")?,
            renewed_in: reset.map_or(UNSTATED_WAIT, until),
        })
    }

    /// Just the query of the `Link` to the next page. We put it on our own path, so that no link
    /// can lead our credentials to another host.
    pub fn next_query(&self) -> Option<String> {
        let headers = self
            .headers
            .get_all("link")
            .iter()
            .flat_map(|value| value.to_str());
        let mut links = headers
            .flat_map(|header| header.split('<'))
            .flat_map(|link| link.split_once('>'));
        let (target, _) = links.find(|(_, params)| params.replace('"', "").contains("rel=next"))?;
        Some(target.split_once('?')?.1.to_owned())
    }
}

#[derive(Clone, Copy)]
pub struct Allowance {
    limit: i64,
    remaining: i64,
    renewed_in: Duration,
}

impl Allowance {
    /// The time until it is renewed, if no more than `percent` of it is left.
    pub fn wait_if_only(self, percent: i64) -> Option<Duration> {
        (self.remaining <= self.limit.saturating_mul(percent) / 100).then_some(self.renewed_in)
    }

    /// The shortest interval at which so many requests can be repeated until it is renewed.
    pub fn interval_for(self, requests: u32) -> Duration {
        let rounds = u32::try_from(self.remaining.max(0)).unwrap_or(u32::MAX) / requests;
        self.renewed_in / rounds.max(1)
    }
}

pub fn until(moment: DateTime<Utc>) -> Duration {
    sane((moment - Utc::now()).to_std().unwrap_or_default())
}

fn sane(wait: Duration) -> Duration {
    wait.clamp(Duration::from_secs(1), LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &[(&'static str, &str)], body: &str) -> Reply {
        let header =
            |&(name, value): &(&'static str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        Reply {
            status: status.try_into().unwrap(),
            headers: headers.iter().map(header).collect(),
            body: body.into(),
        }
    }

    fn limited_for(reply: Reply) -> Option<u64> {
        match reply.successful("") {
            Err(Failure::Limited { after, .. }) => Some(after.as_secs()),
            _ => None,
        }
    }

    #[test]
    fn a_403_is_a_limit_only_when_it_says_so() {
        let reset = (Utc::now().timestamp() + 900).to_string();
        let spent = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", &reset),
        ];
        assert!((800..=900).contains(&limited_for(reply(403, &spent, "")).unwrap()));
        assert_eq!(
            limited_for(reply(403, &[("retry-after", "7")], "")),
            Some(7)
        );
        assert_eq!(
            limited_for(reply(403, &[], r#"{"message":"a secondary rate limit"}"#)),
            Some(60)
        );
        assert_eq!(limited_for(reply(429, &[], "")), Some(60));
        assert_eq!(
            limited_for(reply(403, &[("x-ratelimit-remaining", "9")], "")),
            None
        );
    }

    #[test]
    fn an_echoed_token_stays_out_of_the_error() {
        let failure = reply(401, &[], r#"{"message":"abc123 is wrong"}"#).successful("abc123");
        assert_eq!(
            failure.err().unwrap().to_string(),
            "The server answered 401 Unauthorized."
        );
    }

    #[test]
    fn the_next_page_is_found_among_other_links() {
        let link =
            r#"<http://a.test/x?page=1>; rel="prev", <http://b.test/y?l=a,b&page=3>; rel="next""#;
        assert_eq!(
            reply(200, &[("link", link)], "").next_query().unwrap(),
            "l=a,b&page=3"
        );
        assert_eq!(
            reply(200, &[("link", r#"<http://a.test/?p=1>; rel="first""#)], "").next_query(),
            None
        );
    }
}
