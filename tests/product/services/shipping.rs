//! Shipped logs: joining, resends, routing and limits.

use std::io::Write;

use flate2::write::GzEncoder;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{drops, latest_report, only_cluster, records, settle, ship};
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{nil_dereference, recovered};
use crate::harness::{Server, json as json_of, run, text};
use crate::occurrences::{hours_ago, labels_of};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn half_a_trace_survives_a_kill_and_only_the_crash_is_kept() {
    let mut server = Server::start().await;
    let chatter = String::from_iter((0..30).map(|n| format!("served order{n}\n")));
    let log = format!(
        "{chatter}password=hunter2hunter2\n{}",
        nil_dereference("total")
    );
    let fields = json!({"service": "shop", "environment": "production", "host": "web-1", "release": "v1.2.0"});
    let all = records(&log, hours_ago(3), &fields);
    let (first, rest) = all.split_at(all.len() - 5);
    ship(&server.admin(), "", first, 200).await;
    assert_eq!(
        count(
            &server,
            "SELECT FROM log_streams WHERE text ~ 'hunter2|order20'"
        )
        .await,
        0
    );
    server.kill().await;
    server.restart().await;
    ship(&server.admin(), "", rest, 200).await;
    settle(&server).await;

    let cluster = only_cluster(&server, "shop").await;
    assert_eq!(
        labels_of(&cluster),
        ["environment=production 1", "process=died 1", "host=web-1 1"]
    );
    assert_eq!(cluster["first_seen"], all[31]["time"]);
    assert_eq!(cluster["last_release"], "v1.2.0");
    let kept =
        "served order26\nserved order27\nserved order28\nserved order29\npassword=[REDACTED]\n";
    assert_eq!(
        latest_report(&server, &cluster).await["text"],
        kept.to_owned() + &nil_dereference("total")
    );
    let pasted = server.submit("shop", &nil_dereference("total")).await;
    assert_eq!(pasted["crashes"][0]["cluster_id"], cluster["id"]);
    let regrouped = run(server.command().arg("regroup")).await;
    assert_eq!(regrouped.code, Some(0));
    assert_eq!(only_cluster(&server, "shop").await["occurrence_count"], 2);
}

#[tokio::test]
async fn a_crash_loop_from_four_shippers_is_counted_exactly_in_few_rows() {
    let server = Server::start().await;
    let (admin, start) = (server.admin(), hours_ago(2));
    let log = String::from_iter((0..300).map(|n| recovered("total", "", n)));
    let pods = [1, 2, 3, 4].map(|pod| {
        records(
            &log,
            start,
            &json!({"kubernetes": {"pod_name": format!("shop-{pod}")}}),
        )
    });
    let send = async |records: &[Value], size| {
        for batch in records.chunks(size) {
            ship(&admin, "?project=shop", batch, 200).await;
        }
    };
    join_all(pods.iter().map(|records| send(records, 500))).await;
    // One shipper starts over, and cuts its batches elsewhere.
    send(&pods[0], 777).await;
    settle(&server).await;
    let cluster = only_cluster(&server, "shop").await;
    assert_eq!(
        json!([cluster["occurrence_count"], cluster["crash_count"]]),
        json!([1200, 1200])
    );
    assert_eq!(
        labels_of(&cluster)[..2],
        ["process=recovered 1200", "host=shop-1 300"]
    );
    assert_eq!(count(&server, "TABLE reports").await, 10);
    assert!(count(&server, "TABLE occurrence_marks").await < 30);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_log_with_no_crash_leaves_nothing() {
    let server = Server::start().await;
    let fields = json!({"service": "quiet"});
    let receipt = ship(
        &server.admin(),
        "",
        &records(&"served\n".repeat(50), hours_ago(1), &fields),
        200,
    )
    .await;
    assert_eq!(
        receipt,
        json!({"records": 50, "occurrences": 0, "refused": 0, "detail": null})
    );
    assert_eq!(count(&server, "TABLE log_streams").await, 0);
    let trace = nil_dereference("total");
    let (_, stack) = trace.split_once("\n\n").unwrap();
    ship(
        &server.admin(),
        "",
        &records(
            &format!("no need to panic\nslow request\n\n{stack}"),
            hours_ago(1),
            &fields,
        ),
        200,
    )
    .await;
    settle(&server).await;
    assert_eq!(
        count(
            &server,
            "SELECT FROM projects UNION ALL SELECT FROM reports"
        )
        .await,
        0
    );
}

#[tokio::test]
async fn text_with_no_times_is_joined_and_a_key_tells_a_repeat_from_a_resend() {
    let server = Server::start().await;
    let trace = nil_dereference("total");
    let send = async |query: &str, key: &str, body: &str| {
        let request = server.request(
            Method::POST,
            &format!("/api/v1/logs?environment=ci&{query}"),
        );
        let request = request
            .header("idempotency-key", key)
            .header("content-encoding", "gzip");
        json_of(
            request.body(gzip(body.as_bytes())).send().await.unwrap(),
            200,
        )
        .await
    };
    for line in trace.repeat(3).split_inclusive('\n') {
        send("project=lines", "", line).await;
    }
    for key in ["", "", "a", "b", "a"] {
        send("project=whole", key, &trace).await;
    }
    settle(&server).await;
    let cluster = only_cluster(&server, "lines").await;
    for project in cluster["projects"].as_array().unwrap() {
        assert_eq!(project["occurrence_count"], 3, "{project}");
    }
    assert_eq!(labels_of(&cluster)[0], "environment=ci 6");
}

#[tokio::test]
async fn services_get_projects_up_to_a_limit_and_refusals_are_shown() {
    let server = Server::builder()
        .env("PANICLE_MAX_SERVICE_PROJECTS", "1")
        .start()
        .await;
    let crash = |service: &str| {
        records(
            &nil_dereference(service),
            hours_ago(1),
            &json!({"service": service}),
        )
    };
    server.submit("known", "no crash").await;
    let admin = server.admin();
    // Both are within the limit when they arrive, but only one is when its crash is complete.
    ship(&admin, "", &[crash("first"), crash("second")].concat(), 200).await;
    settle(&server).await;
    let receipt = ship(&admin, "", &[crash("third"), crash("known")].concat(), 200).await;
    assert_eq!(receipt["refused"], 12);
    assert!(text(&receipt["detail"]).contains("`third`"), "{receipt}");
    let nameless = ship(
        &admin,
        "",
        &records(&nil_dereference("total"), hours_ago(1), &json!({})),
        422,
    )
    .await;
    assert!(text(&nameless["detail"]).contains("?project=NAME"));

    let member = server.user("ada", &[("known", "triager")]).await;
    let token = member.new_token(&["submit"], None).await;
    ship(&token, "", &crash("other"), 422).await;
    ship(&token, "?project=other", &crash("known"), 404).await;
    ship(
        &member.new_token(&["submit"], Some("known")).await,
        "",
        &crash("renamed"),
        200,
    )
    .await;
    settle(&server).await;

    assert_eq!(count(&server, "TABLE projects").await, 2);
    assert_eq!(
        count(&server, "SELECT FROM reports WHERE crash_count = 1").await,
        3
    );
    assert_eq!(
        drops(&admin).await,
        [
            "no_project 12",
            "no_service 12",
            "project_limit 12",
            "project_limit 12"
        ]
    );
    assert_eq!(drops(&member).await, [""; 0]);
    admin
        .page("/projects")
        .await
        .assert_says(200, "12 lines from third");
}

#[tokio::test]
async fn otlp_answers_in_its_own_terms() {
    let server = Server::start().await;
    let request = |service: &[&str]| {
        let names = Vec::from_iter(
            service
                .iter()
                .map(|name| json!({"key": "service.name", "value": {"stringValue": name}})),
        );
        let record = json!({"timeUnixNano": "1769851800250000000", "body": {"stringValue": nil_dereference("total")}});
        json!({"resourceLogs": [{"resource": {"attributes": names}, "scopeLogs": [{"logRecords": [record]}]}]})
    };
    let admin = server.admin();
    for body in [json!({}), request(&["shop"]), request(&["shop"])] {
        assert_eq!(admin.post("/v1/logs", body, 200).await, json!({}));
    }
    let partial = admin.post("/v1/logs", request(&[]), 200).await;
    assert_eq!(partial["partialSuccess"]["rejectedLogRecords"], "1");
    assert!(
        text(
            &admin
                .post("/v1/logs", json!({"resourceLogs": 7}), 400)
                .await["detail"]
        )
        .contains("unexpected value")
    );
    for (body, status, cause) in [(&b""[..], 200, ""), (b"\x0a\x05a", 400, "not protobuf")] {
        let request = server
            .request(Method::POST, "/v1/logs")
            .header("content-type", "application/x-protobuf");
        let answer = request.body(body).send().await.unwrap();
        assert_eq!(
            (
                answer.status().as_u16(),
                answer.headers()["content-type"].as_bytes()
            ),
            (status, &b"application/x-protobuf"[..])
        );
        assert!(answer.text().await.unwrap().contains(cause));
    }
    settle(&server).await;
    assert_eq!(only_cluster(&server, "shop").await["occurrence_count"], 1);
}

#[tokio::test]
async fn a_batch_past_a_limit_is_refused_with_its_cause() {
    let builder = Server::builder().env("PANICLE_MAX_REPORT_MIB", "1");
    let server = builder.env("PANICLE_MAX_CRASHES", "2").start().await;
    let large = vec![b'x'; 2 << 20];
    for (encoding, body, status, cause) in [
        ("identity", large.clone(), 413, "PANICLE_MAX_REPORT_MIB"),
        ("gzip", gzip(&large), 413, "PANICLE_MAX_REPORT_MIB"),
        ("gzip", b"plain".to_vec(), 400, "decompressed"),
        ("zstd", b"plain".to_vec(), 400, "Send gzip"),
        ("identity", b"\x92\xd7\x00\xff".to_vec(), 400, "MessagePack"),
        (
            "identity",
            br#"[{"log": "cut"#.to_vec(),
            400,
            "line 1, column 13",
        ),
    ] {
        let request = server
            .request(Method::POST, "/api/v1/logs?project=shop")
            .header("content-encoding", encoding);
        let refusal = json_of(request.body(body).send().await.unwrap(), status).await;
        assert!(text(&refusal["detail"]).contains(cause), "{refusal}");
    }
    let log = ["a", "b", "c", "d"].map(nil_dereference).concat() + &"served\n".repeat(30);
    let receipt = ship(
        &server.admin(),
        "?project=shop",
        &records(&log, hours_ago(1), &json!({})),
        200,
    )
    .await;
    assert_eq!(receipt["occurrences"], 2);
    assert_eq!(drops(&server.admin()).await, ["crash_limit 2"]);
}
