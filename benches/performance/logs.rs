//! Shipped JSON lines: a crash loop against pgbench, and lines with no crash against jq.

use std::cell::Cell;
use std::fmt::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use chrono::{SecondsFormat, Utc};
use serde_json::json;

use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::{Server, eventually, scratch_dir};
use crate::load::{self, ROUND, ROUNDS};
use crate::world::Bug;
use crate::{bystander, percentile, pgbench, report, report_memory};

const CLIENTS: usize = 4;
const TRACES_PER_BATCH: usize = 100;
const FRAMES: usize = 20;
const LINES_PER_QUIET_BATCH: usize = 4000;
/// Stand in a batch's bytes for what differs from one batch to the next.
const POD: &str = "pod-00000000";
const SECOND: &str = "2000-01-01T00:00:00";

/// A request whose records each have a time and a pod, which are new each time it is sent.
struct Batch {
    bytes: Vec<u8>,
    pods: Vec<usize>,
    seconds: Vec<usize>,
    sent: Cell<usize>,
}

impl Batch {
    fn new(server: &Server, body: &str) -> Self {
        let bytes = load::post(
            &server.admin_token,
            "/api/v1/logs?project=fleet",
            "application/json",
            body,
        );
        let places = |text: &str| memchr::memmem::find_iter(&bytes, text).collect();
        Self {
            pods: places(POD),
            seconds: places(SECOND),
            sent: Cell::new(0),
            bytes,
        }
    }

    /// Each batch is from a pod of its own, so that four can be under way at once.
    fn next(&self) -> Vec<u8> {
        let pod = format!("pod-{:08}", self.sent.replace(self.sent.get() + 1));
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
        let mut bytes = self.bytes.clone();
        for (places, text) in [
            (&self.pods, pod.as_str()),
            (&self.seconds, &now[..SECOND.len()]),
        ] {
            for &at in places {
                bytes[at..at + text.len()].copy_from_slice(text.as_bytes());
            }
        }
        bytes
    }

    /// Gives the batches a second.
    async fn send_for_a_round(&self, server: &Server) -> f64 {
        let started = Instant::now();
        let batches = std::iter::from_fn(|| (started.elapsed() < ROUND).then(|| self.next()));
        load::send_over(CLIENTS, server, batches).await as f64 / started.elapsed().as_secs_f64()
    }
}

/// One record for each line, as Fluent Bit ships a pod's output.
fn records(lines: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut body = String::new();
    for (number, line) in lines.enumerate() {
        let kubernetes =
            json!({"pod_name": POD, "namespace_name": "shop", "container_name": "server"});
        let time = format!("{SECOND}.{number:06}Z");
        writeln!(body, "{}", json!({"time": time, "stream": "stderr", "log": line.as_ref(), "kubernetes": kubernetes})).unwrap();
    }
    body
}

pub async fn run() {
    let server = Server::builder()
        .embedded()
        .env("PANICLE_RATE_LIMIT", "100000000")
        .start()
        .await;
    server
        .admin()
        .post("/api/v1/projects", json!({"name": "fleet"}), 201)
        .await;
    crash_loop(&server).await;
    no_crash(&server).await;
    report_memory(
        "Server memory, peak under shipped logs",
        server.memory_mib("VmHWM"),
        200.0,
    );
}

async fn crash_loop(server: &Server) {
    let bug = Bug::numbered(0).with_frames(FRAMES);
    let log: String = (0..TRACES_PER_BATCH as u64)
        .map(|run| bug.trace(run) + "exit status 2\n")
        .collect();
    let batch = Batch::new(server, &records(log.lines()));
    let (mut baseline, mut rates) = (Vec::new(), Vec::new());
    let mut sql = Sql::connect(&server.database_url).await;
    let mut all_are_counted = async || {
        let counted = "SELECT coalesce(sum(occurrence_count), 0)::bigint FROM cluster_projects
            WHERE project_id = (SELECT id FROM projects WHERE name = 'fleet')";
        let sent = (batch.sent.get() * TRACES_PER_BATCH) as i64;
        eventually("each crash is counted once", async || {
            sql.number(counted).await == sent
        })
        .await;
    };
    for _ in 0..ROUNDS {
        let Some(rate) = pgbench::rate(server, &bug.trace(0)).await else {
            return println!(
                "A crash loop in shipped logs: not measured, since pgbench is not installed"
            );
        };
        baseline.push(rate);
        rates.push(batch.send_for_a_round(server).await * TRACES_PER_BATCH as f64);
        all_are_counted().await;
    }
    let (rate, baseline) = (percentile(&mut rates, 0.5), percentile(&mut baseline, 0.5));
    let figure = format!(
        "{:.2} crashes for each pgbench insert ({rate:.0} and {baseline:.0} a second)",
        rate / baseline
    );
    report(
        "A crash loop in shipped logs",
        &figure,
        "0.7",
        rate / baseline >= 0.7,
    );
    bystander::during("that loop", server, batch.send_for_a_round(server)).await;
    all_are_counted().await;
    assert_counts_equal_a_recount(server).await;
}

async fn no_crash(server: &Server) {
    let line = |id| {
        format!(
            "INFO request method=GET path=/api/orders/{id} status=200 duration={}ms",
            id % 90
        )
    };
    let body = records((0..LINES_PER_QUIET_BATCH).map(line));
    let (batch, file) = (Batch::new(server, &body), scratch_dir().join("lines.json"));
    const COPIES: usize = 100;
    std::fs::write(&file, body.repeat(COPIES)).unwrap();
    let (mut baseline, mut rates) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let started = Instant::now();
        if Command::new("jq")
            .args(["-c", ".log"])
            .arg(&file)
            .stdout(Stdio::null())
            .status()
            .is_err()
        {
            return println!(
                "Shipped lines with no crash: not measured, since jq is not installed"
            );
        }
        baseline.push(COPIES as f64 / started.elapsed().as_secs_f64());
        rates.push(batch.send_for_a_round(server).await);
    }
    let [rate, baseline] =
        [rates, baseline].map(|mut it| percentile(&mut it, 0.5) * body.len() as f64 / 1e6);
    let figure = format!(
        "{:.1} times jq ({rate:.0} and {baseline:.0} MB/s)",
        rate / baseline
    );
    report(
        "Shipped lines with no crash",
        &figure,
        "3 times",
        rate / baseline >= 3.0,
    );
    bystander::during("those lines", server, batch.send_for_a_round(server)).await;
}
