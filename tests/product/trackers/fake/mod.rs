//! GitHub's and GitLab's issue APIs on loopback, as their published descriptions give them.

mod routes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::http::HeaderMap;
use chrono::{DateTime, SubsecRound, Utc};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub const TOKEN: &str = "made-up-tracker-token";
pub const REPOSITORY: &str = "acme/shop";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flavour {
    #[default]
    Github,
    Gitlab,
}

#[derive(Clone, Default)]
pub struct Issue {
    pub number: i64,
    pub body: String,
    /// GitHub's `state_reason`, or empty for a closing without one.
    pub closed_as: Option<&'static str>,
    pub labels: Vec<String>,
    pub milestone: Option<&'static str>,
    pub is_confidential: bool,
    pub is_pull: bool,
    pub title: Option<&'static str>,
    /// Any page that would list it fails.
    pub breaks_listing: bool,
    /// What asking for it gives once it is deleted or transferred.
    pub gone_with: Option<u16>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Default)]
pub struct Comment {
    pub id: i64,
    pub number: i64,
    pub body: String,
    pub is_internal: bool,
    pub is_from_api: bool,
    /// Else it is by the author of all issues, or through the API.
    pub is_by_stranger: bool,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// Spoils the next request whose `METHOD URI` holds `when`.
#[derive(Default)]
pub struct Fault {
    pub when: &'static str,
    /// 0 never answers.
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// The request takes effect all the same.
    pub is_late: bool,
}

/// Served at a path of its own, to anyone.
#[derive(Clone)]
pub enum File {
    Bytes(Vec<u8>),
    /// Sent in pieces for ever, with no length.
    Endless,
    Redirect(String),
}

pub struct Request {
    pub line: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Default)]
pub struct World {
    pub flavour: Flavour,
    pub url: String,
    /// Where `Link` headers point, if not here.
    pub link_origin: Option<String>,
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    pub faults: Vec<Fault>,
    pub requests: Vec<Request>,
    pub files: HashMap<String, File>,
    /// The longest page, if not a tiny one.
    pub page_size: Option<usize>,
    /// The rate limit and what is left of it. A 304 costs nothing, if the call has the token.
    pub allowance: Option<(i64, i64)>,
    pub allows_anonymous: bool,
    pub is_private: bool,
    pub are_issues_off: bool,
    /// The repository's name since another, empty one has taken the usual name.
    pub new_name: Option<&'static str>,
    /// How many answers were 304.
    pub unchanged_count: usize,
    comment_count: i64,
}

pub struct Fake {
    pub url: String,
    world: Arc<Mutex<World>>,
    task: JoinHandle<()>,
}

impl Fake {
    pub async fn start(flavour: Flavour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let world = Arc::new(Mutex::new(World {
            flavour,
            url: url.clone(),
            ..World::default()
        }));
        let router = axum::Router::new()
            .fallback(routes::handle)
            .with_state(world.clone());
        let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, world, task }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(0)
}

/// A day in January 2020.
pub fn day(day: i64) -> DateTime<Utc> {
    "2019-12-31T12:00:00Z".parse::<DateTime<Utc>>().unwrap() + chrono::TimeDelta::days(day)
}

impl World {
    pub fn open(&mut self, body: &str) -> &mut Issue {
        let (number, body) = (self.issues.len() as i64 + 1, body.to_owned());
        self.issues.push(Issue {
            number,
            body,
            created_at: now(),
            updated_at: now(),
            ..Issue::default()
        });
        self.issue(number)
    }

    /// An issue from the day in January 2020 that has its number.
    pub fn open_long_ago(&mut self, body: &str) -> &mut Issue {
        let issue = self.open(body);
        (issue.created_at, issue.updated_at) = (day(issue.number), day(issue.number));
        issue
    }

    pub fn issue(&mut self, number: i64) -> &mut Issue {
        &mut self.issues[number as usize - 1]
    }

    pub fn change(&mut self, number: i64) -> &mut Issue {
        let issue = self.issue(number);
        issue.updated_at = issue.updated_at.max(now());
        issue
    }

    pub fn comment(&mut self, number: i64, body: &str) -> &mut Comment {
        self.comment_count += 1;
        let (id, body) = (1000 + self.comment_count, body.to_owned());
        self.change(number);
        self.comments.push(Comment {
            id,
            number,
            body,
            created_at: now(),
            updated_at: now(),
            ..Comment::default()
        });
        self.comments.last_mut().unwrap()
    }

    /// What was posted on an issue through the API.
    pub fn answers(&self, number: i64) -> Vec<String> {
        let own = self
            .comments
            .iter()
            .filter(|comment| comment.is_from_api && comment.number == number);
        own.map(|comment| comment.body.clone()).collect()
    }

    pub fn count(&self, part: &str) -> usize {
        self.requests
            .iter()
            .filter(|request| request.line.contains(part))
            .count()
    }

    pub fn writes(&self) -> usize {
        self.requests.len() - self.count("GET ")
    }

    pub fn api_url(&self) -> String {
        match self.flavour {
            Flavour::Github => format!("{}/api/v3", self.url),
            Flavour::Gitlab => format!("{}/api/v4", self.url),
        }
    }

    pub fn name(&self) -> &'static str {
        self.new_name.unwrap_or(REPOSITORY)
    }

    pub fn repository_json(&self) -> Value {
        let (name, has_issues) = (self.name(), !self.are_issues_off);
        let page = format!("{}/{name}", self.url);
        match self.flavour {
            Flavour::Github => {
                json!({"id": 77, "full_name": name, "html_url": page, "private": self.is_private, "has_issues": has_issues})
            }
            Flavour::Gitlab => {
                json!({"id": 77, "path_with_namespace": name, "web_url": page, "issues_enabled": has_issues})
            }
        }
    }

    pub fn issue_json(&self, number: i64) -> Value {
        let issue = &self.issues[number as usize - 1];
        let comments = self
            .comments
            .iter()
            .filter(|comment| comment.number == number)
            .count();
        let page = format!("{}/{}", self.url, self.name());
        let mut json = match self.flavour {
            Flavour::Github => json!({
                "number": number, "body": issue.body, "html_url": format!("{page}/issues/{number}"),
                "state": if issue.closed_as.is_some() { "closed" } else { "open" },
                "state_reason": issue.closed_as.filter(|reason| !reason.is_empty()),
                "labels": issue.labels.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
                "comments": comments,
            }),
            Flavour::Gitlab => json!({
                "iid": number, "description": issue.body, "web_url": format!("{page}/-/issues/{number}"),
                "state": if issue.closed_as.is_some() { "closed" } else { "opened" },
                "_links": {"closed_as_duplicate_of": (issue.closed_as == Some("duplicate")).then_some(&page)},
                "labels": issue.labels, "confidential": issue.is_confidential, "user_notes_count": comments,
            }),
        };
        json["title"] = json!(
            issue
                .title
                .map_or(format!("Trouble <b>{number}</b>"), str::to_owned)
        );
        (json["user"], json["author"]) = (json!({"login": "ada"}), json!({"id": 1}));
        json["milestone"] = json!(issue.milestone.map(|title| json!({"title": title})));
        json["created_at"] = json!(issue.created_at);
        json["updated_at"] = json!(issue.updated_at);
        json["closed_at"] = json!(issue.closed_at);
        if issue.is_pull {
            json["pull_request"] = json!({"url": page});
        }
        json
    }

    pub fn comment_json(&self, comment: &Comment) -> Value {
        let Comment {
            id,
            number,
            body,
            created_at,
            updated_at,
            ..
        } = comment;
        let mut json =
            json!({"id": id, "body": body, "created_at": created_at, "updated_at": updated_at});
        let (login, user) = match (comment.is_from_api, comment.is_by_stranger) {
            (true, _) => ("github-actions[bot]", 3),
            (_, true) => ("bob", 2),
            _ => ("ada", 1),
        };
        (json["user"], json["author"]) = (json!({"login": login}), json!({"id": user}));
        if self.flavour == Flavour::Github {
            let kind = if self.issues[*number as usize - 1].is_pull {
                "pull"
            } else {
                "issues"
            };
            json["html_url"] = json!(format!(
                "{}/{REPOSITORY}/{kind}/{number}#issuecomment-{id}",
                self.url
            ));
            json["issue_url"] = json!(format!(
                "{}/repos/{REPOSITORY}/issues/{number}",
                self.api_url()
            ));
        } else {
            (json["system"], json["internal"]) = (json!(false), json!(comment.is_internal));
        }
        json
    }
}

impl Issue {
    /// At the time of its last change.
    pub fn close(&mut self, reason: &'static str) -> &mut Self {
        (self.closed_as, self.closed_at) = (Some(reason), Some(self.updated_at));
        self
    }
}
