//! GitHub's and GitLab's issue APIs on loopback, as their published descriptions give them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, SubsecRound, Utc};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub const TOKEN: &str = "made-up-tracker-token";
pub const REPOSITORY: &str = "acme/shop";
/// Small, so that a few issues span pages.
const PAGE_SIZE: usize = 3;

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
            .fallback(handle)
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

    pub fn repository_json(&self) -> Value {
        let page = format!("{}/{REPOSITORY}", self.url);
        match self.flavour {
            Flavour::Github => json!({"id": 77, "full_name": REPOSITORY, "html_url": page}),
            Flavour::Gitlab => {
                json!({"id": 77, "path_with_namespace": REPOSITORY, "web_url": page})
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
        let page = format!("{}/{REPOSITORY}", self.url);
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
        json["title"] = json!(format!("Trouble <b>{number}</b>"));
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

    fn answer(
        &mut self,
        method: &Method,
        uri: &Uri,
        headers: &HeaderMap,
        body: &Value,
    ) -> Response {
        let (path, token) = (uri.path(), |name| {
            headers.get(name).and_then(|value| value.to_str().ok())
        });
        if path.starts_with("/receiver") {
            return StatusCode::NO_CONTENT.into_response();
        }
        if !headers.contains_key("user-agent") {
            return failure(403);
        }
        let (is_authorised, roots) = match self.flavour {
            Flavour::Github => (
                token("authorization") == Some(&format!("Bearer {TOKEN}")),
                ["/api/v3/repos/acme/shop", "/api/v3/repositories/77"],
            ),
            Flavour::Gitlab => (
                token("private-token") == Some(TOKEN),
                ["/api/v4/projects/acme%2Fshop", "/api/v4/projects/77"],
            ),
        };
        let below = roots.iter().find_map(|root| path.strip_prefix(root));
        match (below, path) {
            (Some("/installation"), _) => Json(json!({"id": 5})).into_response(),
            (_, "/api/v3/app/installations/5/access_tokens") => {
                Json(json!({"token": TOKEN})).into_response()
            }
            _ if !is_authorised => failure(401),
            (_, "/api/v3/repositories/88/issues/9") => Json(
                json!({"number": 9, "html_url": format!("{}/acme/shop-ui/issues/9", self.url)}),
            )
            .into_response(),
            (Some(below), _) => self.route(method.as_str(), below, uri, body),
            (None, _) => failure(404),
        }
    }

    fn route(&mut self, method: &str, path: &str, uri: &Uri, body: &Value) -> Response {
        use Flavour::{Github, Gitlab};
        let query: HashMap<String, String> =
            serde_urlencoded::from_str(uri.query().unwrap_or("")).unwrap();
        let since = query.get(if self.flavour == Github {
            "since"
        } else {
            "updated_after"
        });
        let since = since.map(|time| time.parse::<DateTime<Utc>>().unwrap());
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let number = parts
            .get(1)
            .and_then(|number| number.parse::<i64>().ok())
            .unwrap_or(0);
        match self
            .issues
            .get((number as usize).wrapping_sub(1))
            .map(|issue| issue.gone_with)
        {
            None if number > 0 => return failure(404),
            Some(Some(301)) => {
                let location = format!("{}/repositories/88/issues/9", self.api_url());
                return (StatusCode::MOVED_PERMANENTLY, [("location", location)]).into_response();
            }
            Some(Some(status)) => return failure(status),
            _ => {}
        }
        let text = |field: &str| body[field].as_str().unwrap().to_owned();
        let json = match (self.flavour, method, &parts[..]) {
            (_, "GET", []) => self.repository_json(),
            (_, "GET", ["issues"]) => {
                let has_closed = self.flavour == Gitlab
                    || query.get("state").is_some_and(|state| state == "all");
                let listed = self.issues.iter().filter(|issue| {
                    issue.gone_with.is_none()
                        && Some(issue.updated_at) >= since
                        && (has_closed || issue.closed_as.is_none())
                });
                return self.page(
                    listed.map(|issue| self.issue_json(issue.number)).collect(),
                    uri,
                    query.clone(),
                );
            }
            (Github, "GET", ["issues", "comments"] | ["issues", _, "comments"])
            | (Gitlab, "GET", ["issues", _, "notes"]) => {
                let listed = (self.comments.iter()).filter(|comment| {
                    (number == 0 || comment.number == number) && Some(comment.updated_at) >= since
                });
                return self.page(
                    listed.map(|comment| self.comment_json(comment)).collect(),
                    uri,
                    query,
                );
            }
            (_, "GET", ["issues", _]) => self.issue_json(number),
            (_, "POST", ["issues"]) => {
                let number = self
                    .open(&text(if self.flavour == Github {
                        "body"
                    } else {
                        "description"
                    }))
                    .number;
                self.issue_json(number)
            }
            (Github, "POST", ["issues", _, "comments"])
            | (Gitlab, "POST", ["issues", _, "notes"]) => {
                self.comment(number, &text("body")).is_from_api = true;
                self.comment_json(self.comments.last().unwrap())
            }
            (Github, "PATCH", ["issues", "comments", id])
            | (Gitlab, "PUT", ["issues", _, "notes", id]) => {
                let Some(comment) = self
                    .comments
                    .iter_mut()
                    .find(|comment| comment.id.to_string() == *id)
                else {
                    return failure(404);
                };
                (comment.body, comment.updated_at) = (text("body"), now());
                json!({"id": comment.id})
            }
            (Github, "POST", ["issues", _, "labels"]) => {
                self.change(number)
                    .labels
                    .push(body["labels"][0].as_str().unwrap().to_owned());
                self.issue_json(number)["labels"].take()
            }
            (Gitlab, "PUT", ["issues", _]) => {
                self.change(number).labels.push(text("add_labels"));
                self.issue_json(number)
            }
            _ => return failure(404),
        };
        (
            if method == "POST" {
                StatusCode::CREATED
            } else {
                StatusCode::OK
            },
            Json(json),
        )
            .into_response()
    }

    fn page(&self, all: Vec<Value>, uri: &Uri, mut query: HashMap<String, String>) -> Response {
        let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
        query.insert("page".into(), (page + 1).to_string());
        let origin = self.link_origin.as_ref().unwrap_or(&self.url);
        let link = format!(
            "<{origin}{}?{}>; rel=\"next\"",
            uri.path(),
            serde_urlencoded::to_string(query).unwrap()
        );
        let link = (all.len() > page * PAGE_SIZE).then_some([("link", link)]);
        (
            link,
            Json(all.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default()),
        )
            .into_response()
    }
}

impl Issue {
    /// At the time of its last change.
    pub fn close(&mut self, reason: &'static str) -> &mut Self {
        (self.closed_as, self.closed_at) = (Some(reason), Some(self.updated_at));
        self
    }
}

fn failure(status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (status, Json(json!({"message": status.canonical_reason()}))).into_response()
}

async fn handle(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let fault = {
        let mut world = world.lock().unwrap();
        let line = format!("{method} {uri}");
        let position = world
            .faults
            .iter()
            .position(|fault| line.contains(fault.when));
        let fault = position.map(|position| world.faults.remove(position));
        let json = serde_json::from_slice(&body).unwrap_or_default();
        world.requests.push(Request {
            line,
            headers: headers.clone(),
            body,
        });
        let Some(fault) = fault else {
            return world.answer(&method, &uri, &headers, &json);
        };
        if fault.is_late {
            world.answer(&method, &uri, &headers, &json);
        }
        fault
    };
    if fault.status == 0 {
        std::future::pending::<()>().await;
    }
    let mut response = failure(fault.status);
    for (name, value) in fault.headers {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), value.parse().unwrap());
    }
    response
}
