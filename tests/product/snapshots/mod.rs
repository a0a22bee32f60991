//! What panicle says, word for word, against the files in `expected/`.
//!
//! After a deliberate change, run the tests with `INSTA_UPDATE=always` and review the diff.

mod api;
mod posts;
mod toolchains;

use regex::{Captures, Regex};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Server, json as json_of};

/// Its message and names would mention people, end code spans and fences, and run a quick action.
const AWKWARD_TRACE: &str = "panic: @all see #1: `x` ``` <!channel> & <b>größe</b> [a](b) *c*
\t/close

goroutine 1 [running]:
example.com/shop/größe.(*Prüfer[...]).check_all(0xc000010000)
\t/src/shop/größe/@team_file.go:8 +0x1d
main.main()
\t/src/shop/main.go:12 +0x45
";

async fn start_server() -> Server {
    Server::builder()
        .env("PANICLE_POLL_SECONDS", "3600")
        .env("PANICLE_PUBLIC_URL", "http://panicle.test")
        .start()
        .await
}

/// Stores a report of a day in January 2020, so that its dates and trends never change.
async fn submit_on(server: &Server, day: u32, project: &str, release: &str, text: &str) -> Value {
    let at = format!("2020-01-{day:02}T12:00:00Z");
    let envelope = json!({"project": project, "release": release, "text": text, "occurred_at": at});
    let request = server
        .request(Method::POST, "/api/v1/reports")
        .header("content-type", "application/vnd.panicle+json")
        .body(envelope.to_string());
    json_of(request.send().await.unwrap(), 201).await
}

/// Hides what differs between runs: ports, dates after January 2020, and ids. Equal ids get
/// equal numbers.
fn masked(text: &str) -> String {
    let regex = |pattern| Regex::new(pattern).unwrap();
    let text = regex(r"127\.0\.0\.1:\d+").replace_all(text, "127.0.0.1:[port]");
    let dates = regex(r"\b(20(2[1-9]|[3-9]\d))-\d\d-\d\d(T[\d:.]+Z)?");
    let text = dates.replace_all(&text, "[now]");
    let mut ids = Vec::new();
    let numbered = regex(r"\b[0-9a-z]{22}\b").replace_all(&text, |found: &Captures| {
        if !ids.iter().any(|id| *id == found[0]) {
            ids.push(found[0].to_owned());
        }
        let index = ids.iter().position(|id| *id == found[0]).unwrap();
        format!("[id {}]", index + 1)
    });
    numbered.into_owned()
}

fn assert_text(name: &str, text: &str) {
    insta::with_settings!({
        snapshot_path => "expected",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, masked(text));
    });
}

fn assert_json(name: &str, mut value: Value) {
    value.sort_all_objects();
    assert_text(name, &format!("{value:#}"));
}
