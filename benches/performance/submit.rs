//! Known crashes over HTTP, against pgbench's plain inserts into the same PostgreSQL.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::{Server, scratch_dir};
use crate::load::{self, CLIENTS};
use crate::world::{Bug, project_name};
use crate::{percentile, report, report_memory};

const TRACE_BYTES: usize = 4000;
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(6);

pub async fn run() {
    let server = Server::builder()
        .embedded()
        .env("PANICLE_RATE_LIMIT", "100000000")
        .start()
        .await;
    server.wait_until_ready().await;
    report_memory("Server memory, idle", server.memory_mib("VmRSS"), 50.0);

    let bugs: Vec<_> = (0..1000)
        .map(|number| Bug::numbered(number).deepened(TRACE_BYTES))
        .collect();
    let requests = |token: &str, bugs: &[Bug]| -> Vec<_> {
        let request = |(run, bug): (u64, &Bug)| {
            load::request(
                token,
                &format!("?project={}", project_name(bug.project)),
                "text/plain",
                &bug.trace(run),
            )
        };
        (0..1000).zip(bugs.iter().cycle()).map(request).collect()
    };
    load::send_all(&server, requests(&server.admin_token, &bugs).iter()).await;
    assert_eq!(count(&server, "SELECT FROM groups").await, 1000);
    let token = submit_token(&server).await;
    let workloads = [
        ("1,000 fingerprints", requests(&server.admin_token, &bugs)),
        ("one fingerprint", requests(&server.admin_token, &bugs[..1])),
        (
            "one fingerprint, with a user's token",
            requests(&token, &bugs[..1]),
        ),
    ];

    let mut baseline = Vec::new();
    let mut rates = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let Some(rate) = pgbench(&server, &bugs[0].trace(0)).await else {
            return println!("Known crashes: not measured, since pgbench is not installed");
        };
        baseline.push(rate);
        for ((_, requests), rates) in workloads.iter().zip(&mut rates) {
            let started = Instant::now();
            let sent = load::send_all(
                &server,
                requests
                    .iter()
                    .cycle()
                    .take_while(|_| started.elapsed() < ROUND),
            )
            .await;
            rates.push(sent as f64 / started.elapsed().as_secs_f64());
        }
    }
    let baseline = percentile(&mut baseline, 0.5);
    for ((name, _), rates) in workloads.iter().zip(&mut rates) {
        let rate = percentile(rates, 0.5);
        let figure = format!(
            "{:.2} of pgbench ({rate:.0} and {baseline:.0} a second)",
            rate / baseline
        );
        report(
            &format!("Known crashes, {name}"),
            &figure,
            "0.5",
            rate / baseline >= 0.5,
        );
    }
    report_memory(
        "Server memory, peak under that load",
        server.memory_mib("VmHWM"),
        200.0,
    );
    assert_counts_equal_a_recount(&server).await;
}

async fn submit_token(server: &Server) -> String {
    let user = server
        .user(
            "fleet",
            &[(&project_name(Bug::numbered(0).project), "triager")],
        )
        .await;
    let made = user
        .post(
            "/api/v1/tokens",
            serde_json::json!({"name": "fleet", "scopes": ["submit"]}),
            201,
        )
        .await;
    made["token"].as_str().unwrap().to_owned()
}

/// Transactions a second, each inserting `trace` into a table with a primary key.
async fn pgbench(server: &Server, trace: &str) -> Option<f64> {
    let table =
        "CREATE TABLE IF NOT EXISTS baseline (id bigserial PRIMARY KEY, body text NOT NULL)";
    sqlx::query(table)
        .execute(&server.pool().await)
        .await
        .unwrap();
    let script = scratch_dir().join("insert.sql");
    std::fs::write(&script, "INSERT INTO baseline (body) VALUES (:body);\n").unwrap();
    let mut pgbench = Command::new("pgbench");
    pgbench.args([
        "--no-vacuum",
        "--protocol=prepared",
        &format!("--client={CLIENTS}"),
        &format!("--time={}", ROUND.as_secs()),
    ]);
    let output = pgbench
        .arg(format!("--define=body={trace}"))
        .arg("--file")
        .arg(script)
        .arg(&server.database_url)
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let rate = text
        .lines()
        .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    Some(rate.unwrap_or_else(|| {
        panic!(
            "pgbench failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
    }))
}
