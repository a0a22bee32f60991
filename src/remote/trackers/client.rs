//! The calls to one repository's API. Credentials go to the configured origin and nowhere else.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::adapter::{Adapter, Call, Repository};
use super::adapter_of;
use super::files::{Files, authorization};
use super::github_app::{GithubApp, Tokens};
use super::issue::{Comment, Issue};
use crate::model::{Tracker, web_address};
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::http::{self, Allowance, Http, Reply};

const MOST_REDIRECTS: usize = 3;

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
    /// By the last answer that told of it.
    pub allowance: Option<Allowance>,
    /// Set once the tracker has refused a call for its rate limit.
    pub limited_for: Option<Duration>,
    /// Whether `tracker` has an id, name and page that were just learnt.
    pub is_identified: bool,
    /// Whether the name is known to belong to the repository's id still.
    pub is_confirmed: bool,
    /// Whether the token is an app's, from an earlier session, and the tracker has refused it.
    pub is_app_token_stale: bool,
    has_kept_app_token: bool,
    was_redirected: bool,
}

pub struct Page<T> {
    pub items: T,
    /// With what `items` leaves out, such as pull requests.
    pub length: u64,
    pub next: Option<String>,
    pub etag: Option<String>,
    /// The page is as it was when it had the ETag that was sent. It has no items then.
    pub is_unchanged: bool,
}

impl Client {
    pub fn new(http: Http, tracker: Tracker) -> Self {
        Self {
            http,
            adapter: adapter_of(tracker.kind),
            tracker,
            token: None,
            allowance: None,
            limited_for: None,
            is_identified: false,
            is_confirmed: false,
            is_app_token_stale: false,
            has_kept_app_token: false,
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

    pub fn files(&self) -> Files<'_> {
        Files {
            http: &self.http,
            tracker: &self.tracker,
            token: self.token(),
        }
    }

    /// The time until the rate limit is renewed, if no more than `percent` of it is left.
    pub fn rest(&self, percent: i64) -> Duration {
        (self.allowance.and_then(|it| it.wait_if_only(percent))).unwrap_or_default()
    }

    /// Makes sure that paths lead to the repository with our id. After a rename, another one may
    /// have taken the name.
    pub async fn confirm(&mut self) -> Result<()> {
        let goes_by_name =
            (self.tracker.remote_id).is_some_and(|id| self.adapter.locate(id).is_some());
        if goes_by_name && !self.is_confirmed {
            self.try_to_identify().await?;
        }
        Ok(())
    }

    /// A token may reach the issues and not the repository, so it is no failure if that is hidden.
    pub async fn try_to_identify(&mut self) -> Result<()> {
        let etag = self.tracker.identity_etag.clone();
        match self.get_unless("", "", etag.as_deref()).await {
            Ok(reply) if reply.status == StatusCode::NOT_MODIFIED => {}
            Ok(reply) => drop(self.adopt(&reply).await?),
            Err(Failure::Missing(_)) => drop(unless_missing(self.find_by_id().await)?),
            Err(Failure::Refused(_)) if !self.is_app_token_stale => {}
            Err(other) => return Err(other),
        }
        self.is_confirmed = true;
        Ok(())
    }

    /// Learns the repository's id, present name and page.
    pub async fn identify(&mut self) -> Result<Repository> {
        match self.get("", "").await {
            Ok(reply) => self.adopt(&reply).await,
            Err(missing @ Failure::Missing(_)) => {
                unless_missing(self.find_by_id().await)?.ok_or(missing)
            }
            Err(other) => Err(other),
        }
    }

    async fn adopt(&mut self, reply: &Reply) -> Result<Repository> {
        let found = self.adapter.repository(&parse(reply)?)?;
        if self.is_another(found.id) {
            return unless_missing(self.find_by_id().await)?.ok_or_else(|| {
                Failure::Refused(
                    "Another repository has taken this name, and the one that was connected is deleted or hidden from the token.".into(),
                )
            });
        }
        self.learn(&found, reply.header("etag"));
        Ok(found)
    }

    async fn find_by_id(&mut self) -> Result<Repository> {
        let path = self
            .tracker
            .remote_id
            .and_then(|id| self.adapter.locate(id));
        let path = path.ok_or_else(|| Failure::Missing("There is no such repository.".into()))?;
        let reply = self.fetch(self.url(&path)?, None).await?;
        let found = self.adapter.repository(&parse(&reply)?)?;
        self.learn(&found, None);
        Ok(found)
    }

    fn learn(&mut self, found: &Repository, etag: Option<&str>) {
        let tracker = &mut self.tracker;
        tracker.remote_id = found.id.or(tracker.remote_id);
        tracker.remote_name =
            (found.name.clone()).filter(|name| tracker.kind.is_repository_name(name));
        tracker.web_url = found.web_url.as_deref().and_then(web_address);
        tracker.is_private = found.is_private;
        tracker.identity_etag = etag.map(str::to_owned);
        (self.is_identified, self.is_confirmed) = (true, true);
    }

    fn is_another(&self, id: Option<i64>) -> bool {
        (id.zip(self.tracker.remote_id)).is_some_and(|(theirs, ours)| theirs != ours)
    }

    /// Gitea's issues name their repository, which shows a rename in the middle of a listing.
    fn decode_issue(&self, json: &Value) -> Result<Option<Issue>> {
        if self.is_another(json["repository"]["id"].as_i64()) {
            return Err(Failure::transient(
                "Another repository has taken this name.",
            ));
        }
        self.adapter.issue(json)
    }

    pub fn issues_query(&self, since: Option<DateTime<Utc>>) -> String {
        self.adapter.issues_query(since)
    }

    /// `None` where there is no listing of all comments, but one for each issue.
    pub fn comments_query(&self, since: Option<DateTime<Utc>>) -> Option<String> {
        self.adapter.comments_query(since)
    }

    pub fn lists_comments(&self) -> bool {
        self.comments_query(None).is_some()
    }

    /// `query` is the first one, or the `next` of the page before.
    pub async fn issues(&mut self, query: &str, etag: Option<&str>) -> Result<Page<Vec<Issue>>> {
        let reply = self.get_unless("/issues", query, etag).await?;
        let page = list(&reply)?;
        let items = decode_all(&page, |json| self.decode_issue(json))?;
        let next = reply.next_query().filter(|next| next != query);
        Ok(Page::new(&reply, items, &page, next))
    }

    pub async fn comments(
        &mut self,
        query: &str,
        etag: Option<&str>,
    ) -> Result<Page<Vec<Comment>>> {
        let reply = self.get_unless("/issues/comments", query, etag).await?;
        let page = list(&reply)?;
        let items = decode_all(&page, |json| self.adapter.comment(json, None))?;
        let next =
            (self.adapter.next_comments_query(query, &reply, &page)).filter(|next| next != query);
        Ok(Page::new(&reply, items, &page, next))
    }

    /// None if it is deleted, moved away or a pull request.
    pub async fn issue(&mut self, number: i64) -> Result<Option<Issue>> {
        self.confirm().await?;
        let path = format!("/issues/{number}");
        let mut reply = unless_missing(self.get(&path, "").await)?;
        if reply.is_none() {
            // Lost access, or a proxy with nothing behind it, gives the same answer. So it counts
            // only right after the repository has answered.
            if self.identify().await?.are_issues_off {
                return Err(Failure::Refused(
                    "The repository's issues are switched off.".into(),
                ));
            }
            reply = unless_missing(self.get(&path, "").await)?;
        }
        let Some(reply) = reply else {
            return Ok(None);
        };
        let json = parse(&reply)?;
        if !self.was_redirected {
            return self.decode_issue(&json);
        }
        let issue = self.adapter.issue(&json)?;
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
        self.confirm().await?;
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

    /// False if the tracker has no such label, and has not made it.
    pub async fn add_label(&mut self, number: i64, label: &str) -> Result<bool> {
        let answer = self.write(self.adapter.add_label(number, label)).await?;
        Ok(self.adapter.create_label(label, &answer).is_none())
    }

    /// Adds a label, and first makes it if it is still missing.
    pub async fn add_new_label(&mut self, number: i64, label: &str) -> Result<()> {
        let answer = self.write(self.adapter.add_label(number, label)).await?;
        if let Some(create) = self.adapter.create_label(label, &answer) {
            self.write(create).await?;
            self.write(self.adapter.add_label(number, label)).await?;
        }
        Ok(())
    }

    pub async fn remove_label(&mut self, number: i64, label: &str) -> Result<()> {
        self.confirm().await?;
        let issue = parse(&self.get(&format!("/issues/{number}"), "").await?)?;
        if let Some(call) = self.adapter.remove_label(number, label, &issue) {
            self.write(call).await?;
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
            self.has_kept_app_token = true;
            return Ok(token);
        }
        self.token = Some(app.jwt()?);
        let mut installation = unless_missing(self.get("/installation", "").await)?;
        let by_id = self
            .tracker
            .remote_id
            .and_then(|id| self.adapter.locate(id));
        if let (None, Some(root)) = (&installation, by_id) {
            let url = self.url(&format!("{root}/installation"))?;
            installation = unless_missing(self.fetch(url, None).await)?;
        }
        let id = installation.and_then(|reply| parse(&reply).ok()?["id"].as_i64());
        let id = id.ok_or_else(|| {
            Failure::Refused("The app is not installed in this repository.".into())
        })?;
        let url = self.url(&format!("/app/installations/{id}/access_tokens"))?;
        let reply = self
            .send(Method::POST, &url, Some(&json!({})), None)
            .await?;
        let answer = parse(&self.successful(reply)?)?;
        let token = answer["token"]
            .as_str()
            .ok_or_else(|| Failure::transient("GitHub gave the app no token."))?;
        tokens.keep(sealed, token);
        Ok(token.to_owned())
    }

    async fn get(&mut self, path: &str, query: &str) -> Result<Reply> {
        self.get_unless(path, query, None).await
    }

    /// The answer is a 304 if it still has this ETag.
    async fn get_unless(&mut self, path: &str, query: &str, etag: Option<&str>) -> Result<Reply> {
        let mut url = self.url(&format!("{}{path}", self.adapter.root(&self.tracker)))?;
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        self.fetch(url, etag).await
    }

    async fn fetch(&mut self, mut url: Url, etag: Option<&str>) -> Result<Reply> {
        for redirects in 0..=MOST_REDIRECTS {
            let reply = self.send(Method::GET, &url, None, etag).await?;
            if etag.is_some() && reply.status == StatusCode::NOT_MODIFIED {
                self.allowance = reply.allowance().or(self.allowance);
                return Ok(reply);
            }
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
        self.confirm().await?;
        let url = self.url(&format!(
            "{}{}",
            self.adapter.root(&self.tracker),
            call.path
        ))?;
        let reply = self.send(call.method, &url, Some(&call.body), None).await?;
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

    async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Reply> {
        let mut request = self
            .http
            .request(method, url)?
            .header("accept", "application/json");
        if let Some(token) = &self.token {
            let (name, value) = authorization(self.tracker.kind, token)?;
            request = request.header(name, value);
        }
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        http::send(request).await
    }

    fn successful(&mut self, reply: Reply) -> Result<Reply> {
        self.allowance = reply.allowance().or(self.allowance);
        self.is_app_token_stale |=
            self.has_kept_app_token && reply.status == StatusCode::UNAUTHORIZED;
        let outcome = reply.successful(self.token.as_deref().unwrap_or_default());
        if let Err(Failure::Limited { after, .. }) = &outcome {
            self.limited_for = Some(*after);
        }
        outcome
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Page<U> {
        Page {
            items: change(self.items),
            length: self.length,
            next: self.next,
            etag: self.etag,
            is_unchanged: self.is_unchanged,
        }
    }

    fn new(reply: &Reply, items: T, raw: &[Value], next: Option<String>) -> Self {
        let is_unchanged = reply.status == StatusCode::NOT_MODIFIED;
        Self {
            items,
            length: raw.len() as u64,
            next: next.filter(|_| !is_unchanged),
            etag: reply.header("etag").map(str::to_owned),
            is_unchanged,
        }
    }
}

fn parse(reply: &Reply) -> Result<Value> {
    serde_json::from_slice(&reply.body)
        .map_err(|_| Failure::transient("The answer is not JSON. Check the API address."))
}

fn list(reply: &Reply) -> Result<Vec<Value>> {
    if reply.status == StatusCode::NOT_MODIFIED {
        return Ok(Vec::new());
    }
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
