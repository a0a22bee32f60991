//! Every route against every role, and what a private project must not give away.

mod fixture;

use std::path::Path;

use regex::Regex;
use reqwest::Method;
use serde_json::json;

use crate::harness::page::without_attempts;
use crate::harness::traces::library_fault;
use crate::harness::{Actor, Server, json as json_of};
use fixture::{Fixture, MARKUP, PRIVATE, PUBLIC, SECRET, Values};

struct Route {
    need: &'static str,
    method: Method,
    path: &'static str,
    body: &'static str,
}

fn routes() -> impl Iterator<Item = Route> {
    let lines = include_str!("routes.txt").lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| {
            let mut rest = line;
            let [need, method, path] = [(); 3].map(|()| {
                let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
                rest = after.trim_start();
                word
            });
            Route {
                need,
                method: method.parse().unwrap(),
                path,
                body: rest,
            }
        })
}

impl Route {
    /// Gives the status, whether the answer is a page, and its body.
    async fn ask(
        &self,
        fixture: &Fixture,
        actor: &Actor,
        values: &mut Values,
    ) -> (u16, bool, String) {
        let content_type = match self.body {
            "<paste>" => "multipart/form-data; boundary=part",
            body if body.starts_with('{') => "application/json",
            body if body.contains('=') => "application/x-www-form-urlencoded",
            _ => "text/plain",
        };
        let path = fixture.fill(self.path, actor, values).await;
        let body = fixture.fill(self.body, actor, values).await;
        let request = actor
            .request(self.method.clone(), &path)
            .header("content-type", content_type);
        let response = request.body(body).send().await.unwrap();
        let is_page = response
            .headers()
            .get("content-type")
            .is_some_and(|value| value.as_bytes().starts_with(b"text/html"));
        (
            response.status().as_u16(),
            is_page,
            without_attempts(&response.text().await.unwrap()),
        )
    }
}

/// Each with the needs that it meets, besides "nothing".
async fn cast(server: &Server) -> Vec<(&'static str, Actor, &'static str)> {
    let member = async |role| {
        server
            .user(role, &[(PRIVATE, role), (PUBLIC, "viewer")])
            .await
    };
    let (owner, administrator) = (
        member("owner").await,
        server.user("administrator", &[]).await,
    );
    let id = administrator.get_json("/api/v1/account").await["id"].take();
    server
        .admin()
        .send(
            Method::PATCH,
            &format!("/api/v1/users/{}", id.as_str().unwrap()),
            json!({"is_admin": true}),
            200,
        )
        .await;
    vec![
        ("visitor", server.visitor(), "browse settings"),
        (
            "outsider",
            server.user("outsider", &[(PUBLIC, "owner")]).await,
            "browse settings account",
        ),
        (
            "viewer",
            member("viewer").await,
            "browse settings account read",
        ),
        (
            "triager",
            member("triager").await,
            "browse settings account read submit triage",
        ),
        (
            "submit token",
            owner.new_token(&["submit"], None).await,
            "submit",
        ),
        (
            "read token",
            owner.new_token(&["read"], None).await,
            "browse read",
        ),
        (
            "triage token",
            owner.new_token(&["triage"], None).await,
            "browse read triage",
        ),
        (
            "manage token",
            owner.new_token(&["manage"], None).await,
            "browse settings account read submit triage manage",
        ),
        (
            "administrator's token for the public project",
            administrator.new_token(&["manage"], Some(PUBLIC)).await,
            "browse settings",
        ),
        (
            "owner",
            owner,
            "browse settings account read submit triage manage",
        ),
        (
            "administrator",
            administrator,
            "browse settings account read submit triage manage admin",
        ),
    ]
}

#[tokio::test]
async fn every_route_admits_exactly_the_roles_that_it_should() {
    let fixture = Fixture::with_public_project().await;
    fixture.add_private_project().await;
    let cast = cast(&fixture.server).await;
    let (mut values, mut faults) = (Values::new(), Vec::new());
    for route in routes() {
        for (who, actor, needs_met) in &cast {
            let meets = |need: &str| {
                need.split('+')
                    .all(|part| needs_met.split(' ').any(|met| met == part))
            };
            let is_allowed = route.need == "nothing" || meets(route.need);
            let (status, is_page, body) = route.ask(&fixture, actor, &mut values).await;
            let mut fault = |what: &str| {
                faults.push(format!(
                    "{} {} by {who} ({status}): {what}",
                    route.method, route.path
                ))
            };
            if is_allowed && status >= 400 {
                fault("refused");
            } else if !is_allowed && ![401, 403, 404].contains(&status) {
                fault("not refused");
            }
            // The paste form repeats what was typed, and the link to sign in repeats the address.
            let repeats_request = route.body == "<paste>"
                || is_page && *who == "visitor" && route.path.contains("<project_name>");
            if !meets("read") && !meets("submit") && !repeats_request && body.contains(SECRET) {
                fault("names the private project");
            }
            if is_page && body.contains(MARKUP) {
                fault("holds a user's markup");
            }
            values.remove("own_token");
            if status < 400 && route.method != Method::GET {
                values.clear();
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn a_private_project_changes_nothing_that_others_are_shown() {
    let fixture = Fixture::with_public_project().await;
    let others = [
        fixture.server.visitor(),
        fixture.server.user("outsider", &[(PUBLIC, "owner")]).await,
    ];
    let answers = async || {
        let mut answers = Vec::new();
        for route in
            routes().filter(|route| route.need == "browse" || (route.path, route.body) == ("/", ""))
        {
            for actor in &others {
                answers.push((
                    route.path,
                    route.ask(&fixture, actor, &mut Values::new()).await,
                ));
            }
        }
        answers
    };
    let before = answers().await;
    fixture.add_private_project().await;
    for (before, after) in before.iter().zip(answers().await) {
        assert_eq!(before.1.0, 200, "{}", before.0);
        assert_eq!(*before, after);
    }
    let shared = fixture
        .server
        .admin()
        .crash_now(&fixture.public_report)
        .await;
    assert_eq!(shared["related"][0]["project"], PRIVATE);
    let cluster = fixture
        .server
        .get_json(&format!(
            "/api/v1/clusters/{}",
            shared["cluster_id"].as_str().unwrap()
        ))
        .await;
    assert!(cluster.to_string().contains(SECRET));
}

#[tokio::test]
async fn a_crash_known_only_in_a_hidden_project_is_new() {
    let server = Server::start().await;
    let hidden = server
        .submit("hidden", &library_fault("example.com/hidden", "v1.0.0"))
        .await;
    server.submit("own", "no crash").await;
    let user = server.user("someone", &[("own", "triager")]).await;
    let trace = library_fault("example.com/own", "v1.0.0");
    for query in ["", "?project=own", "?project=hidden"] {
        let crash = json_of(
            user.post_text(&format!("/api/v1/match{query}"), &trace)
                .await,
            200,
        )
        .await["crashes"][0]
            .take();
        assert_eq!(
            json!([crash["verdict"], crash["cluster_id"], crash["related"]]),
            json!(["new", null, []])
        );
    }
    let report = json_of(
        user.post_text("/api/v1/reports?project=own", &trace).await,
        201,
    )
    .await;
    assert_eq!(
        report["crashes"][0]["cluster_id"],
        hidden["crashes"][0]["cluster_id"]
    );
    assert_eq!(report["crashes"][0]["verdict"], "new");
    assert_eq!(server.admin().crash_now(&report).await["verdict"], "known");
}

#[tokio::test]
async fn a_note_for_private_and_public_projects_at_once_is_not_published() {
    let fixture = Fixture::with_public_project().await;
    fixture.add_private_project().await;
    let path = fixture
        .fill(
            "/api/v1/clusters/<shared_cluster>",
            &fixture.server.admin(),
            &mut Values::new(),
        )
        .await;
    let noted = fixture
        .server
        .admin()
        .send(Method::PATCH, &path, json!({"note": "for members"}), 200)
        .await;
    assert!(noted.to_string().contains("for members"));
    assert!(
        !fixture
            .server
            .visitor()
            .get_json(&path)
            .await
            .to_string()
            .contains("for members")
    );
}

#[tokio::test]
async fn visitors_get_in_only_where_owners_let_them() {
    let server = Server::start().await;
    server.submit("shop", "no crash").await;
    let statuses = async || {
        let mut statuses = Vec::new();
        for path in ["/api/v1/match", "/api/v1/reports?project=shop"] {
            statuses.push(
                server
                    .visitor()
                    .post_text(path, "text")
                    .await
                    .status()
                    .as_u16(),
            );
        }
        statuses
    };
    server
        .change_project("shop", json!({"visitors_may_submit": true}))
        .await;
    assert_eq!(statuses().await, [401, 401]);
    server
        .change_project("shop", json!({"is_public": true}))
        .await;
    assert_eq!(statuses().await, [200, 201]);
    server
        .change_project("shop", json!({"visitors_may_submit": false}))
        .await;
    assert_eq!(statuses().await, [200, 401]);
}

/// A path without its query, and with `*` for each parameter.
fn shape(path: &str) -> String {
    let parameter = Regex::new(r"\{\w+\}|<\w+>").unwrap();
    parameter
        .replace_all(path.split('?').next().unwrap(), "*")
        .into_owned()
}

#[tokio::test]
async fn the_table_lists_every_route() {
    let listed: Vec<_> = routes()
        .map(|route| (route.method.as_str().to_lowercase(), shape(route.path)))
        .collect();
    let mut missing = Vec::new();

    let description = Server::start().await.get_json("/api/v1/openapi.json").await;
    for (path, operations) in description["paths"].as_object().unwrap() {
        let methods = operations.as_object().unwrap().keys();
        missing.extend(
            methods
                .map(|method| (method.clone(), shape(path)))
                .filter(|route| !listed.contains(route)),
        );
    }
    let page = Regex::new(r#"\.route\(\s*"([^"]+)""#).unwrap();
    for found in page.captures_iter(&source_under(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src/web"),
    )) {
        if !listed.iter().any(|(_, path)| *path == shape(&found[1])) {
            missing.push(("any".to_owned(), shape(&found[1])));
        }
    }
    assert_eq!(missing, []);
}

/// A handler has to name its body for the OpenAPI document, which is easily forgotten.
#[tokio::test]
async fn every_json_body_is_described() {
    let description = Server::start().await.get_json("/api/v1/openapi.json").await;
    let paths = description["paths"].as_object().unwrap();
    for route in routes().filter(|it| it.path.starts_with("/api/v1/") && it.body.starts_with('{')) {
        let (method, wanted) = (route.method.as_str().to_lowercase(), shape(route.path));
        let (_, operations) = paths.iter().find(|it| shape(it.0) == wanted).unwrap();
        let body = &operations[&method]["requestBody"];
        assert!(body.is_object(), "{method} {wanted}");
    }
}

fn source_under(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| source_under(&entry.unwrap().path()))
            .collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}
