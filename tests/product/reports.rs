//! Submitting, matching and reading reports.

use std::io::Write;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Server, json as json_of, panicle, run, scratch_dir, text};

const SUBMIT: &str = "/api/v1/reports?project=shop";

async fn check(server: &Server, query: &str, text: &str) -> Value {
    let response = server
        .admin()
        .post_text(&format!("/api/v1/match{query}"), text)
        .await;
    json_of(response, 200).await["crashes"][0].take()
}

#[tokio::test]
async fn a_crash_is_new_then_known_and_a_look_alike_is_similar() {
    let server = Server::start().await;
    let first = server.submit("acme/shop", &nil_dereference("total")).await;
    let crash = &first["crashes"][0];
    assert_eq!(first["project"], "acme/shop");
    assert_eq!(crash["verdict"], "new");
    assert_eq!(crash["culprit"]["function"], "example.com/shop/cart.total");
    assert_eq!(
        server
            .get_json(&format!("/api/v1/reports/{}", text(&first["id"])))
            .await,
        first
    );

    for again in [
        nil_dereference("total").replace(":42", ":57"),
        nil_dereference_via("total", "retry"),
    ] {
        let again = server.submit("acme/shop", &again).await;
        assert_eq!(again["crashes"][0]["verdict"], "known");
        assert_eq!(again["crashes"][0]["cluster_id"], crash["cluster_id"]);
    }

    let alike = server.submit("acme/shop", &index_fault("total")).await["crashes"][0].take();
    assert_eq!(alike["verdict"], "similar");
    assert_eq!(alike["related"][0]["cluster_id"], crash["cluster_id"]);
    assert!(alike["related"][0]["reasons"][0].is_string());
    let now = server.admin().crash_now(&first).await;
    assert_eq!(
        (&now["verdict"], &now["related"][0]["cluster_id"]),
        (&json!("new"), &alike["cluster_id"])
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn two_crashes_of_one_report_are_not_known_from_each_other() {
    let server = Server::start().await;
    let text = nil_dereference("total")
        + "\nand later:\n\n"
        + &nil_dereference("total").replace(":42", ":57");
    let report = server.submit("shop", &text).await;
    let [first, second] = &report["crashes"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(first["cluster_id"], second["cluster_id"]);
    assert_ne!(first["id"], second["id"]);
    assert_eq!([&first["verdict"], &second["verdict"]], ["new", "new"]);
}

#[tokio::test]
async fn projects_share_a_library_bug_but_not_their_main() {
    let server = Server::start().await;
    let cluster = async |project: &str, text: &str| {
        server.submit(project, text).await["crashes"][0]["cluster_id"].take()
    };
    assert_eq!(
        cluster("one", &library_fault("example.com/one", "v1.2.0")).await,
        cluster("two", &library_fault("example.com/two", "v1.3.1")).await
    );
    let in_main = |folder: &str| {
        format!(
            "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/{folder}/main.go:9 +0x1d\n"
        )
    };
    assert_ne!(
        cluster("one", &in_main("one")).await,
        cluster("two", &in_main("two")).await
    );
}

#[tokio::test]
async fn match_answers_the_same_and_stores_nothing() {
    let server = Server::start().await;
    let new = check(&server, "?project=shop", &nil_dereference("total")).await;
    assert_eq!(
        (&new["verdict"], &new["cluster_id"]),
        (&json!("new"), &Value::Null)
    );
    assert_eq!(count(&server, "SELECT FROM projects").await, 0);

    let stored = server.submit("shop", &nil_dereference("total")).await["crashes"][0].take();
    for query in ["", "?project=shop"] {
        let known = check(&server, query, &nil_dereference("total")).await;
        assert_eq!(
            (&known["verdict"], &known["cluster_id"]),
            (&json!("known"), &stored["cluster_id"])
        );
    }
    let similar = check(&server, "?project=shop", &index_fault("total")).await;
    assert_eq!(
        (&similar["verdict"], &similar["cluster_id"]),
        (&json!("similar"), &Value::Null)
    );
    assert_eq!(count(&server, "SELECT FROM reports").await, 1);
}

#[tokio::test]
async fn a_bare_message_and_a_text_with_no_crash_are_stored_unplaced() {
    let server = Server::start().await;
    let bare = server
        .submit(
            "shop",
            "panic: runtime error: invalid memory address or nil pointer dereference",
        )
        .await;
    assert_eq!(
        (
            &bare["crashes"][0]["verdict"],
            &bare["crashes"][0]["cluster_id"]
        ),
        (&json!("insufficient"), &Value::Null)
    );
    let prose = server.submit("shop", "It is slow\0 today.").await;
    assert_eq!(prose["crashes"], json!([]));
    assert!(text(&prose["text"]).ends_with("today."));
    assert_eq!(count(&server, "SELECT FROM clusters").await, 0);
}

#[tokio::test]
async fn says_what_it_did_not_understand() {
    let server = Server::start().await;
    let envelope = json!({"text": nil_dereference("total"), "relese": "v1.2.0"});
    for (route, status) in [("reports", 201), ("match", 200)] {
        let notes = async |query: &str, content_type: &str| {
            let path = format!("/api/v1/{route}?project=shop&host=a&tag.b=c{query}");
            let request =
                (server.request(Method::POST, &path)).header("content-type", content_type);
            let answer = request.body(envelope.to_string()).send().await.unwrap();
            json_of(answer, status).await["notes"].take()
        };
        assert_eq!(notes("", "text/plain").await, json!([]));
        assert_eq!(
            notes("&titel=x", "application/vnd.panicle+json").await[0]["text"],
            "Not known, and so ignored: the parameter `titel`, the field `relese`."
        );
        assert_eq!(
            notes("", "application/json").await[0]["kind"],
            "read_as_log"
        );
    }
}

#[tokio::test]
async fn takes_an_envelope_gzip_and_a_wish_for_less() {
    let server = Server::start().await;
    let envelope = json!({"text": nil_dereference("total"), "project": "shop", "release": "v1.2.0", "occurred_at": "2021-03-04T05:06:07Z"});
    let post = |content_type| {
        server
            .request(Method::POST, SUBMIT)
            .header("content-type", content_type)
    };
    let marked = post("application/vnd.panicle+json; charset=utf-8").body(envelope.to_string());
    let crash = json_of(marked.send().await.unwrap(), 201).await["crashes"][0].take();
    assert_eq!(
        [
            &crash["release"],
            &crash["release_origin"],
            &crash["occurred_at"]
        ],
        ["v1.2.0", "submitter", "2021-03-04T05:06:07Z"]
    );
    let unmarked = json_of(
        post("application/json")
            .body(envelope.to_string())
            .send()
            .await
            .unwrap(),
        201,
    )
    .await;
    assert_eq!(unmarked["text"], envelope.to_string());

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(nil_dereference("total").as_bytes()).unwrap();
    let minimal = post("application/gzip")
        .header("prefer", "return=minimal")
        .body(gzip.finish().unwrap());
    let minimal = json_of(minimal.send().await.unwrap(), 201).await;
    assert_eq!(minimal["crashes"][0]["cluster_id"], crash["cluster_id"]);
    assert_eq!(
        (minimal.get("text"), minimal["crashes"][0].get("related")),
        (None, None)
    );
}

#[tokio::test]
async fn bad_input_gets_a_problem_that_names_the_cause_and_leaves_nothing() {
    let server = Server::start().await;
    let crash = nil_dereference("total");
    for (path, body, status, cause) in [
        (SUBMIT, "", 400, "empty"),
        (SUBMIT, " \n", 400, "empty"),
        ("/api/v1/match", "", 400, "empty"),
        ("/api/v1/reports", &crash, 400, "project"),
        (
            "/api/v1/reports?project=a%00b",
            &crash,
            422,
            "control character",
        ),
        (
            "/api/v1/reports?project=a&project=b",
            &crash,
            400,
            "duplicate field",
        ),
        ("/api/v1/nothing", &crash, 404, "no such address"),
    ] {
        let response = server.admin().post_text(path, body).await;
        assert_eq!(
            response.headers()["content-type"],
            "application/problem+json"
        );
        let problem = json_of(response, status).await;
        assert!(
            text(&problem["detail"]).contains(cause),
            "{path}: {problem}"
        );
        assert_eq!(problem["status"], status);
    }
    assert_eq!(server.get("/api/v1/reports/a%00b").await.status(), 422);
    assert_eq!(count(&server, "SELECT FROM projects").await, 0);
}

#[tokio::test]
async fn an_idempotency_key_stores_one_report_however_retries_race() {
    let server = Server::start().await;
    let send = async |text: String| {
        server
            .request(Method::POST, SUBMIT)
            .header("idempotency-key", "k1")
            .body(text)
            .send()
            .await
            .unwrap()
    };
    let mut ids = Vec::new();
    for response in
        futures_util::future::join_all((0..12).map(|_| send(nil_dereference("total")))).await
    {
        ids.push(json_of(response, 201).await["id"].take());
    }
    assert!(ids.iter().all(|id| *id == ids[0]));
    assert_eq!(send(nil_dereference("other")).await.status(), 422);
    assert_eq!(count(&server, "SELECT FROM crashes").await, 1);
    let metrics = server.get("/metrics").await.text().await.unwrap();
    let one_new_crash = "panicle_crashes_total{verdict=\"new\"} 1\n";
    assert!(metrics.contains(one_new_crash), "{metrics}");
}

#[tokio::test]
async fn secrets_reach_neither_the_database_nor_the_log_nor_the_fingerprint() {
    let server = Server::builder().env("PANICLE_LOG", "debug").start().await;
    let text_with_secrets = "panic: cannot open postgres://app:hunter2hunter2@db/shop\n\ngoroutine 1 [running]:\n\
        main.open()\n\t/home/jdoe77/shop/main.go:9 +0x1d\nmain.main()\n\t/home/jdoe77/shop/main.go:3 +0x1d\n";
    let report = server.submit("shop", text_with_secrets).await;
    assert_eq!(report["redactions"].as_array().unwrap().len(), 2);
    for secret in ["hunter2", "jdoe77"] {
        assert!(!report.to_string().contains(secret) && !server.log().contains(secret));
        for table in ["reports", "crashes", "groups"] {
            assert_eq!(
                count(
                    &server,
                    &format!("SELECT FROM {table} t WHERE t::text LIKE '%{secret}%'")
                )
                .await,
                0
            );
        }
    }
    assert!(!server.log().contains("cannot open") && !server.log().contains(&server.admin_token));

    let file = scratch_dir().join("crash.txt");
    std::fs::write(&file, text_with_secrets).unwrap();
    let parsed: Value = serde_json::from_str(
        &run(panicle().args(["parse", "--json"]).arg(file))
            .await
            .stdout,
    )
    .unwrap();
    assert_eq!(
        parsed["crashes"][0]["fingerprint"],
        report["crashes"][0]["fingerprint"]
    );
}

#[tokio::test]
async fn a_date_alone_says_when_a_crash_occurred() {
    let server = Server::start().await;
    let send = async |occurred_at: &str, status| {
        let envelope = json!({"project": "shop", "text": nil_dereference("total"), "occurred_at": occurred_at});
        let request = server.request(Method::POST, "/api/v1/reports");
        let request = request.header("content-type", "application/vnd.panicle+json");
        json_of(
            request.body(envelope.to_string()).send().await.unwrap(),
            status,
        )
        .await
    };
    for (given, stored) in [
        ("2024-02-29", "2024-02-29T00:00:00Z"),
        ("2024-02-29T09:30:00+01:00", "2024-02-29T08:30:00Z"),
    ] {
        assert_eq!(send(given, 201).await["crashes"][0]["occurred_at"], stored);
    }
    assert!(text(&send("2023-02-29", 422).await["detail"]).contains("occurred_at"));
}
