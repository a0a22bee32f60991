//! Known crashes over HTTP, against pgbench's plain inserts into the same PostgreSQL.

use std::time::Instant;

use crate::harness::Server;
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::load::{self, ROUND, ROUNDS};
use crate::world::{Bug, project_name};
use crate::{bystander, percentile, pgbench, report, report_memory};

const TRACE_BYTES: usize = 4000;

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
        let Some(rate) = pgbench::rate(&server, &bugs[0].trace(0)).await else {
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
            "0.3",
            rate / baseline >= 0.3,
        );
    }
    let started = Instant::now();
    let more = workloads[0]
        .1
        .iter()
        .cycle()
        .take_while(|_| started.elapsed() < ROUND);
    bystander::during(
        "one request for each crash",
        &server,
        load::send_all(&server, more),
    )
    .await;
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
