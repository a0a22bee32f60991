//! More idle connections than the server may have open files.

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::serve_after;
use crate::harness::traces::nil_dereference;
use crate::harness::{Process, client, new_database};

const IDLE_CONNECTIONS: usize = 1100;
const TOKEN: &str = "open-files-admin-token-0123456789";

async fn start(setup: &str) -> (Process, String) {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, hard.min(8192).max(soft), hard).unwrap();
    let mut command = serve_after(setup);
    command
        .env("PANICLE_DATABASE_URL", new_database().await)
        .env("PANICLE_ADMIN_TOKEN", TOKEN);
    let mut process = Process::spawn(&mut command);
    let url = process.listening_url().await;
    (process, url)
}

async fn connect(url: &str) -> TcpStream {
    TcpStream::connect(url.trim_start_matches("http://"))
        .await
        .unwrap()
}

/// Opens the idle connections, stores a report past them, and gives them back.
async fn submit_past_idle_connections(url: &str) -> Vec<TcpStream> {
    let mut idle = Vec::new();
    for _ in 0..IDLE_CONNECTIONS {
        idle.push(connect(url).await);
    }
    let request = client().post(format!("{url}/api/v1/reports?project=shop"));
    let answer = request
        .bearer_auth(TOKEN)
        .body(nil_dereference("total"))
        .send();
    assert_eq!(answer.await.unwrap().status(), 201);
    idle
}

async fn assert_answers(stream: &mut TcpStream, rest_of_request: &str, status: &str) {
    stream.write_all(rest_of_request.as_bytes()).await.unwrap();
    let mut start = [0; 12];
    stream.read_exact(&mut start).await.unwrap();
    assert_eq!(
        String::from_utf8_lossy(&start),
        format!("HTTP/1.1 {status}")
    );
}

const PROBE: &str = "GET /readyz HTTP/1.1\r\nHost: test\r\n\r\n";

#[tokio::test]
async fn a_low_soft_limit_is_raised_and_no_connection_is_closed() {
    let (mut process, url) = start("ulimit -S -n 1024").await;
    let mut idle = submit_past_idle_connections(&url).await;
    assert_answers(&mut idle[0], PROBE, "200").await;
    process.signal(Signal::SIGTERM);
    assert!(process.exited().await.success());
}

#[tokio::test]
async fn under_a_low_hard_limit_old_idle_connections_make_room_and_busy_ones_finish() {
    let (mut process, url) = start("ulimit -n 1024").await;
    let mut busy = connect(&url).await;
    let head = format!(
        "POST /api/v1/reports?project=shop HTTP/1.1\r\nHost: test\r\n\
         Authorization: Bearer {TOKEN}\r\nContent-Length: 8\r\n\r\nno "
    );
    busy.write_all(head.as_bytes()).await.unwrap();

    let mut idle = submit_past_idle_connections(&url).await;
    assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0);
    assert_answers(&mut idle[IDLE_CONNECTIONS - 1], PROBE, "200").await;
    assert_answers(&mut busy, "crash", "201").await;
    process.signal(Signal::SIGTERM);
    assert!(process.exited().await.success());
    let log = process.stderr();
    assert!(log.contains("leaves room for 768 connections"), "{log}");
    assert!(!log.contains("Too many open files"), "{log}");
}
