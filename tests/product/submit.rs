//! `panicle submit`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::dashboard::change;
use crate::decisions::cluster_of;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, client, run, scratch_dir};

fn file_with(text: &str) -> PathBuf {
    let file = scratch_dir().join("crash.log");
    fs::write(&file, text).unwrap();
    file
}

async fn stored_reports(server: &Server) -> i64 {
    let count = sqlx::query_scalar("SELECT count(*) FROM reports");
    count.fetch_one(&server.pool().await).await.unwrap()
}

/// Serves `router` until the test ends, and returns its URL.
async fn mock(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

#[tokio::test]
async fn says_what_became_of_each_input() {
    let server = Server::start().await;
    let crash = file_with(&format!("password=hunter2\n{}", nil_dereference("total")));
    let mut command = server.command();
    command.args(["submit", "--project", "acme/shop"]);
    let sent = run(command.args([&crash, &crash, &file_with("all is well")])).await;
    assert_eq!(sent.code, Some(0), "{sent:?}");
    for expected in [
        &format!("1 crash, saved as {}/reports/", server.url),
        "New: nothing like it was seen before.\nNil pointer dereference in example.com/shop/cart.total\n",
        "Known: this crash was seen before.\n",
        "  culprit      cart/total.go:42 (own code example.com/shop)\n",
        "Redacted: password (1).",
        "No Go crash found.",
    ] {
        assert!(sent.stdout.contains(expected), "{expected}: {sent:?}");
    }
    assert_eq!(stored_reports(&server).await, 3);

    let checked = run(server.command().args(["submit", "--check"]).arg(&crash)).await;
    assert!(
        checked.stdout.contains("nothing stored\n\nKnown"),
        "{checked:?}"
    );
    assert_eq!(stored_reports(&server).await, 3);

    let mut command = server.command();
    command.args([
        "submit",
        "--json",
        "--project",
        "acme/shop",
        "--release",
        "v2.0.0+incompatible",
    ]);
    let piped = run(command.stdin(File::open(&crash).unwrap())).await;
    let report: Value = serde_json::from_str(&piped.stdout).unwrap();
    assert_eq!(report["crashes"][0]["release"], "v2.0.0+incompatible");
}

#[tokio::test]
async fn gives_the_advice_first_and_then_the_words_of_parse() {
    let server = Server::start().await;
    let trace = nil_dereference("total");
    let first = server.submit("shop", &trace).await;
    let fix = json!({"status": "resolved", "fixed_in": ["v1.2.3"]});
    change(&server.admin(), cluster_of(&first), fix, 200).await;
    let crash = file_with(&trace);
    let mut command = server.command();
    command.args(["submit", "--project", "shop", "--release", "v1.0.0"]);
    let sent = run(command.arg(&crash)).await.stdout;
    let parsed = run(server.command().arg("parse").arg(&crash)).await.stdout;

    let (sent, parsed) = (Vec::from_iter(sent.lines()), Vec::from_iter(parsed.lines()));
    assert_eq!(sent[2], "Fixed in v1.2.3, upgrade.");
    assert_eq!(sent[4..9], parsed[..5]);
    assert!(sent.contains(&"  release      v1.0.0"), "{sent:?}");
}

#[tokio::test]
async fn names_each_failure_and_sends_the_rest() {
    let server = Server::start().await;
    let crash = file_with(&nil_dereference("total"));
    let mut command = server.command();
    command.args(["submit", "--project", "shop", "missing.log"]);
    let sent = run(command.args([&file_with(""), &file_with(" \n"), &crash])).await;
    assert_eq!(sent.code, Some(2));
    assert!(
        sent.stderr.contains("panicle: missing.log: cannot read"),
        "{sent:?}"
    );
    assert!(sent.stderr.contains("it is empty"), "{sent:?}");
    assert!(sent.stderr.contains("The report is empty"), "{sent:?}");
    assert_eq!(stored_reports(&server).await, 1);

    let mut command = server.command();
    command.args(["submit", "--project", "shop", "--token", "wrong"]);
    let refused = run(command.arg(&crash)).await;
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("401"), "{refused:?}");
    assert!(!refused.stderr.contains("trying again"), "{refused:?}");
}

#[tokio::test]
async fn a_retry_after_a_lost_answer_stores_one_report() {
    let server = Server::start().await;
    let keys = Arc::new(Mutex::new(Vec::new()));
    let (upstream, seen) = (server.url.clone(), keys.clone());
    let forward = async move |uri: Uri, mut headers: HeaderMap, body: String| {
        let attempt = {
            let mut seen = seen.lock().unwrap();
            seen.push(headers["idempotency-key"].clone());
            seen.len()
        };
        headers.remove("host");
        let request = client().post(format!("{upstream}{uri}")).headers(headers);
        let answer = request.body(body).send().await.unwrap();
        match attempt {
            1 => (StatusCode::BAD_GATEWAY, [("retry-after", "1")]).into_response(),
            _ => (answer.status(), answer.text().await.unwrap()).into_response(),
        }
    };
    let proxy = mock(Router::new().fallback(forward)).await;

    let crash = file_with(&nil_dereference("total"));
    let mut command = server.command();
    let sent = run(command
        .args(["submit", "--project", "shop", "--url", &proxy])
        .arg(crash))
    .await;
    assert_eq!(sent.code, Some(0), "{sent:?}");
    assert!(sent.stderr.contains("trying again in 1."), "{sent:?}");
    assert_eq!(stored_reports(&server).await, 1);
    let keys = keys.lock().unwrap();
    assert_eq!(*keys, [keys[0].clone(), keys[0].clone()]);
}

#[tokio::test]
async fn gives_up_on_a_server_that_stays_busy_or_is_not_panicle() {
    let busy = async || {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            r#"{"detail": "Too\u001bbusy."}"#,
        )
    };
    let moved = async || (StatusCode::FOUND, [("location", "/login")]);
    let crash = file_with(&nil_dereference("total"));
    for (router, expected, retries) in [
        (
            Router::new().fallback(busy),
            "Too busy. (503 Service Unavailable)\npanicle: 1 more not sent",
            1,
        ),
        (Router::new().fallback(moved), "it points to /login", 0),
        (
            Router::new().fallback(async || "<html>"),
            "does not answer as panicle does",
            0,
        ),
    ] {
        let mut command = crate::harness::panicle();
        command.args([
            "submit",
            "--project",
            "shop",
            "--retries",
            "1",
            "--url",
            &mock(router).await,
        ]);
        let failed = run(command.args([&crash, &crash])).await;
        assert_eq!(failed.code, Some(2));
        assert!(failed.stderr.contains(expected), "{failed:?}");
        assert_eq!(failed.stderr.matches("trying again").count(), retries);
    }
}
