//! What differs between trackers: paths, JSON and signatures. Adapters make no calls.

use chrono::{DateTime, SecondsFormat, Utc};
use reqwest::Method;
use reqwest::header::HeaderMap;
use ring::hmac;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::issue::{Comment, Event, Issue};
use crate::model::Tracker;
use crate::remote::failure::{Failure, Result};
use crate::remote::http::Reply;

pub struct Repository {
    pub id: Option<i64>,
    pub name: Option<String>,
    pub web_url: Option<String>,
    pub is_private: bool,
    pub are_issues_off: bool,
}

/// A webhook's payload.
pub struct Delivery {
    pub repository: Option<Repository>,
    pub event: Event,
}

/// A write, with a path below the repository's.
pub struct Call {
    pub method: Method,
    pub path: String,
    pub body: Value,
}

pub trait Adapter: Sync {
    /// The header that carries a token.
    fn authorization(&self, token: &str) -> (&'static str, String);

    /// The repository's path below the API address.
    fn root(&self, tracker: &Tracker) -> String;

    /// The path that gives a repository by its id, where [`Adapter::root`] goes by its name.
    fn locate(&self, id: i64) -> Option<String> {
        Some(format!("/repositories/{id}"))
    }

    /// The query of the first page of `/issues`.
    fn issues_query(&self, since: Option<DateTime<Utc>>) -> String;

    /// The query of the first page of `/issues/comments`, where the tracker has that listing.
    fn comments_query(&self, since: Option<DateTime<Utc>>) -> Option<String>;

    /// The query that follows a page of that listing.
    fn next_comments_query(&self, _query: &str, reply: &Reply, _page: &[Value]) -> Option<String> {
        reply.next_query()
    }

    /// The path of one issue's comments, and the query of their first page.
    fn thread(&self, number: i64) -> (String, &'static str);

    fn repository(&self, json: &Value) -> Result<Repository>;

    /// None for a pull request.
    fn issue(&self, json: &Value) -> Result<Option<Issue>>;

    /// None for what is no public comment on an issue. `number` is the issue's, if known.
    fn comment(&self, json: &Value, number: Option<i64>) -> Result<Option<Comment>>;

    fn edit_comment(&self, number: i64, comment: i64, body: &str) -> Call;

    fn add_label(&self, number: i64, label: &str) -> Call;

    /// What makes the label, if `answer` to [`Adapter::add_label`] shows that there is none.
    fn create_label(&self, _label: &str, _answer: &Value) -> Option<Call> {
        None
    }

    /// `None` if the issue, given as its JSON, does not have the label.
    fn remove_label(&self, number: i64, label: &str, issue: &Value) -> Option<Call>;

    fn new_issue(&self, title: &str, body: &str) -> Value;

    /// The path, below the repository's page, of the form for a new issue, and its two fields.
    fn new_issue_form(&self) -> (&'static str, [&'static str; 2]) {
        ("/issues/new", ["title", "body"])
    }

    fn is_signed(&self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool;

    /// The header that stays the same when a delivery is repeated.
    fn delivery_header(&self) -> &'static str;

    /// None for an event that is of no interest.
    fn delivery(&self, headers: &HeaderMap, json: &Value) -> Result<Option<Delivery>>;
}

/// The error names the field but not its value, which could be a report's text.
pub fn decode<T: DeserializeOwned>(json: &Value) -> Result<T> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let cause = error.inner().to_string();
        let cause = if cause.starts_with("missing field") {
            &cause
        } else {
            "an unexpected value"
        };
        Failure::Refused(format!(
            "The tracker's JSON has, at `{}`, {cause}.",
            error.path()
        ))
    })
}

pub(super) fn header<'a>(headers: &'a HeaderMap, names: &[&str]) -> Option<&'a str> {
    names
        .iter()
        .find_map(|name| headers.get(*name)?.to_str().ok())
}

/// Compares in constant time.
pub(super) fn has_hex_signature(signature: Option<&str>, body: &[u8], secret: &str) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let tag =
        signature.and_then(|text| hex::decode(text.strip_prefix("sha256=").unwrap_or(text)).ok());
    tag.is_some_and(|tag| hmac::verify(&key, body, &tag).is_ok())
}

/// `&name=TIME`, or nothing.
pub(super) fn time_parameter(name: &str, moment: Option<DateTime<Utc>>) -> String {
    let moment = moment.map(|moment| moment.to_rfc3339_opts(SecondsFormat::Secs, true));
    moment
        .map(|moment| format!("&{name}={moment}"))
        .unwrap_or_default()
}
