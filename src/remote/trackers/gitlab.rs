//! GitLab, hosted or self-managed.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, NaiveDateTime, Utc};
use regex::Regex;
use reqwest::Method;
use reqwest::header::HeaderMap;
use ring::hmac;
use serde::Deserialize;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::adapter::{Adapter, Call, Delivery, Repository, decode, header, time_parameter};
use super::issue::{Comment, Event, Issue, RawIssue, RawText, dates};
use crate::model::{IssueState, Tracker};
use crate::remote::failure::Result;

pub struct Gitlab;

/// As the API or a webhook gives it.
#[derive(Deserialize)]
struct IssueJson {
    iid: i64,
    title: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    url: Option<String>,
    state: Option<String>,
    confidential: Option<bool>,
    labels: Option<Vec<Value>>,
    milestone: Option<Value>,
    milestone_id: Option<i64>,
    moved_to_id: Option<i64>,
    duplicated_to_id: Option<i64>,
    #[serde(rename = "_links")]
    links: Option<Value>,
    user_notes_count: Option<i64>,
    #[serde(flatten)]
    author: Author,
    created_at: Option<Time>,
    updated_at: Option<Time>,
    closed_at: Option<Time>,
}

#[derive(Deserialize)]
struct NoteJson {
    id: i64,
    body: Option<String>,
    note: Option<String>,
    #[serde(flatten)]
    author: Author,
    system: Option<bool>,
    internal: Option<bool>,
    confidential: Option<bool>,
    created_at: Option<Time>,
    updated_at: Option<Time>,
}

#[derive(Deserialize)]
struct ProjectJson {
    id: Option<i64>,
    path_with_namespace: Option<String>,
    web_url: Option<String>,
    visibility: Option<String>,
    issues_enabled: Option<bool>,
}

/// The API gives `author`, and a webhook `author_id`.
#[derive(Deserialize)]
struct Author {
    author: Option<Value>,
    author_id: Option<i64>,
}

/// A webhook writes out the address of each uploaded picture, which would look like an edit.
fn text_of(content: Option<String>, by: Author) -> RawText {
    static PICTURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(!\[[^\]]*\]\()https?://[^\s()]*?(/uploads/[0-9a-f]{32}/)")
            .expect("the pattern is valid")
    });
    let author = by.author_id.or_else(|| by.author?["id"].as_i64());
    RawText {
        content: content.map(|it| PICTURE.replace_all(&it, "$1$2").into_owned()),
        author: author.map(|id| id.to_string()),
        assets: Vec::new(),
    }
}

/// Webhooks may write `2017-09-15 16:50:55 UTC`, or an offset in the place of `UTC`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Time(DateTime<Utc>);

impl TryFrom<String> for Time {
    type Error = chrono::ParseError;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        let in_utc =
            |_| NaiveDateTime::parse_from_str(&text, "%F %T UTC").map(|time| time.and_utc());
        text.parse().or_else(in_utc).map(Self)
    }
}

fn time(time: Option<Time>) -> Option<DateTime<Utc>> {
    time.map(|time| time.0)
}

impl From<IssueJson> for Issue {
    fn from(issue: IssueJson) -> Self {
        let title = |it: &Value| Some(it.as_str().or(it["title"].as_str())?.to_owned());
        // A moved issue lives on elsewhere, so its closing fixes nothing.
        let is_duplicate = issue.moved_to_id.or(issue.duplicated_to_id).is_some()
            || issue
                .links
                .is_some_and(|links| links["closed_as_duplicate_of"].is_string());
        Self::from(RawIssue {
            number: issue.iid,
            title: issue.title.unwrap_or_default(),
            body: text_of(issue.description, issue.author),
            url: issue.web_url.or(issue.url),
            is_closed: issue.state.as_deref() == Some("closed"),
            reason: is_duplicate.then_some(IssueState::Duplicate),
            labels: issue.labels.iter().flatten().filter_map(title).collect(),
            has_unnamed_milestone: issue.milestone.is_none() && issue.milestone_id.is_some(),
            milestone: issue.milestone.as_ref().and_then(title),
            is_confidential: issue.confidential.unwrap_or(false),
            comment_count: issue.user_notes_count,
            created_at: time(issue.created_at),
            updated_at: time(issue.updated_at),
            closed_at: time(issue.closed_at),
        })
    }
}

impl Adapter for Gitlab {
    fn authorization(&self, token: &str) -> (&'static str, String) {
        ("private-token", token.to_owned())
    }

    /// By id once that is known, since a write to a renamed project's old path is refused.
    fn root(&self, tracker: &Tracker) -> String {
        match tracker.remote_id {
            Some(id) => format!("/projects/{id}"),
            None => format!("/projects/{}", tracker.name().replace('/', "%2F")),
        }
    }

    fn locate(&self, _id: i64) -> Option<String> {
        None
    }

    /// A server that has no keyset paging for issues numbers its pages, and `Link` says which.
    fn issues_query(&self, since: Option<DateTime<Utc>>) -> String {
        format!(
            "scope=all&pagination=keyset&order_by=created_at&sort=asc&per_page=100{}",
            time_parameter("updated_after", since)
        )
    }

    fn comments_query(&self, _since: Option<DateTime<Utc>>) -> Option<String> {
        None
    }

    fn thread(&self, number: i64) -> (String, &'static str) {
        (
            format!("/issues/{number}/notes"),
            "order_by=created_at&sort=asc&per_page=100",
        )
    }

    fn repository(&self, json: &Value) -> Result<Repository> {
        let ProjectJson {
            id,
            path_with_namespace,
            web_url,
            visibility,
            issues_enabled,
        } = decode(json)?;
        Ok(Repository {
            id,
            name: path_with_namespace,
            is_private: visibility.as_deref() == Some("private"),
            are_issues_off: issues_enabled == Some(false),
            web_url,
        })
    }

    fn issue(&self, json: &Value) -> Result<Option<Issue>> {
        Ok(Some(decode::<IssueJson>(json)?.into()))
    }

    fn comment(&self, json: &Value, number: Option<i64>) -> Result<Option<Comment>> {
        let note: NoteJson = decode(json)?;
        let is_public = ![note.system, note.internal, note.confidential].contains(&Some(true));
        let (created_at, updated_at) = dates(time(note.created_at), time(note.updated_at));
        Ok(number.filter(|_| is_public).map(|number| Comment {
            number,
            id: note.id,
            text: text_of(note.body.or(note.note), note.author).into(),
            anchor: format!("note_{}", note.id),
            created_at,
            updated_at,
        }))
    }

    fn edit_comment(&self, number: i64, comment: i64, body: &str) -> Call {
        Call {
            method: Method::PUT,
            path: format!("/issues/{number}/notes/{comment}"),
            body: json!({"body": body}),
        }
    }

    fn add_label(&self, number: i64, label: &str) -> Call {
        Call {
            method: Method::PUT,
            path: format!("/issues/{number}"),
            body: json!({"add_labels": label}),
        }
    }

    fn remove_label(&self, number: i64, label: &str, issue: &Value) -> Option<Call> {
        issue["labels"].as_array()?.iter().find(|it| *it == label)?;
        Some(Call {
            method: Method::PUT,
            path: format!("/issues/{number}"),
            body: json!({"remove_labels": label}),
        })
    }

    fn new_issue(&self, title: &str, body: &str) -> Value {
        json!({"title": title, "description": body})
    }

    fn new_issue_form(&self) -> (&'static str, [&'static str; 2]) {
        ("/-/issues/new", ["issue[title]", "issue[description]"])
    }

    fn is_signed(&self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        let token = headers.get("x-gitlab-token");
        token.is_some_and(|token| token.as_bytes().ct_eq(secret.as_bytes()).into())
            || has_signature(headers, body, secret).unwrap_or(false)
    }

    fn delivery_header(&self) -> &'static str {
        "idempotency-key"
    }

    fn delivery(&self, _headers: &HeaderMap, json: &Value) -> Result<Option<Delivery>> {
        let subject = &json["object_attributes"];
        let action = subject["action"].as_str();
        let is_confidential = json["event_type"]
            .as_str()
            .is_some_and(|it| it.starts_with("confidential"));
        let read_issue = |attributes: &Value| -> Result<Issue> {
            let mut issue: IssueJson = decode(attributes)?;
            issue.labels = issue.labels.or(json["labels"].as_array().cloned());
            issue.confidential = issue.confidential.or(Some(is_confidential));
            let of_project = |page| format!("{page}/-/issues/{}", issue.iid);
            issue.url = issue
                .url
                .or(json["project"]["web_url"].as_str().map(of_project));
            Ok(issue.into())
        };
        let event = match json["object_kind"].as_str() {
            Some("issue") if action == Some("open") => Event::IssueOpened(read_issue(subject)?),
            Some("issue") => Event::IssueChanged(read_issue(subject)?),
            Some("note") if subject["noteable_type"] == "Issue" => {
                let issue = read_issue(&json["issue"])?;
                // A confidential note on an ordinary issue is an internal one.
                let is_internal = is_confidential && !issue.facts.is_confidential;
                match self
                    .comment(subject, Some(issue.facts.number))?
                    .filter(|_| !is_internal)
                {
                    None => return Ok(None),
                    Some(comment) if action == Some("update") => {
                        Event::CommentChanged(issue, comment)
                    }
                    Some(comment) => Event::CommentCreated(issue, comment),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Delivery {
            repository: self.repository(&json["project"]).ok(),
            event,
        }))
    }
}

/// A signing token signs as Standard Webhooks lays down.
fn has_signature(headers: &HeaderMap, body: &[u8], secret: &str) -> Option<bool> {
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?,
    );
    let (id, timestamp) = (
        header(headers, &["webhook-id"])?,
        header(headers, &["webhook-timestamp"])?,
    );
    let signed = [format!("{id}.{timestamp}.").as_bytes(), body].concat();
    let signatures = header(headers, &["webhook-signature"])?.split(' ').take(4);
    let mut tags = signatures.filter_map(|text| STANDARD.decode(text.strip_prefix("v1,")?).ok());
    Some(tags.any(|tag| hmac::verify(&key, &signed, &tag).is_ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_of_time() {
        for text in [
            "2017-09-15 16:50:55 UTC",
            "2017-09-15 18:50:55 +0200",
            "2017-09-15T16:50:55.000Z",
        ] {
            let Time(time) = Time::try_from(text.to_owned()).unwrap();
            assert_eq!(time.to_rfc3339(), "2017-09-15T16:50:55+00:00");
        }
    }

    #[test]
    fn a_signing_token_covers_the_id_the_time_and_the_body() {
        let secret = format!("whsec_{}", STANDARD.encode("key"));
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"key"), b"id.17.{}");
        let mut headers = HeaderMap::new();
        headers.insert("webhook-id", "id".parse().unwrap());
        headers.insert("webhook-timestamp", "17".parse().unwrap());
        headers.insert(
            "webhook-signature",
            format!("v1,{}", STANDARD.encode(tag)).parse().unwrap(),
        );
        assert!(Gitlab.is_signed(&headers, b"{}", &secret));
        assert!(!Gitlab.is_signed(&headers, b"{ }", &secret));
    }
}
