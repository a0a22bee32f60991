//! What panicle sends to others: comments, new issues and outgoing webhooks.

use chrono::TimeDelta;
use reqwest::Method;
use serde_json::{Value, json};

use super::{AWKWARD_TRACE, assert_json, assert_text, start_server, submit_on};
use crate::decisions::cluster_of;
use crate::harness::sql::Sql;
use crate::harness::traces::{library_fault, nil_dereference};
use crate::harness::{Server, json as json_of, text};
use crate::trackers::fake::{Fake, Flavour, REPOSITORY, TOKEN};

async fn wait_for_jobs(server: &Server) {
    let mut sql = Sql::connect(&server.database_url).await;
    sql.wait_for_jobs().await;
}

/// Connects a project to the fake, imports its issues, and gives the tracker's id.
async fn connect(server: &Server, project: &str, fake: &Fake) -> String {
    let connection = json!({
        "project": project, "kind": "github", "api_url": fake.world().api_url(),
        "repository": REPOSITORY, "token": TOKEN, "mode": "comment",
    });
    let tracker = json_of(server.post_json("/api/v1/trackers", &connection).await, 201).await;
    wait_for_jobs(server).await;
    text(&tracker["id"]).to_owned()
}

/// Opens an issue, and gives the comment that it gets.
async fn comment_on(server: &Server, tracker: &str, fake: &Fake, body: &str) -> String {
    let number = {
        let mut world = fake.world();
        let issue = world.open(body);
        // The fake cuts times to seconds, which could put the issue before the connection.
        issue.created_at += TimeDelta::seconds(1);
        issue.updated_at = issue.created_at;
        issue.number
    };
    let poll = server.request(Method::POST, &format!("/api/v1/trackers/{tracker}/poll"));
    poll.send().await.unwrap().error_for_status().unwrap();
    wait_for_jobs(server).await;
    fake.world().answers(number).remove(0)
}

/// Reports a crash that happens now, as a regression must.
async fn submit_now(server: &Server, release: &str, trace: &str) {
    let request = server
        .request(Method::POST, "/api/v1/reports")
        .query(&[("project", "shop"), ("release", release)]);
    json_of(request.body(trace.to_owned()).send().await.unwrap(), 201).await;
    wait_for_jobs(server).await;
}

#[tokio::test]
async fn comments_on_duplicates_and_regressions() {
    let (fake, server) = (Fake::start(Flavour::Github).await, start_server().await);
    let (common, fixed) = (nil_dereference("total"), nil_dereference("refund"));
    {
        let mut world = fake.world();
        world.open_long_ago(&fixed).close("completed").milestone = Some("v1.2.0");
        world
            .open_long_ago(AWKWARD_TRACE)
            .close("completed")
            .milestone = Some("v2.0.0");
        world.open_long_ago(&common).close("duplicate");
        world.open_long_ago(&common).close("not_planned");
        // More than a comment lists.
        for _ in 0..10 {
            world.open_long_ago(&common);
        }
    }
    let tracker = connect(&server, "shop", &fake).await;

    let comment = comment_on(&server, &tracker, &fake, &common).await;
    assert_text("comment_duplicate", &comment);
    let comment = comment_on(&server, &tracker, &fake, AWKWARD_TRACE).await;
    assert_text("comment_awkward", &comment);
    submit_now(&server, "v1.3.0", &fixed).await;
    assert_text("comment_regression", &fake.world().answers(1)[0]);
}

#[tokio::test]
async fn a_comment_on_crashes_that_a_public_project_knows() {
    let (fake, elsewhere, server) = (
        Fake::start(Flavour::Github).await,
        Fake::start(Flavour::Github).await,
        start_server().await,
    );
    let in_blog = library_fault("example.com/blog", "v1.4.0");
    elsewhere.world().open_long_ago(&in_blog);
    connect(&server, "blog", &elsewhere).await;
    let report = submit_on(&server, 2, "blog", "v0.3.0", &in_blog).await;
    let fix = json!({"dependency_fix": {"module": "example.org/zipper", "versions": ["v1.4.2"]}});
    let path = format!("/api/v1/clusters/{}", cluster_of(&report));
    server.admin().send(Method::PATCH, &path, fix, 200).await;
    submit_on(&server, 3, "shop", "v1.0.0", &nil_dereference("total")).await;
    for project in ["blog", "shop"] {
        let public = json!({"is_public": true});
        server.change_project(project, public).await;
    }
    let tracker = connect(&server, "shop", &fake).await;

    let traces = [
        library_fault("example.com/shop", "v1.4.1"),
        nil_dereference("total"),
        AWKWARD_TRACE.to_owned(),
    ];
    let comment = comment_on(&server, &tracker, &fake, &traces.join("\n")).await;
    assert_text("comment_several_crashes", &comment);
}

#[tokio::test]
async fn new_issues() {
    let (fake, server) = (Fake::start(Flavour::Github).await, start_server().await);
    let tracker = connect(&server, "shop", &fake).await;
    let in_library = library_fault("example.com/shop", "v1.4.0");
    for (name, release, trace) in [
        ("new_issue", "v1.0.0", in_library.as_str()),
        ("new_issue_awkward", "`@all`", AWKWARD_TRACE),
    ] {
        let report = submit_on(&server, 1, "shop", release, trace).await;
        let path = format!("/api/v1/clusters/{}/issues", cluster_of(&report));
        let filing = server.post_json(&path, &json!({"tracker": tracker})).await;
        filing.error_for_status().unwrap();
        wait_for_jobs(&server).await;

        let world = fake.world();
        let post = (world.requests.iter()).rfind(|request| request.line.starts_with("POST "));
        let issue: Value = serde_json::from_slice(&post.unwrap().body).unwrap();
        let (title, body) = (text(&issue["title"]), text(&issue["body"]));
        assert_text(name, &format!("{title}\n\n{body}"));
    }
}

#[tokio::test]
async fn outgoing_webhooks() {
    for format in ["json", "slack"] {
        let (receiver, server) = (Fake::start(Flavour::Github).await, start_server().await);
        let admin = server.admin();
        let fixed = submit_on(&server, 1, "shop", "v1.0.0", &nil_dereference("total")).await;
        let path = format!("/api/v1/clusters/{}", cluster_of(&fixed));
        let resolved = json!({"status": "resolved", "fixed_in": ["v1.1.0"]});
        admin.send(Method::PATCH, &path, resolved, 200).await;
        let path = server.project_path("shop").await + "/webhook";
        let webhook = json!({"url": format!("{}/receiver", receiver.url), "format": format});
        admin.send(Method::PUT, &path, webhook, 200).await;

        submit_now(&server, "`<!here>`", AWKWARD_TRACE).await;
        submit_now(&server, "v1.2.0", &nil_dereference("total")).await;
        let world = receiver.world();
        let bodies = (world.requests.iter())
            .map(|request| serde_json::from_slice::<Value>(&request.body).unwrap());
        assert_json(&format!("webhook_{format}"), bodies.collect());
    }
}
