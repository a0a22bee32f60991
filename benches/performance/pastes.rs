//! Fifty 30 MB pastes at once, each retried until it is stored, beside small reports.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::Method;

use crate::harness::Server;
use crate::world::Bug;
use crate::{percentile, report_memory};

const PASTES: usize = 50;

pub async fn run() {
    let server = Server::builder().embedded().start().await;
    let (bug, idle) = (Bug::numbered(1), Bug::numbered(2).parked());
    let mut text = bug.trace(0);
    for number in 2.. {
        if text.len() > 30_000_000 {
            break;
        }
        text += &format!("\n{}", idle.goroutine(number, "select"));
    }
    let paste = Bytes::from(text);
    let stored = Cell::new(0);
    let send = async || loop {
        let mut response = server
            .request(Method::POST, "/api/v1/reports?project=large")
            .body(paste.clone())
            .send()
            .await
            .unwrap();
        while response.chunk().await.unwrap().is_some() {}
        match response.status().as_u16() {
            201 => return stored.set(stored.get() + 1),
            503 => tokio::time::sleep(Duration::from_secs(2)).await,
            status => panic!("a paste got {status}"),
        }
    };
    let small_reports = async {
        let mut milliseconds = Vec::new();
        while stored.get() < PASTES {
            let started = Instant::now();
            server.submit("small", &bug.trace(0)).await;
            milliseconds.push(started.elapsed().as_secs_f64() * 1000.0);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        milliseconds
    };
    let started = Instant::now();
    let (_, mut waits) = tokio::join!(
        futures_util::future::join_all((0..PASTES).map(|_| send())),
        small_reports
    );
    report_memory(
        "Fifty 30 MB pastes at once, peak memory",
        server.memory_mib("VmHWM"),
        1024.0,
    );
    let (seconds, p95) = (
        started.elapsed().as_secs_f64(),
        percentile(&mut waits, 0.95),
    );
    println!("All were stored in {seconds:.0} s; small reports meanwhile took {p95:.0} ms at p95");
}
