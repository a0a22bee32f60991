//! How the fake answers requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{File, Flavour, Request, TOKEN, World, now};

/// Small, so that a few issues span pages.
const PAGE_SIZE: usize = 3;

impl World {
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
        match self.files.get(path).cloned() {
            Some(File::Bytes(bytes)) => return bytes.into_response(),
            Some(File::Redirect(to)) => {
                return (StatusCode::FOUND, [("location", to)]).into_response();
            }
            Some(File::Endless) => {
                let piece =
                    Ok::<_, std::convert::Infallible>(Bytes::from("a line\n".repeat(10_000)));
                return Body::from_stream(futures_util::stream::repeat(piece)).into_response();
            }
            None => {}
        }
        if !path.starts_with("/api/v") {
            return failure(404);
        }
        if !headers.contains_key("user-agent") {
            return failure(403);
        }
        let (is_authorised, roots) = match self.flavour {
            Flavour::Github => (
                token("authorization") == Some(&format!("Bearer {TOKEN}")),
                [
                    format!("/api/v3/repos/{}", self.name()),
                    "/api/v3/repositories/77".into(),
                ],
            ),
            Flavour::Gitlab => (
                token("private-token") == Some(TOKEN),
                [
                    "/api/v4/projects/acme%2Fshop".into(),
                    "/api/v4/projects/77".into(),
                ],
            ),
        };
        let below = roots
            .iter()
            .find_map(|root| path.strip_prefix(root.as_str()));
        let is_open = self.allows_anonymous && method == Method::GET && !path.ends_with("/notes");
        match (below, path) {
            (Some("/installation"), _) => Json(json!({"id": 5})).into_response(),
            (_, "/api/v3/app/installations/5/access_tokens") => {
                Json(json!({"token": TOKEN})).into_response()
            }
            _ if !is_authorised && !is_open => failure(401),
            (None, "/api/v3/repos/acme/shop") => {
                Json(json!({"id": 78, "full_name": "acme/shop"})).into_response()
            }
            (
                None,
                "/api/v3/repos/acme/shop/issues" | "/api/v3/repos/acme/shop/issues/comments",
            ) => Json(json!([])).into_response(),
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
            Some(_) if self.are_issues_off => return failure(410),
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
                        && !self.are_issues_off
                        && Some(issue.updated_at) >= since
                        && (has_closed || issue.closed_as.is_none())
                });
                return self.page(listed.collect(), uri, query.clone(), |issue| {
                    (!issue.breaks_listing).then(|| self.issue_json(issue.number))
                });
            }
            (Github, "GET", ["issues", "comments"] | ["issues", _, "comments"])
            | (Gitlab, "GET", ["issues", _, "notes"]) => {
                let listed = (self.comments.iter()).filter(|comment| {
                    (number == 0 || comment.number == number) && Some(comment.updated_at) >= since
                });
                return self.page(listed.collect(), uri, query, |it| {
                    Some(self.comment_json(it))
                });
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
            (Github, "DELETE", ["issues", _, "labels", name]) => {
                self.change(number).labels.retain(|it| it != name);
                self.issue_json(number)["labels"].take()
            }
            (Gitlab, "PUT", ["issues", _]) => {
                let labels = &mut self.change(number).labels;
                labels.extend(body["add_labels"].as_str().map(str::to_owned));
                labels.retain(|it| body["remove_labels"] != **it);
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

    /// It fails if an item has no JSON.
    fn page<T>(
        &self,
        all: Vec<&T>,
        uri: &Uri,
        query: HashMap<String, String>,
        json: impl Fn(&T) -> Option<Value>,
    ) -> Response {
        let mut query = std::collections::BTreeMap::from_iter(query);
        let asked = query
            .get("per_page")
            .map_or(usize::MAX, |size| size.parse().unwrap());
        let size = asked.min(self.page_size.unwrap_or(PAGE_SIZE));
        let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
        query.insert("page".into(), (page + 1).to_string());
        let origin = self.link_origin.as_ref().unwrap_or(&self.url);
        let link = format!(
            "<{origin}{}?{}>; rel=\"next\"",
            uri.path(),
            serde_urlencoded::to_string(query).unwrap()
        );
        let link = (all.len() > page * size).then_some([("link", link)]);
        let items = all.chunks(size).nth(page - 1).unwrap_or_default();
        match items.iter().map(|it| json(it)).collect::<Option<Vec<_>>>() {
            Some(items) => (link, Json(items)).into_response(),
            None => failure(502),
        }
    }
}

fn failure(status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (status, Json(json!({"message": status.canonical_reason()}))).into_response()
}

/// Adds ETags and the rate limit to the API's answers.
pub async fn handle(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (is_api, is_read) = (uri.path().starts_with("/api/"), method == Method::GET);
    let is_spent = is_api
        && world
            .lock()
            .unwrap()
            .allowance
            .is_some_and(|(_, left)| left == 0);
    let response = if is_spent {
        failure(403)
    } else {
        respond(&world, method, uri, headers.clone(), body).await
    };
    if !is_api {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let mut body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let mut world = world.lock().unwrap();
    let mut cost = 1;
    if is_read && head.status == StatusCode::OK {
        let etag = format!(
            "\"{}\"",
            hex::encode(ring::digest::digest(&ring::digest::SHA256, &body))
        );
        if headers
            .get("if-none-match")
            .is_some_and(|sent| *sent == etag)
        {
            (head.status, body) = (StatusCode::NOT_MODIFIED, Bytes::new());
            world.unchanged_count += 1;
            cost = i64::from(!headers.contains_key("authorization"));
        }
        head.headers.insert("etag", etag.parse().unwrap());
    }
    if let Some((limit, left)) = &mut world.allowance {
        *left = (*left - cost).max(0);
        head.headers.insert("x-ratelimit-limit", (*limit).into());
        head.headers.insert("x-ratelimit-remaining", (*left).into());
        head.headers
            .insert("x-ratelimit-reset", (Utc::now().timestamp() + 3600).into());
    }
    Response::from_parts(head, body.into())
}

async fn respond(
    world: &Mutex<World>,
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
