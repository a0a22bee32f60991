//! Reads issues and comments.

use chrono::{DateTime, Utc};
use reqwest::StatusCode;
use serde_json::Value;

use super::Client;
use super::transport::parse;
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::http::Reply;
use crate::remote::trackers::issue::{Comment, Issue};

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

    /// Gitea's issues name their repository, which shows a rename in the middle of a listing.
    fn decode_issue(&self, json: &Value) -> Result<Option<Issue>> {
        if self.is_another(json["repository"]["id"].as_i64()) {
            return Err(Failure::transient(
                "Another repository has taken this name.",
            ));
        }
        self.adapter.issue(json)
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
