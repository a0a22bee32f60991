//! Occurrences: how many, when and where.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::sql::{OLDER_RULES, Sql};
use crate::harness::traces::{nil_dereference, recovered};
use crate::harness::{Server, json as json_of, run, text};

pub fn hours_ago(hours: i64) -> DateTime<Utc> {
    Utc::now().duration_trunc(TimeDelta::hours(1)).unwrap() - TimeDelta::hours(hours)
}

/// A panic a minute.
fn log(function: &str, start: DateTime<Utc>, panics: usize) -> String {
    let trace = |n: usize| {
        let time = start + TimeDelta::minutes(n as i64);
        recovered(
            function,
            &time.format("%Y/%m/%d %H:%M:%S ").to_string(),
            n + 2,
        )
    };
    (0..panics).map(trace).collect()
}

async fn submit(server: &Server, query: &str, text: &str) -> Value {
    let path = format!("/api/v1/reports?project=shop&{query}");
    json_of(server.admin().post_text(&path, text).await, 201).await
}

/// As `panicle run` sends a crash.
async fn send(server: &Server, key: usize, facts: Value) -> Value {
    let mut envelope =
        json!({"project": "shop", "text": nil_dereference("total"), "release": "v1.0.0"});
    envelope
        .as_object_mut()
        .unwrap()
        .extend(facts.as_object().unwrap().clone());
    let request = (server.request(Method::POST, "/api/v1/reports"))
        .header("content-type", "application/vnd.panicle+json")
        .header("idempotency-key", key)
        .body(envelope.to_string());
    json_of(request.send().await.unwrap(), 201).await
}

fn path_of(report: &Value) -> String {
    format!(
        "/api/v1/clusters/{}",
        text(&report["crashes"][0]["cluster_id"])
    )
}

async fn totals(server: &Server, report: &Value) -> Value {
    let cluster = server.get_json(&path_of(report)).await;
    json!([cluster["crash_count"], cluster["occurrence_count"]])
}

/// A cluster's labels, each as `key=value count`.
pub fn labels_of(cluster: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for label in cluster["labels"].as_array().unwrap() {
        for it in label["values"].as_array().unwrap() {
            all.push(format!(
                "{}={} {}",
                text(&label["key"]),
                text(&it["value"]),
                it["occurrence_count"]
            ));
        }
    }
    all
}

#[tokio::test]
async fn a_log_counts_each_panic_at_its_time_and_only_once() {
    let server = Server::start().await;
    let start = hours_ago(30);
    let first = submit(&server, "release=v1.0.0", &log("total", start, 500)).await;
    assert_eq!(first["crashes"][0]["occurrences"], 500);
    assert_eq!(first["crashes"][0]["occurred_at"], json!(start));
    let cluster = server.get_json(&path_of(&first)).await;
    let last = start + TimeDelta::minutes(499);
    assert_eq!(
        json!([cluster["first_seen"], cluster["last_seen"]]),
        json!([start, last])
    );
    assert_eq!(cluster["last_release"], "v1.0.0");
    let hours = cluster["hours"].as_array().unwrap().iter();
    let hours = Value::from_iter(hours.map(|it| it["occurrence_count"].clone()));
    assert_eq!(hours, json!([60, 60, 60, 60, 60, 60, 60, 60, 20]));
    assert_eq!(totals(&server, &first).await, json!([1, 500]));

    let again = submit(&server, "release=v1.0.0", &log("total", start, 500)).await;
    assert_eq!(again["crashes"][0]["counted_occurrences"], 0);
    assert_eq!(totals(&server, &first).await, json!([2, 500]));
    let grown = submit(&server, "release=v1.0.0", &log("total", start, 1600)).await;
    assert_eq!(totals(&server, &first).await, json!([3, 1600]));
    submit(
        &server,
        "release=v1.0.0&host=other",
        &log("total", start, 5),
    )
    .await;
    assert_eq!(totals(&server, &first).await, json!([4, 1605]));
    assert_counts_equal_a_recount(&server).await;

    server
        .admin()
        .delete(&format!("/api/v1/reports/{}", text(&grown["id"])))
        .await;
    assert_eq!(totals(&server, &first).await, json!([3, 505]));
    assert_eq!(
        server.get_json(&path_of(&first)).await["last_seen"],
        json!(last)
    );
    assert_counts_equal_a_recount(&server).await;
    submit(&server, "release=v1.0.0", &log("total", start, 1600)).await;
    assert_eq!(totals(&server, &first).await, json!([4, 1605]));
}

#[tokio::test]
async fn a_loop_of_requests_keeps_its_counts_and_ten_texts_an_hour() {
    let server = Server::start().await;
    let start = hours_ago(2);
    let facts = |n: usize| {
        let at = start + TimeDelta::seconds(n as i64 / 2);
        json!({"occurred_at": at, "environment": "production", "host": format!("web-{n}")})
    };
    let mut answers = Vec::new();
    for round in 0..10 {
        answers.extend(
            join_all((0..25).map(|n| send(&server, round * 25 + n, facts(round * 25 + n)))).await,
        );
    }
    let first = &answers[0];
    assert_eq!(totals(&server, first).await, json!([250, 250]));
    assert_eq!(
        answers.iter().filter(|it| it["is_folded"] == true).count(),
        240
    );
    assert_eq!(
        server.admin().crash_now(&answers[249]).await["counted_occurrences"],
        241
    );
    for (table, most) in [
        ("reports", 10),
        ("crashes", 10),
        ("occurrence_marks", 11),
        ("group_facets", 103),
    ] {
        assert!(
            count(&server, &format!("TABLE {table}")).await <= most,
            "{table}"
        );
    }

    for n in [0, 3, 100, 249] {
        send(&server, n, facts(n)).await;
    }
    assert_eq!(totals(&server, first).await, json!([250, 250]));
    let metrics = server.get("/metrics").await.text().await.unwrap();
    assert!(metrics.contains("panicle_reports_total 250\n"), "{metrics}");
    let cluster = server.get_json(&path_of(first)).await;
    assert_eq!(
        labels_of(&cluster)[..3],
        [
            "environment=production 250",
            "process=died 250",
            "host=(other) 150"
        ]
    );
    assert_eq!(cluster["last_seen"], facts(249)["occurred_at"]);
    assert_counts_equal_a_recount(&server).await;

    Sql::connect(&server.database_url)
        .await
        .execute(OLDER_RULES)
        .await;
    assert_eq!(run(server.command().arg("regroup")).await.code, Some(0));
    send(&server, 100, facts(100)).await;
    assert_eq!(totals(&server, first).await, json!([250, 250]));
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_loop_of_two_crashes_in_each_request_is_bounded_too() {
    let server = Server::start().await;
    let both = nil_dereference("total") + &nil_dereference("ship");
    let facts = json!({"occurred_at": hours_ago(1), "host": "web-1", "text": both});
    let mut last = Value::Null;
    for key in (0..30).chain([29]) {
        last = send(&server, key, facts.clone()).await;
    }
    assert_eq!(count(&server, "TABLE reports").await, 10);
    for crash in last["crashes"].as_array().unwrap() {
        assert_eq!(
            totals(&server, &json!({"crashes": [crash]})).await,
            json!([30, 30])
        );
    }
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_folded_crash_after_a_fix_is_a_regression() {
    let server = Server::start().await;
    let now = || json!({"occurred_at": Utc::now(), "environment": "production"});
    let first = send(&server, 0, now()).await;
    join_all((1..12).map(|n| send(&server, n, now()))).await;
    let fix = json!({"status": "resolved", "fixed_in": ["v1.0.0"]});
    let resolved = server
        .admin()
        .send(Method::PATCH, &path_of(&first), fix, 200)
        .await;
    assert_eq!(resolved["status"], "resolved");
    send(&server, 12, now()).await;
    assert_eq!(
        server.get_json(&path_of(&first)).await["status"],
        "regressed"
    );
}

#[tokio::test]
async fn labels_come_from_the_submitter_or_the_line_and_can_be_searched() {
    let server = Server::start().await;
    let query = "environment=production&host=web-1&tag.region=eu&tag.password=hunter2hunter2";
    let given = submit(&server, query, &nil_dereference("total")).await;
    assert_eq!(
        given["crashes"][0]["tags"],
        json!({"password": "[REDACTED]", "region": "eu"})
    );
    let record = json!({
        "time": hours_ago(1), "level": "ERROR", "env": "staging", "host": "web-2", "region": "us",
        "msg": recovered("ship", "", 7),
    });
    let logged = submit(&server, "host=given", &record.to_string()).await;
    assert_eq!(logged["crashes"][0]["occurred_at"], record["time"]);
    assert_eq!(
        labels_of(&server.get_json(&path_of(&logged)).await),
        [
            "environment=staging 1",
            "process=recovered 1",
            "host=given 1",
            "tag.region=us 1"
        ]
    );
    submit(
        &server,
        "environment=staging",
        &log("ship", hours_ago(5), 9),
    )
    .await;
    submit(&server, "", &nil_dereference("total")).await;
    submit(&server, "", &nil_dereference("total")).await;

    for (query, expected) in [
        ("q=environment:production", vec![&given]),
        ("environment=staging", vec![&logged]),
        (
            "q=environment:staging+environment:production&sort=count",
            vec![&given, &logged],
        ),
        ("sort=occurrences", vec![&logged, &given]),
        ("q=environment:staging&environment=production", vec![]),
        ("q=host:web-1+tag.region:eu", vec![&given]),
        ("q=process:recovered", vec![&logged]),
        ("q=tag.region:asia", vec![]),
    ] {
        let found = server.get_json(&format!("/api/v1/clusters?{query}")).await;
        let found = Vec::from_iter(
            found["clusters"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| &it["id"]),
        );
        let expected = Vec::from_iter(expected.iter().map(|it| &it["crashes"][0]["cluster_id"]));
        assert_eq!(found, expected, "{query}");
    }
    let page = server
        .get(&path_of(&logged).replace("/api/v1", ""))
        .await
        .text()
        .await
        .unwrap();
    for part in [
        "10 occurrences in 1 project",
        "The last two days",
        "q=environment%3Astaging",
        ">recovered<",
    ] {
        assert!(page.contains(part), "{part}");
    }

    let too_many = String::from_iter((0..21).map(|n| format!("&tag.t{n}=x")));
    for (query, cause) in [
        (&too_many[..], "at most 20 tags"),
        ("&tag.a:b=x", "A tag's name"),
        ("&host=a%0Ab", "line break"),
    ] {
        let path = format!("/api/v1/reports?project=shop{query}");
        let refusal = json_of(server.admin().post_text(&path, "text").await, 422).await;
        assert!(text(&refusal["detail"]).contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn occurrences_follow_merges_and_corrected_releases() {
    let server = Server::start().await;
    let one = submit(
        &server,
        "environment=production",
        &log("total", hours_ago(40), 1500),
    )
    .await;
    let other = submit(&server, "environment=ci", &log("ship", hours_ago(3), 70)).await;
    let into = json!({"into": one["crashes"][0]["cluster_id"]});
    let merged = server
        .admin()
        .post(&format!("{}/merge", path_of(&other)), into, 200)
        .await;
    assert_eq!(totals(&server, &one).await, json!([2, 1570]));
    assert_counts_equal_a_recount(&server).await;
    let release = format!("/api/v1/reports/{}/release", text(&one["id"]));
    let request = server
        .request(Method::PUT, &release)
        .json(&json!({"release": "v2.0.0"}));
    assert_eq!(request.send().await.unwrap().status(), 204);
    assert_eq!(
        server.get_json(&path_of(&one)).await["releases"][0]["occurrence_count"],
        1500
    );
    let undo = format!("/api/v1/events/{}/undo", text(&merged["event_id"]));
    server.admin().post(&undo, json!({}), 200).await;
    assert_eq!(totals(&server, &other).await, json!([1, 70]));
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn paging_a_clusters_reports_loses_none_whose_crashes_differ_in_time() {
    let server = Server::start().await;
    let mut last = Value::Null;
    for n in 0..6 {
        let text = log("total", hours_ago(20 - n), 1) + &log("ship", hours_ago(1 + n), 1);
        last = submit(&server, "", &text).await;
    }
    let cluster = text(&last["crashes"][0]["cluster_id"]);
    let (mut ids, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let mut page = server
            .get_json(&format!(
                "/api/v1/reports?cluster={cluster}&limit=2&cursor={after}"
            ))
            .await;
        ids.extend(
            page["reports"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].clone()),
        );
        cursor = page["next"].take();
    }
    assert_eq!((ids.len(), &ids[0]), (6, &last["id"]));
}
