//! The calls to one repository's API. Credentials go to the configured origin and nowhere else.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::Method;
use reqwest::header::HeaderValue;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::adapter::{Adapter, Call};
use super::adapter_of;
use super::github_app::{GithubApp, Tokens};
use super::issue::{Comment, Issue};
use crate::model::{Tracker, web_address};
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::http::{self, Http, Reply};

const MOST_REDIRECTS: usize = 3;
/// Listings leave this much of the rate limit for answering new issues.
const RESERVED_PERCENT: i64 = 2;

/// Stored as sealed JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrackerCredential {
    Token(String),
    GithubApp(GithubApp),
}

pub struct Client {
    http: Http,
    pub tracker: Tracker,
    adapter: &'static dyn Adapter,
    token: Option<String>,
    /// How long listings should wait, going by the last answer.
    pub rest: Duration,
    /// Set once the tracker has refused a call for its rate limit.
    pub limited_until: Option<DateTime<Utc>>,
    /// Whether `tracker` has an id, name and page that were just learnt.
    pub is_identified: bool,
    was_redirected: bool,
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl Client {
    pub fn new(http: Http, tracker: Tracker) -> Self {
        Self {
            http,
            adapter: adapter_of(tracker.kind),
            tracker,
            token: None,
            rest: Duration::ZERO,
            limited_until: None,
            is_identified: false,
            was_redirected: false,
        }
    }

    pub async fn sign_in(
        &mut self,
        credential: TrackerCredential,
        app_tokens: &Tokens,
    ) -> Result<()> {
        self.token = Some(match credential {
            TrackerCredential::Token(token) => token,
            TrackerCredential::GithubApp(app) => self.installation_token(&app, app_tokens).await?,
        });
        Ok(())
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// Learns the repository's id, present name and page.
    pub async fn identify(&mut self) -> Result<()> {
        let reply = self.get("", "").await?;
        let found = self.adapter.repository(&parse(&reply)?)?;
        let tracker = &mut self.tracker;
        tracker.remote_id = found.id;
        tracker.remote_name = found
            .name
            .filter(|name| tracker.kind.is_repository_name(name));
        tracker.web_url = found.web_url.as_deref().and_then(web_address);
        self.is_identified = true;
        Ok(())
    }

    /// `cursor` is the `next` of the page before.
    pub async fn issues(
        &mut self,
        since: Option<DateTime<Utc>>,
        cursor: Option<String>,
    ) -> Result<Page<Issue>> {
        let query = cursor.unwrap_or_else(|| self.adapter.issues_query(since));
        let reply = self.get("/issues", &query).await?;
        let page = list(&reply)?;
        Ok(Page {
            items: decode_all(&page, |json| self.adapter.issue(json))?,
            next: reply.next_query().filter(|next| *next != query),
        })
    }

    /// Whether there is one listing of all comments, as against one for each issue.
    pub fn lists_comments(&self) -> bool {
        self.adapter.comments_query(None).is_some()
    }

    pub async fn comments(
        &mut self,
        since: Option<DateTime<Utc>>,
        cursor: Option<String>,
    ) -> Result<Page<Comment>> {
        let Some(query) = cursor.or_else(|| self.adapter.comments_query(since)) else {
            return Ok(Page {
                items: Vec::new(),
                next: None,
            });
        };
        let reply = self.get("/issues/comments", &query).await?;
        let page = list(&reply)?;
        Ok(Page {
            items: decode_all(&page, |json| self.adapter.comment(json, None))?,
            next: (self.adapter.next_comments_query(&query, &reply, &page))
                .filter(|next| *next != query),
        })
    }

    /// None if it is deleted, moved away or a pull request.
    pub async fn issue(&mut self, number: i64) -> Result<Option<Issue>> {
        let path = format!("/issues/{number}");
        let mut reply = unless_missing(self.get(&path, "").await)?;
        if reply.is_none() {
            // Lost access, or a proxy with nothing behind it, gives the same answer. So it counts
            // only right after the repository has answered.
            self.identify().await?;
            reply = unless_missing(self.get(&path, "").await)?;
        }
        let Some(reply) = reply else {
            return Ok(None);
        };
        let issue = self.adapter.issue(&parse(&reply)?)?;
        if !self.was_redirected {
            return Ok(issue);
        }
        // Either the issue was transferred or the repository was renamed.
        self.identify().await?;
        let home = format!("{}/", self.tracker.web_url.as_deref().unwrap_or_default());
        let is_at_home = |issue: &Issue| {
            issue
                .facts
                .url
                .as_ref()
                .is_some_and(|url| url.starts_with(&home))
        };
        Ok(issue.filter(is_at_home))
    }

    /// All comments of one issue, oldest first.
    pub async fn thread(&mut self, number: i64) -> Result<Vec<Comment>> {
        let (path, query) = self.adapter.thread(number);
        let (mut comments, mut next) = (Vec::new(), Some(query.to_owned()));
        while let Some(query) = next {
            let reply = self.get(&path, &query).await?;
            comments.extend(decode_all(&list(&reply)?, |json| {
                self.adapter.comment(json, Some(number))
            })?);
            next = reply.next_query().filter(|next| *next != query);
        }
        Ok(comments)
    }

    /// Gives the comment's id.
    pub async fn post_comment(&mut self, number: i64, body: &str) -> Result<i64> {
        let (path, _) = self.adapter.thread(number);
        let answer = self
            .write(Call {
                method: Method::POST,
                path,
                body: json!({"body": body}),
            })
            .await?;
        answer["id"]
            .as_i64()
            .ok_or_else(|| Failure::transient("The tracker gave the comment no id."))
    }

    pub async fn edit_comment(&mut self, number: i64, comment: i64, body: &str) -> Result<()> {
        self.write(self.adapter.edit_comment(number, comment, body))
            .await
            .map(drop)
    }

    pub async fn add_label(&mut self, number: i64, label: &str) -> Result<()> {
        let answer = self.write(self.adapter.add_label(number, label)).await?;
        if let Some(create) = self.adapter.create_label(label, &answer) {
            self.write(create).await?;
            self.write(self.adapter.add_label(number, label)).await?;
        }
        Ok(())
    }

    pub async fn create_issue(&mut self, title: &str, body: &str) -> Result<Issue> {
        let body = self.adapter.new_issue(title, body);
        let answer = self
            .write(Call {
                method: Method::POST,
                path: "/issues".into(),
                body,
            })
            .await?;
        (self.adapter.issue(&answer)?)
            .ok_or_else(|| Failure::Refused("The tracker made no issue.".into()))
    }

    async fn installation_token(&mut self, app: &GithubApp, tokens: &Tokens) -> Result<String> {
        let sealed = &self.tracker.credential.clone().unwrap_or_default();
        if let Some(token) = tokens.get(sealed) {
            return Ok(token);
        }
        self.token = Some(app.jwt()?);
        let installation = unless_missing(self.get("/installation", "").await)?;
        let id = installation.and_then(|reply| parse(&reply).ok()?["id"].as_i64());
        let id = id.ok_or_else(|| {
            Failure::Refused("The app is not installed in this repository.".into())
        })?;
        let url = self.url(&format!("/app/installations/{id}/access_tokens"))?;
        let reply = self.send(Method::POST, &url, Some(&json!({}))).await?;
        let answer = parse(&self.successful(reply)?)?;
        let token = answer["token"]
            .as_str()
            .ok_or_else(|| Failure::transient("GitHub gave the app no token."))?;
        tokens.keep(sealed, token);
        Ok(token.to_owned())
    }

    async fn get(&mut self, path: &str, query: &str) -> Result<Reply> {
        let mut url = self.url(&format!("{}{path}", self.adapter.root(&self.tracker)))?;
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        for redirects in 0..=MOST_REDIRECTS {
            let reply = self.send(Method::GET, &url, None).await?;
            let Some(location) = reply
                .header("location")
                .filter(|_| reply.status.is_redirection())
            else {
                self.was_redirected = redirects > 0;
                return self.successful(reply);
            };
            let target = url
                .join(location)
                .ok()
                .filter(|target| target.origin() == url.origin());
            url = target.ok_or_else(|| {
                Failure::Refused(
                    "The server redirects to another host, where panicle sends no credentials."
                        .into(),
                )
            })?;
        }
        Err(Failure::Refused("The server redirects too often.".into()))
    }

    /// A write follows no redirect, which could lead to an issue in another repository.
    async fn write(&mut self, call: Call) -> Result<Value> {
        let url = self.url(&format!(
            "{}{}",
            self.adapter.root(&self.tracker),
            call.path
        ))?;
        let reply = self.send(call.method, &url, Some(&call.body)).await?;
        if reply.status.is_redirection() {
            return Err(Failure::Missing(
                "The issue or its repository has moved.".into(),
            ));
        }
        Ok(parse(&self.successful(reply)?).unwrap_or_default())
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{path}", self.tracker.api_url))
            .map_err(|_| Failure::Refused("The API address is not valid.".into()))
    }

    async fn send(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let mut request = self
            .http
            .request(method, url)?
            .header("accept", "application/json");
        if let Some(token) = &self.token {
            let (name, value) = self.adapter.authorization(token);
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| Failure::Refused("The token cannot be sent in a header.".into()))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        http::send(request).await
    }

    fn successful(&mut self, reply: Reply) -> Result<Reply> {
        self.rest = reply.wait_for_reset(RESERVED_PERCENT).unwrap_or_default();
        let outcome = reply.successful(self.token.as_deref().unwrap_or_default());
        if let Err(Failure::Limited { after, .. }) = &outcome {
            self.limited_until = Some(Utc::now() + *after);
        }
        outcome
    }
}

fn parse(reply: &Reply) -> Result<Value> {
    serde_json::from_slice(&reply.body)
        .map_err(|_| Failure::transient("The answer is not JSON. Check the API address."))
}

fn list(reply: &Reply) -> Result<Vec<Value>> {
    match parse(reply)? {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(Vec::new()),
        _ => Err(Failure::transient(
            "The answer is not a list. Check the API address.",
        )),
    }
}

fn decode_all<T>(page: &[Value], decode: impl Fn(&Value) -> Result<Option<T>>) -> Result<Vec<T>> {
    page.iter()
        .filter_map(|json| decode(json).transpose())
        .collect()
}
