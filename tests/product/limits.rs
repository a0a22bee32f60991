//! Each limit refuses quickly, by name, and leaves the server working.

use std::io::Write;
use std::time::Duration;

use reqwest::{Method, Response};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::counts::count;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, eventually, json as json_of, text};

const SUBMIT: &str = "/api/v1/reports?project=shop";
const MIB: usize = 1024 * 1024;

async fn assert_refused(response: Response, status: u16, names: &str) {
    assert_eq!(
        response.headers().contains_key("retry-after"),
        matches!(status, 429 | 503)
    );
    let problem = json_of(response, status).await;
    assert!(text(&problem["detail"]).contains(names), "{problem}");
}

/// Promises a body and sends none of it.
async fn start_upload(server: &Server, bytes: usize) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://"))
        .await
        .unwrap();
    let head = format!(
        "POST {SUBMIT} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\nContent-Length: {bytes}\r\n\r\n",
        server.admin_token
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn status_line(stream: &mut TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).await.unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[tokio::test]
async fn size_counts_after_decompression() {
    let server = Server::builder()
        .env("PANICLE_MAX_REPORT_MIB", "1")
        .start()
        .await;
    server.submit("shop", &"x".repeat(MIB)).await;
    assert_refused(
        server.admin().post_text(SUBMIT, &"x".repeat(MIB + 1)).await,
        413,
        "1 MiB",
    )
    .await;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b'x'; 2 * MIB]).unwrap();
    let inflating = server
        .request(Method::POST, SUBMIT)
        .body(gzip.finish().unwrap());
    assert_refused(inflating.send().await.unwrap(), 413, "1 MiB").await;

    // A client that reads nothing until it has sent everything still gets the answer.
    let mut stream = start_upload(&server, 20 * MIB).await;
    stream.write_all(&vec![b'x'; 20 * MIB]).await.unwrap();
    assert_eq!(status_line(&mut stream).await, "HTTP/1.1 413");
}

#[tokio::test]
async fn too_many_distinct_crashes_store_nothing() {
    let server = Server::builder()
        .env("PANICLE_MAX_CRASHES", "2")
        .start()
        .await;
    let three = ["a", "b", "c"].map(nil_dereference).join("\n");
    assert_refused(
        server.admin().post_text(SUBMIT, &three).await,
        422,
        "3 distinct crashes",
    )
    .await;
    assert_eq!(count(&server, "SELECT FROM reports").await, 0);
    assert_eq!(
        server.submit("shop", &nil_dereference("a").repeat(5)).await["crashes"][0]["copies"],
        5
    );
}

#[tokio::test]
async fn large_uploads_use_up_their_memory_but_small_reports_still_pass() {
    let server = Server::builder()
        .env("PANICLE_MAX_REPORT_MIB", "4")
        .env("PANICLE_MAX_IN_FLIGHT_MIB", "5")
        .start()
        .await;
    let in_flight = async |bytes: usize| {
        server
            .get("/metrics")
            .await
            .text()
            .await
            .unwrap()
            .contains(&format!("panicle_in_flight_bytes {bytes}\n"))
    };
    let mut stalled = start_upload(&server, 4 * MIB).await;
    stalled.write_all(&vec![b'x'; 4 * MIB - 1]).await.unwrap();
    eventually("the upload has its memory", async || {
        in_flight(4 * MIB).await
    })
    .await;
    assert_refused(
        server.admin().post_text(SUBMIT, &"x".repeat(2 * MIB)).await,
        503,
        "in flight",
    )
    .await;
    server.submit("shop", &nil_dereference("total")).await;
    drop(stalled);
    eventually("the memory is free", async || in_flight(0).await).await;
    server.submit("shop", &"x".repeat(2 * MIB)).await;

    let metrics = server.get("/metrics").await.text().await.unwrap();
    assert!(
        metrics.contains("panicle_crashes_total{verdict=\"new\"} 1") && !metrics.contains("shop"),
        "{metrics}"
    );
}

#[tokio::test]
async fn fifty_large_pastes_at_once_stay_within_a_gibibyte() {
    // A debug build on a busy machine is slow, and this is no test of speed.
    let patience = Duration::from_secs(600);
    let server = Server::builder()
        .env("PANICLE_REQUEST_TIMEOUT", &patience.as_secs().to_string())
        .start()
        .await;
    let noise = "2024-05-06 level=info msg=\"served a request\" path=/cart\n";
    let paste =
        bytes::Bytes::from(noise.repeat(30_000_000 / noise.len()) + &nil_dereference("total"));
    let send = async || {
        let response = server
            .request(Method::POST, SUBMIT)
            .timeout(patience)
            .body(paste.clone())
            .send()
            .await
            .unwrap();
        let status = response.status().as_u16();
        response.bytes().await.unwrap();
        status
    };
    let statuses = futures_util::future::join_all((0..50).map(|_| send())).await;
    assert!(
        statuses.contains(&201) && statuses.iter().all(|status| [201, 503].contains(status)),
        "{statuses:?}"
    );
    assert!(server.memory_mib("VmHWM").is_none_or(|peak| peak < 1024.0));
}

#[tokio::test]
async fn a_slow_request_is_cut_off() {
    let server = Server::builder()
        .env("PANICLE_REQUEST_TIMEOUT", "1")
        .start()
        .await;
    assert_eq!(
        status_line(&mut start_upload(&server, 100).await).await,
        "HTTP/1.1 503"
    );
}

#[tokio::test]
async fn rates_bind_visitors_and_users_but_not_the_admin_token() {
    let limits = [
        ("PANICLE_RATE_LIMIT", "3"),
        ("PANICLE_VISITOR_RATE_LIMIT", "8"),
        ("PANICLE_VISITOR_REPORT_LIMIT", "1"),
    ];
    let server = limits
        .iter()
        .fold(Server::builder(), |builder, (name, value)| {
            builder.env(name, value)
        })
        .start()
        .await;
    server.submit("shop", "text").await;
    server
        .change_project(
            "shop",
            json!({"is_public": true, "visitors_may_submit": true}),
        )
        .await;
    let user = server.user("someone", &[]).await;
    for (actor, path, limit, names) in [
        (server.visitor(), SUBMIT, 1, "1 reports from a visitor"),
        (server.visitor(), "/api/v1/match", 8, "8 requests a minute"),
        (user, "/api/v1/match", 3, "3 requests a minute"),
    ] {
        // A window may end during the test, so two windows' worth is the most that can pass.
        let mut response = actor.post_text(path, "text").await;
        assert!(response.status().is_success());
        for _ in 0..2 * limit {
            if response.status().is_success() {
                response = actor.post_text(path, "text").await;
            }
        }
        assert_refused(response, 429, names).await;
    }
    for _ in 0..20 {
        server.submit("shop", "text").await;
    }
}
