//! Sentry's protocol.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{drops, latest_report, new_dsn, only_cluster};
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::sql::{OLDER_RULES, Sql};
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, json as json_of, run, text};
use crate::occurrences::{hours_ago, labels_of};

fn frame(module: &str, function: &str, file: &str, line: u32) -> Value {
    json!({"module": module, "function": function, "abs_path": format!("/src/shop/{file}"), "lineno": line})
}

/// The panic of `nil_dereference("total")`, with `more` frames after the fault.
fn event(number: u32, more: &[Value]) -> Value {
    let frames = [
        frame("main", "main", "main.go", 12),
        frame("example.com/shop/api", "serve", "api/api.go", 88),
        frame("example.com/shop/cart", "Checkout", "cart/cart.go", 17),
        frame("example.com/shop/cart", "total", "cart/total.go", 42),
    ];
    json!({
        "event_id": format!("{number:032x}"), "level": "fatal", "platform": "go", "timestamp": hours_ago(1),
        "release": "shop@1.4.2", "environment": "production", "server_name": "web-1", "tags": {"region": "eu"},
        "contexts": {"runtime": {"version": "go1.22.3"}},
        "exception": [{
            "type": "runtime.errorString", "value": "runtime error: invalid memory address or nil pointer dereference",
            "stacktrace": {"frames": ([&frames, more].concat())},
        }],
    })
}

fn in_envelope(header: Value, items: &[(&str, &Value)]) -> String {
    let item = |(kind, payload): &(&str, &Value)| {
        let payload = format!("{payload:#}");
        format!(
            "{}\n{payload}\n",
            json!({"type": kind, "length": payload.len()})
        )
    };
    format!("{header}\n{}", String::from_iter(items.iter().map(item)))
}

fn key_of(dsn: &Value) -> String {
    url::Url::parse(text(&dsn["dsn"]))
        .unwrap()
        .username()
        .to_owned()
}

fn post(server: &Server, dsn: &Value, route: &str) -> RequestBuilder {
    let request = server.anonymous(Method::POST, &format!("/api/{}/{route}/", dsn["number"]));
    request.header(
        "x-sentry-auth",
        format!("Sentry sentry_version=7, sentry_key={}", key_of(dsn)),
    )
}

async fn send(server: &Server, dsn: &Value, event: &Value) {
    let request = post(server, dsn, "envelope").body(in_envelope(json!({}), &[("event", event)]));
    assert_eq!(
        json_of(request.send().await.unwrap(), 200).await["id"],
        event["event_id"]
    );
}

#[tokio::test]
async fn an_event_meets_a_paste_and_can_be_regrouped() {
    let server = Server::start().await;
    let dsn = new_dsn(&server, "shop").await;
    let mut first = event(1, &[]);
    first["request"] = json!({
        "url": "https://shop.example/pay?code=first-secret", "method": "POST", "query_string": "code=first-secret",
        "cookies": "id=second-secret", "data": "third-secret", "env": {"REMOTE_ADDR": "192.0.2.7"},
        "headers": {"X-Session": "fourth-secret", "User-Agent": "till/1"},
    });
    first["breadcrumbs"] = json!({"values": [{"message": "paid by card 4111 password=fifth-secret", "data": {"a": "sixth-secret"}}]});
    send(&server, &dsn, &first).await;
    send(&server, &dsn, &first).await;
    let cluster = only_cluster(&server, "shop").await;
    assert_eq!(
        labels_of(&cluster),
        [
            "environment=production 1",
            "process=recovered 1",
            "host=web-1 1",
            "tag.region=eu 1"
        ]
    );
    let report = latest_report(&server, &cluster).await;
    let stored = text(&report["text"]);
    assert!(
        !stored.contains("secret") && !stored.contains("192.0.2.7") && stored.contains("till/1"),
        "{stored}"
    );
    assert_eq!(report["crashes"][0]["go_version"], "1.22.3");

    let own_handler = frame("example.com/shop/api", "serve.func1", "api/api.go", 80);
    let request = post(&server, &dsn, "store").json(&event(2, &[own_handler]));
    json_of(request.send().await.unwrap(), 200).await;
    let pasted = server.submit("shop", &nil_dereference("total")).await;
    assert_eq!(
        pasted["crashes"][0]["fingerprint"],
        report["crashes"][0]["fingerprint"]
    );

    // This pattern would swallow the quote that ends a JSON string.
    server
        .change_project("shop", json!({"redaction_patterns": [r"card (.+)"]}))
        .await;
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute(OLDER_RULES).await;
    assert_eq!(run(server.command().arg("regroup")).await.code, Some(0));
    assert_eq!(
        count(&server, "SELECT FROM reports WHERE text LIKE '%4111%'").await,
        0
    );
    sql.execute("UPDATE reports SET text = NULL WHERE text LIKE '{%'")
        .await;
    sql.execute(OLDER_RULES).await;
    assert_eq!(run(server.command().arg("regroup")).await.code, Some(0));
    let regrouped = only_cluster(&server, "shop").await;
    assert_eq!(
        json!([
            regrouped["id"],
            regrouped["variant_count"],
            regrouped["occurrence_count"]
        ]),
        json!([cluster["id"], 1, 3])
    );
    assert_counts_equal_a_recount(&server).await;

    let fix = json!({"status": "resolved", "fixed_in": ["v1.4.3"]});
    server
        .admin()
        .send(
            Method::PATCH,
            &format!("/api/v1/clusters/{}", text(&cluster["id"])),
            fix,
            200,
        )
        .await;
    let mut later = event(3, &[]);
    (later["timestamp"], later["release"]) = (json!(chrono::Utc::now()), json!("shop@1.4.3"));
    send(&server, &dsn, &later).await;
    assert_eq!(only_cluster(&server, "shop").await["status"], "regressed");
}

#[tokio::test]
async fn shortened_closures_get_their_names_back_and_a_callback_is_no_handler() {
    let server = Server::start().await;
    let dsn = new_dsn(&server, "shop").await;
    let cart = "example.com/shop/cart";
    let inlined = json!({"module": "main", "function": "main.(*Handler).handle.func1", "filename": "github.com/getsentry/sentry-go@v0.40.0/http/sentryhttp.go"});
    let more = [
        inlined,
        frame(cart, "each", "cart/each.go", 5),
        frame(cart, "total.func1", "cart/total.go", 46),
        frame(cart, "1", "cart/total.go", 44),
    ];
    send(&server, &dsn, &event(1, &more)).await;
    let crash = only_cluster(&server, "shop").await["example"]["crash"].take();
    assert_eq!(
        crash["culprit"]["function"],
        "example.com/shop/cart.total.func1.1"
    );
    assert_eq!(crash["frames"].as_array().unwrap().len(), 7);
}

#[tokio::test]
async fn only_panics_become_crashes_and_the_rest_is_counted() {
    let server = Server::start().await;
    let dsn = new_dsn(&server, "shop").await;
    let mut captured = event(1, &[]);
    (captured["level"], captured["exception"][0]["type"]) =
        (json!("error"), json!("*fmt.wrapError"));
    send(&server, &dsn, &captured).await;
    send(
        &server,
        &dsn,
        &json!({"event_id": "02", "level": "fatal", "platform": "python"}),
    )
    .await;
    let others = in_envelope(
        json!({}),
        &[
            ("transaction", &json!({})),
            ("client_report", &json!({})),
            ("novel", &json!(1)),
        ],
    );
    let answer = post(&server, &dsn, "envelope")
        .body(others)
        .send()
        .await
        .unwrap();
    assert_eq!(
        answer.headers()["x-sentry-rate-limits"],
        "3600:transaction:key"
    );
    assert_eq!(count(&server, "TABLE reports").await, 0);

    for number in 10..40 {
        let bare = json!({"event_id": number.to_string(), "level": "fatal", "message": "cart is empty", "timestamp": hours_ago(1)});
        send(&server, &dsn, &bare).await;
    }
    assert_eq!(count(&server, "TABLE reports").await, 10);
    assert_eq!(
        drops(&server.admin()).await,
        ["no_stack 30", "not_a_panic 1", "not_an_event 2", "not_go 1"]
    );
    let report = server.get_json("/api/v1/reports").await["reports"][0]["id"].take();
    let project = server.project_path("shop").await.replace("/api/v1", "");
    for page in [format!("/reports/{}", text(&report)), project] {
        server
            .admin()
            .page(&page)
            .await
            .assert_says(200, "The panic came without a stack");
    }
}

#[tokio::test]
async fn a_dsn_only_submits_and_bad_requests_get_their_cause() {
    let server = Server::builder()
        .env("PANICLE_RATE_LIMIT", "30")
        .start()
        .await;
    let (dsn, other) = (
        new_dsn(&server, "shop").await,
        new_dsn(&server, "till").await,
    );
    let bare = |query: &str| {
        server.anonymous(
            Method::POST,
            &format!("/api/{}/envelope/{query}", dsn["number"]),
        )
    };
    let valid = in_envelope(json!({}), &[("event", &event(1, &[]))]);
    let large = json!({"message": "x".repeat(1 << 20)});
    for (request, status, cause) in [
        (
            bare(&format!("?sentry_key={}", key_of(&dsn))).body(valid.clone()),
            200,
            "0001",
        ),
        (
            bare("").body(format!(
                "{}\n{{\"type\":\"event\"}}\n{}",
                json!({"dsn": dsn["dsn"]}),
                event(2, &[])
            )),
            200,
            "0002",
        ),
        (post(&server, &dsn, "envelope").body("{}"), 200, "id"),
        (bare("").body(valid.clone()), 401, "X-Sentry-Auth"),
        (
            bare(&format!("?sentry_key={}", key_of(&other))).body(valid.clone()),
            403,
            "unknown",
        ),
        (
            post(&server, &dsn, "envelope").body(valid[..valid.len() - 9].to_owned()),
            400,
            "shorter",
        ),
        (
            post(&server, &dsn, "store").body("[]"),
            400,
            "no JSON object",
        ),
        (post(&server, &dsn, "store").json(&large), 413, "1 MiB"),
        (
            server
                .anonymous(Method::GET, "/api/v1/clusters")
                .bearer_auth(key_of(&dsn)),
            401,
            "unknown",
        ),
    ] {
        let answer = json_of(request.send().await.unwrap(), status)
            .await
            .to_string();
        assert!(answer.contains(cause), "{answer}");
    }
    assert_eq!(only_cluster(&server, "shop").await["occurrence_count"], 2);
    let mut statuses = Vec::new();
    for _ in 0..61 {
        statuses.push(
            post(&server, &other, "envelope")
                .body("{}")
                .send()
                .await
                .unwrap()
                .status()
                .as_u16(),
        );
    }
    assert!(statuses.contains(&429));

    let path = format!("{}/dsns", server.project_path("shop").await);
    assert!(
        !server
            .get_json(&path)
            .await
            .to_string()
            .contains(&key_of(&dsn))
    );
    assert_eq!(
        server
            .admin()
            .delete(&format!("{path}/{}", text(&dsn["id"])))
            .await,
        204
    );
    assert_eq!(
        post(&server, &dsn, "envelope")
            .body(valid)
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
}
