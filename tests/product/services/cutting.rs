//! However interleaved streams are cut into batches, with resends and two servers, they give the
//! crashes and counts of their whole logs.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{records, settle, ship};
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::{index_fault, nil_dereference, recovered};
use crate::harness::{Server, json as json_of, text};
use crate::occurrences::hours_ago;

const SEEDS: u64 = 6;

fn log(rng: &mut SmallRng) -> String {
    let mut log = String::new();
    for goroutine in 2..rng.random_range(3..9) {
        let function = ["total", "ship", "refund"][rng.random_range(0..3)];
        log += &match rng.random_range(0..5) {
            0 => nil_dereference(function),
            1 => {
                index_fault(function)
                    + &"\ngoroutine 7 [select]:\nmain.wait()\n\t/src/shop/main.go:7 +0x1\n"
                        .repeat(8)
            }
            2 => recovered(function, "", goroutine) + &"served\n".repeat(22),
            3 => "served\n".repeat(rng.random_range(1..70)),
            _ => "stats: panic_total=0\n".to_owned(),
        };
    }
    log
}

/// The occurrences of each fingerprint in a stream's whole log.
async fn whole(server: &Server, stream: &[Value]) -> Vec<(String, i64)> {
    let log = String::from_iter(
        stream
            .iter()
            .map(|it| format!("{} {}\n", text(&it["time"]), text(&it["log"]))),
    );
    let matched = json_of(server.admin().post_text("/api/v1/match", &log).await, 200).await;
    let crashes = matched["crashes"].as_array().unwrap().iter();
    crashes
        .map(|it| {
            (
                text(&it["fingerprint"]).to_owned(),
                it["occurrences"].as_i64().unwrap(),
            )
        })
        .collect()
}

#[tokio::test]
async fn any_cutting_gives_the_counts_of_the_whole_logs() {
    let first = Server::start().await;
    let second = first.start_another().await;
    let senders = [first.admin(), second.admin()];
    let mut expected = BTreeMap::new();
    for seed in 0..SEEDS {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut streams = Vec::new();
        for (pod, output) in [("a", "stdout"), ("a", "stderr"), ("b", "stderr")] {
            let fields = json!({"stream": output, "kubernetes": {"pod_name": pod, "container_name": format!("seed{seed}")}});
            let stream = records(&log(rng), hours_ago(1), &fields);
            for (fingerprint, count) in whole(&first, &stream).await {
                *expected
                    .entry(format!("seed{seed} {pod} {fingerprint}"))
                    .or_insert(0) += count;
            }
            streams.push(stream.into_iter());
        }
        let mut interleaved = Vec::new();
        while streams.iter().any(|stream| stream.len() > 0) {
            interleaved.extend(streams[rng.random_range(0..3)].next());
        }
        let (mut rest, mut sent) = (&interleaved[..], Vec::new());
        let longest = [6, 25, 120][seed as usize % 3];
        while !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at(rng.random_range(1..=longest).min(rest.len()));
            sent.push(batch);
            ship(&senders[rng.random_range(0..2)], "", batch, 200).await;
            if rng.random_bool(0.3) {
                let again = sent[rng.random_range(sent.len().saturating_sub(4)..sent.len())];
                ship(&senders[rng.random_range(0..2)], "", again, 200).await;
            }
        }
    }
    settle(&first).await;

    let counted = "SELECT concat_ws(' ', name, value, fingerprint, sum(occurrence_count))
        FROM group_facets JOIN groups g ON g.id = group_id JOIN projects p ON p.id = project_id
        WHERE key = 'host' GROUP BY name, value, fingerprint";
    let mut counted = Sql::connect(&first.database_url).await.texts(counted).await;
    counted.sort();
    assert!(expected.len() > 20);
    assert_eq!(
        counted,
        Vec::from_iter(
            expected
                .iter()
                .map(|(crash, count)| format!("{crash} {count}"))
        )
    );
    assert_counts_equal_a_recount(&first).await;
}
