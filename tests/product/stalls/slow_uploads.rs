//! Clients that stop sending hold only what they have sent, and not for long.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{padded, store};
use crate::harness::Server;
use crate::harness::traces::nil_dereference;

const MIB: usize = 1024 * 1024;
/// Twice the longest that a client may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);

async fn server_open_to_visitors(request_timeout: &str) -> Server {
    let builder = Server::builder().env("PANICLE_REQUEST_TIMEOUT", request_timeout);
    let server = builder.start().await;
    store(&server, &nil_dereference("total")).await;
    let open = json!({"is_public": true, "visitors_may_submit": true});
    server.change_project("shop", open).await;
    server
}

async fn send(server: &Server, bytes: &str) -> TcpStream {
    let address = server.url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// Reads the head of one answer.
async fn next_status(stream: &mut TcpStream) -> u16 {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head.split(' ').nth(1).unwrap().parse().unwrap()
}

/// A visitor's upload that declares `bytes`, and stalls after a few.
async fn stalled_upload(server: &Server, bytes: usize) -> TcpStream {
    let head = format!(
        "POST /api/v1/reports?project=shop HTTP/1.1\r\nHost: test\r\n\
         Expect: 100-continue\r\nContent-Length: {bytes}\r\n\r\n"
    );
    let mut stream = send(server, &head).await;
    // The server says this once it reads the body.
    assert_eq!(next_status(&mut stream).await, 100);
    stream.write_all(b"panic: ").await.unwrap();
    stream
}

#[tokio::test]
async fn stalled_uploads_hold_only_the_bytes_that_arrived() {
    let server = server_open_to_visitors("120").await;
    // Together they declare all the memory for large reports, and all that is kept for small ones.
    let mut stalled = Vec::new();
    for bytes in [[32 * MIB; 4].as_slice(), &[MIB; 16]].concat() {
        stalled.push(stalled_upload(&server, bytes).await);
    }

    store(&server, &nil_dereference("refund")).await;
    store(&server, &padded(&nil_dereference("refund"), 2 * MIB)).await;
    let metrics = server.get("/metrics").await.text().await.unwrap();
    let held = (metrics.lines()).find_map(|line| line.strip_prefix("panicle_in_flight_bytes "));
    let held: usize = held.unwrap().parse().unwrap();
    assert!(held < 4 * MIB, "{held} bytes are held");
}

#[tokio::test]
async fn a_silent_body_is_refused_long_before_the_request_times_out() {
    let server = server_open_to_visitors("600").await;
    let mut upload = stalled_upload(&server, MIB).await;
    let status = timeout(PATIENCE, next_status(&mut upload)).await;
    assert!(status.expect("the server still waits for the body") >= 400);
}

#[tokio::test]
async fn a_connection_with_an_unfinished_head_is_closed() {
    let builder = Server::builder().env("PANICLE_REQUEST_TIMEOUT", "2");
    let server = builder.start().await;
    for sent in ["GET /healthz HTTP/1.1\r\nHost: te", ""] {
        let mut stream = send(&server, sent).await;
        let closed = timeout(PATIENCE, stream.read_to_end(&mut Vec::new())).await;
        assert!(closed.is_ok(), "still open after {sent:?}");
    }
}
