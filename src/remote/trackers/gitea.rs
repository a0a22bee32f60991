//! Gitea and Forgejo, which follow GitHub's paths and JSON but for what is here.

use chrono::{DateTime, Utc};
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::adapter::{
    Adapter, Call, Delivery, Repository, has_hex_signature, header, time_parameter,
};
use super::github::Github;
use super::issue::{Comment, Issue};
use super::paging::page_number;
use crate::model::Tracker;
use crate::remote::failure::Result;
use crate::remote::http::Reply;

pub struct Gitea;

impl Adapter for Gitea {
    fn authorization(&self, token: &str) -> (&'static str, String) {
        ("authorization", format!("token {token}"))
    }

    fn root(&self, tracker: &Tracker) -> String {
        Github.root(tracker)
    }

    fn issues_query(&self, since: Option<DateTime<Utc>>) -> String {
        format!(
            "state=all&type=issues&limit=50{}&page=1",
            time_parameter("since", since)
        )
    }

    fn comments_query(&self, since: Option<DateTime<Utc>>) -> Option<String> {
        Some(format!("limit=50{}&page=1", time_parameter("since", since)))
    }

    /// This listing has no `Link`, and the server may lower `limit`, so only an empty page ends it.
    fn next_comments_query(&self, query: &str, _reply: &Reply, page: &[Value]) -> Option<String> {
        let (rest, _) = query.rsplit_once("&page=").filter(|_| !page.is_empty())?;
        Some(format!("{rest}&page={}", page_number(query) + 1))
    }

    fn thread(&self, number: i64) -> (String, &'static str) {
        (format!("/issues/{number}/comments"), "")
    }

    fn repository(&self, json: &Value) -> Result<Repository> {
        Github.repository(json)
    }

    fn issue(&self, json: &Value) -> Result<Option<Issue>> {
        Github.issue(json)
    }

    fn comment(&self, json: &Value, number: Option<i64>) -> Result<Option<Comment>> {
        Github.comment(json, number)
    }

    fn edit_comment(&self, number: i64, comment: i64, body: &str) -> Call {
        Github.edit_comment(number, comment, body)
    }

    fn add_label(&self, number: i64, label: &str) -> Call {
        Github.add_label(number, label)
    }

    /// An unknown label is skipped without an error.
    fn create_label(&self, label: &str, answer: &Value) -> Option<Call> {
        let is_there = answer
            .as_array()?
            .iter()
            .any(|added| added["name"] == label);
        (!is_there).then(|| Call {
            method: Method::POST,
            path: "/labels".into(),
            body: json!({"name": label, "color": "#cccccc"}),
        })
    }

    fn remove_label(&self, number: i64, label: &str, issue: &Value) -> Option<Call> {
        let mut labels = issue["labels"].as_array()?.iter();
        let id = labels.find(|it| it["name"] == label)?["id"].as_i64()?;
        Some(Call {
            method: Method::DELETE,
            path: format!("/issues/{number}/labels/{id}"),
            body: json!({}),
        })
    }

    fn new_issue(&self, title: &str, body: &str) -> Value {
        Github.new_issue(title, body)
    }

    fn is_signed(&self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        let names = [
            "x-gitea-signature",
            "x-forgejo-signature",
            "x-hub-signature-256",
        ];
        has_hex_signature(header(headers, &names), body, secret)
    }

    fn delivery_header(&self) -> &'static str {
        "x-gitea-delivery"
    }

    fn delivery(&self, headers: &HeaderMap, json: &Value) -> Result<Option<Delivery>> {
        Github.read_event(
            header(
                headers,
                &["x-gitea-event", "x-forgejo-event", "x-github-event"],
            ),
            json,
        )
    }
}
