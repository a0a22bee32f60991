//! GitHub and GitHub Enterprise Server.

use chrono::{DateTime, TimeDelta, Utc};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{
    Adapter, Call, Delivery, Repository, decode, has_hex_signature, header, time_parameter,
};
use super::issue::{Comment, Event, Issue, RawIssue, RawText, dates};
use super::paging::page_number;
use crate::model::{IssueState, Tracker};
use crate::remote::failure::Result;
use crate::remote::http::Reply;

/// Past this page, the listing of comments starts again from a later time, so that it never
/// depends on how deep the server lets page numbers go.
const DEEPEST_PAGE: u64 = 50;

pub const GITHUB_API: &str = "https://api.github.com";

/// The API of a site that GitHub itself runs, given the site's host.
pub fn hosted_github_api(host: &str) -> Option<String> {
    let host = host.strip_prefix("api.").unwrap_or(host);
    (host == "github.com" || host.ends_with(".ghe.com")).then(|| format!("https://api.{host}"))
}

pub struct Github;

#[derive(Deserialize)]
struct IssueJson {
    number: i64,
    title: Option<String>,
    body: Option<String>,
    html_url: Option<String>,
    state: Option<String>,
    state_reason: Option<String>,
    labels: Option<Vec<Value>>,
    milestone: Option<Value>,
    comments: Option<i64>,
    pull_request: Option<Value>,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
    closed_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct CommentJson {
    id: i64,
    body: Option<String>,
    html_url: Option<String>,
    issue_url: Option<String>,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct RepositoryJson {
    id: Option<i64>,
    full_name: Option<String>,
    html_url: Option<String>,
    private: Option<bool>,
    has_issues: Option<bool>,
}

/// The text of an issue or a comment. Only Gitea lists `assets`.
fn text_of(json: &Value, content: Option<String>) -> RawText {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let assets = json["assets"].as_array().into_iter().flatten();
    RawText {
        content,
        author: text(&json["user"]["login"]),
        assets: assets
            .filter_map(|it| text(&it["name"]).zip(text(&it["uuid"])))
            .collect(),
    }
}

pub fn close_reason(state_reason: &str) -> Option<IssueState> {
    match state_reason.to_ascii_lowercase().as_str() {
        "completed" => Some(IssueState::Completed),
        "duplicate" => Some(IssueState::Duplicate),
        "not_planned" => Some(IssueState::NotPlanned),
        _ => None,
    }
}

impl Github {
    /// Gitea sends the same payloads under other headers.
    pub(super) fn read_event(&self, name: Option<&str>, json: &Value) -> Result<Option<Delivery>> {
        let (name, action) = (
            name.unwrap_or_default(),
            json["action"].as_str().unwrap_or_default(),
        );
        // These show an issue without its state.
        let is_partial = matches!(action, "pinned" | "unpinned");
        if !matches!(name, "issues" | "issue_comment") || is_partial || json["is_pull"] == true {
            return Ok(None);
        }
        let Some(issue) = self.issue(&json["issue"])? else {
            return Ok(None);
        };
        let number = issue.facts.number;
        let event = match (name, action) {
            ("issues", "opened") => Event::IssueOpened(issue),
            ("issues", "deleted" | "transferred") => Event::IssueRemoved { number },
            ("issues", _) => Event::IssueChanged(issue),
            _ => match (self.comment(&json["comment"], Some(number))?, action) {
                (None, _) => return Ok(None),
                (Some(comment), "created") => Event::CommentCreated(issue, comment),
                (Some(comment), "deleted") => Event::CommentRemoved(issue, comment.id),
                (Some(comment), _) => Event::CommentChanged(issue, comment),
            },
        };
        Ok(Some(Delivery {
            repository: self.repository(&json["repository"]).ok(),
            event,
        }))
    }
}

impl Adapter for Github {
    fn authorization(&self, token: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {token}"))
    }

    fn root(&self, tracker: &Tracker) -> String {
        format!("/repos/{}", tracker.name())
    }

    fn issues_query(&self, since: Option<DateTime<Utc>>) -> String {
        // By creation, since that order does not shift while we page.
        format!(
            "state=all&sort=created&direction=asc&per_page=100{}",
            time_parameter("since", since)
        )
    }

    fn comments_query(&self, since: Option<DateTime<Utc>>) -> Option<String> {
        Some(format!(
            "sort=updated&direction=asc&per_page=100{}",
            time_parameter("since", since)
        ))
    }

    fn next_comments_query(&self, query: &str, reply: &Reply, page: &[Value]) -> Option<String> {
        let next = reply.next_query()?;
        let updated = |comment: Option<&Value>| {
            comment?["updated_at"]
                .as_str()?
                .parse::<DateTime<Utc>>()
                .ok()
        };
        match (updated(page.first()), updated(page.last())) {
            (Some(first), Some(last)) if first < last && page_number(query) >= DEEPEST_PAGE => {
                self.comments_query(Some(last - TimeDelta::seconds(1)))
            }
            _ => Some(next),
        }
    }

    fn thread(&self, number: i64) -> (String, &'static str) {
        (format!("/issues/{number}/comments"), "per_page=100")
    }

    fn repository(&self, json: &Value) -> Result<Repository> {
        let RepositoryJson {
            id,
            full_name,
            html_url,
            private,
            has_issues,
        } = decode(json)?;
        Ok(Repository {
            id,
            name: full_name,
            web_url: html_url,
            is_private: private == Some(true),
            are_issues_off: has_issues == Some(false),
        })
    }

    fn issue(&self, json: &Value) -> Result<Option<Issue>> {
        let issue: IssueJson = decode(json)?;
        if issue.pull_request.is_some() {
            return Ok(None);
        }
        let name = |label: &Value| Some(label.as_str().or(label["name"].as_str())?.to_owned());
        Ok(Some(Issue::from(RawIssue {
            number: issue.number,
            title: issue.title.unwrap_or_default(),
            body: text_of(json, issue.body),
            url: issue.html_url,
            is_closed: issue.state.as_deref() == Some("closed"),
            reason: issue.state_reason.as_deref().and_then(close_reason),
            labels: issue.labels.iter().flatten().filter_map(name).collect(),
            milestone: issue
                .milestone
                .and_then(|milestone| Some(milestone["title"].as_str()?.to_owned())),
            comment_count: issue.comments,
            created_at: issue.created_at,
            updated_at: issue.updated_at,
            closed_at: issue.closed_at,
            ..RawIssue::default()
        })))
    }

    fn comment(&self, json: &Value, number: Option<i64>) -> Result<Option<Comment>> {
        let comment: CommentJson = decode(json)?;
        let page = comment.html_url.as_deref().unwrap_or_default();
        let is_on_pull = matches!(page.rsplit('/').nth(1), Some("pull" | "pulls"));
        let of_url = || {
            comment
                .issue_url
                .as_deref()?
                .rsplit('/')
                .next()?
                .parse()
                .ok()
        };
        let Some(number) = number.or_else(of_url).filter(|_| !is_on_pull) else {
            return Ok(None);
        };
        let (created_at, updated_at) = dates(comment.created_at, comment.updated_at);
        Ok(Some(Comment {
            number,
            id: comment.id,
            text: text_of(json, comment.body).into(),
            anchor: format!("issuecomment-{}", comment.id),
            created_at,
            updated_at,
        }))
    }

    fn edit_comment(&self, _number: i64, comment: i64, body: &str) -> Call {
        Call {
            method: Method::PATCH,
            path: format!("/issues/comments/{comment}"),
            body: json!({"body": body}),
        }
    }

    fn add_label(&self, number: i64, label: &str) -> Call {
        Call {
            method: Method::POST,
            path: format!("/issues/{number}/labels"),
            body: json!({"labels": [label]}),
        }
    }

    fn remove_label(&self, number: i64, label: &str, issue: &Value) -> Option<Call> {
        let is_it = |it: &&str| it.eq_ignore_ascii_case(label);
        let mut labels = issue["labels"].as_array()?.iter();
        let name = labels.find_map(|it| it["name"].as_str().filter(is_it))?;
        Some(Call {
            method: Method::DELETE,
            path: format!(
                "/issues/{number}/labels/{}",
                utf8_percent_encode(name, NON_ALPHANUMERIC)
            ),
            body: json!({}),
        })
    }

    fn new_issue(&self, title: &str, body: &str) -> Value {
        json!({"title": title, "body": body})
    }

    fn is_signed(&self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        has_hex_signature(header(headers, &["x-hub-signature-256"]), body, secret)
    }

    fn delivery_header(&self) -> &'static str {
        "x-github-delivery"
    }

    fn delivery(&self, headers: &HeaderMap, json: &Value) -> Result<Option<Delivery>> {
        self.read_event(header(headers, &["x-github-event"]), json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_that_github_runs_has_its_api_on_a_host_of_its_own() {
        assert_eq!(hosted_github_api("github.com").unwrap(), GITHUB_API);
        for host in ["acme.ghe.com", "api.acme.ghe.com"] {
            assert_eq!(hosted_github_api(host).unwrap(), "https://api.acme.ghe.com");
        }
        assert_eq!(hosted_github_api("github.example.test"), None);
    }

    /// `.ci/run` fetches the package and runs this.
    #[test]
    #[ignore = "needs PANICLE_TEST_OCTOKIT_EXAMPLES, the folder of npm's @octokit/webhooks-examples"]
    fn reads_every_published_webhook_example() {
        let folder = std::env::var("PANICLE_TEST_OCTOKIT_EXAMPLES").unwrap();
        let (mut read, mut ignored) = (0, 0);
        for entry in std::fs::read_dir(folder).unwrap() {
            let Ok(index) = std::fs::read(entry.unwrap().path().join("index.json")) else {
                continue;
            };
            for webhook in serde_json::from_slice::<Vec<Value>>(&index).unwrap() {
                let name = webhook["name"].as_str().unwrap();
                for payload in webhook["examples"].as_array().unwrap() {
                    match Github.read_event(Some(name), payload).unwrap() {
                        Some(delivery) => {
                            check(name, payload, delivery);
                            read += 1;
                        }
                        None => {
                            let is_about_pin = payload["action"]
                                .as_str()
                                .is_some_and(|it| it.ends_with("pinned"));
                            let is_pull = payload["issue"]["pull_request"].is_object();
                            assert!(
                                !matches!(name, "issues" | "issue_comment")
                                    || is_about_pin
                                    || is_pull
                            );
                            ignored += 1;
                        }
                    }
                }
            }
        }
        println!("{read} payloads read, {ignored} ignored");
        assert!(read >= 30 && ignored > read);
    }

    fn check(name: &str, payload: &Value, Delivery { repository, event }: Delivery) {
        assert_eq!(repository.unwrap().id, payload["repository"]["id"].as_i64());
        assert_eq!(payload["issue"]["number"], event.number());
        let issue = match (name, payload["action"].as_str().unwrap(), event) {
            ("issues", "deleted" | "transferred", Event::IssueRemoved { .. }) => return,
            ("issues", "opened", Event::IssueOpened(issue)) => issue,
            ("issues", action, Event::IssueChanged(issue))
                if action != "opened" && action != "deleted" =>
            {
                issue
            }
            ("issue_comment", "deleted", Event::CommentRemoved(issue, id)) => {
                assert_eq!(payload["comment"]["id"], id);
                issue
            }
            ("issue_comment", "created", Event::CommentCreated(issue, comment))
            | ("issue_comment", "edited", Event::CommentChanged(issue, comment)) => {
                assert_eq!(payload["comment"]["body"], comment.text.content);
                issue
            }
            (_, action, event) => panic!("{name}.{action} was read as {event:?}"),
        };
        let json = &payload["issue"];
        assert_eq!(json["title"], issue.facts.title);
        assert_eq!(
            json["body"].as_str().unwrap_or_default(),
            issue.body.content
        );
        assert_eq!(json["html_url"].as_str(), issue.facts.url.as_deref());
        assert_eq!(
            json["state"] == "open",
            issue.facts.state == IssueState::Open
        );
        assert_eq!(json["updated_at"], json!(issue.facts.updated_at));
    }
}
