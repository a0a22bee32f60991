//! A client about as cheap as pgbench, since it shares the cores with what it measures.

use std::cell::RefCell;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::Server;

pub const CLIENTS: usize = 16;
pub const ROUNDS: usize = 3;
pub const ROUND: Duration = Duration::from_secs(6);
pub const ENVELOPE: &str = "application/vnd.panicle+json";

/// The bytes of a submission that asks for a minimal answer.
pub fn request(token: &str, query: &str, content_type: &str, body: &str) -> Vec<u8> {
    post(
        token,
        &format!("/api/v1/reports{query}"),
        content_type,
        body,
    )
}

pub fn post(token: &str, path: &str, content_type: &str, body: &str) -> Vec<u8> {
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\nPrefer: return=minimal"
    );
    format!(
        "{head}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into_bytes()
}

/// Sends all the requests over 16 connections, and gives their number. Each must succeed.
pub async fn send_all(server: &Server, requests: impl Iterator<Item = impl AsRef<[u8]>>) -> usize {
    send_over(CLIENTS, server, requests).await
}

pub async fn send_over(
    clients: usize,
    server: &Server,
    requests: impl Iterator<Item = impl AsRef<[u8]>>,
) -> usize {
    let requests = RefCell::new(requests);
    let client = async || {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://"))
            .await
            .unwrap();
        stream.set_nodelay(true).unwrap();
        let (mut answer, mut sent) = (Vec::with_capacity(64 * 1024), 0);
        loop {
            let Some(request) = requests.borrow_mut().next() else {
                return sent;
            };
            stream.write_all(request.as_ref()).await.unwrap();
            answer.clear();
            while !is_whole(&answer) {
                assert_ne!(
                    stream.read_buf(&mut answer).await.unwrap(),
                    0,
                    "the server hung up"
                );
            }
            assert!(
                answer.starts_with(b"HTTP/1.1 20"),
                "{}",
                String::from_utf8_lossy(&answer)
            );
            sent += 1;
        }
    };
    futures_util::future::join_all((0..clients).map(|_| client()))
        .await
        .into_iter()
        .sum()
}

fn is_whole(answer: &[u8]) -> bool {
    let Some(head_length) = memchr::memmem::find(answer, b"\r\n\r\n") else {
        return false;
    };
    let head = std::str::from_utf8(&answer[..head_length]).unwrap();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .unwrap();
    answer.len() >= head_length + 4 + length.parse::<usize>().unwrap()
}
