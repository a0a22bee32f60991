//! How long another project's people wait while the server is under a load.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::harness::traces::nil_dereference;
use crate::harness::{Server, text};
use crate::{percentile, report};

const PAUSE: Duration = Duration::from_millis(50);

/// Submits and opens pages, one at a time, until `load` ends.
pub async fn during<T>(what: &str, server: &Server, load: impl Future<Output = T>) -> T {
    let trace = nil_dereference("total");
    let first = server.submit("bystander", &trace).await;
    let cluster = format!("/clusters/{}", text(&first["crashes"][0]["cluster_id"]));
    let (is_over, mut samples) = (Cell::new(false), [const { Vec::new() }; 4]);
    let paths = [
        "",
        "/overview?project=bystander",
        "/clusters?project=bystander",
        &cluster,
    ];
    let ask = async {
        while !is_over.get() {
            for (path, samples) in paths.iter().zip(&mut samples) {
                let started = Instant::now();
                match *path {
                    "" => drop(server.submit("bystander", &trace).await),
                    page => drop(
                        server
                            .get(page)
                            .await
                            .error_for_status()
                            .unwrap()
                            .bytes()
                            .await,
                    ),
                }
                samples.push(started.elapsed().as_secs_f64() * 1000.0);
                tokio::time::sleep(PAUSE).await;
            }
        }
    };
    let load = async {
        let outcome = load.await;
        is_over.set(true);
        outcome
    };
    let (outcome, ()) = tokio::join!(load, ask);
    let count = samples[0].len();
    let [submit, pages @ ..] = samples.map(|mut samples| percentile(&mut samples, 0.95));
    let page = pages.into_iter().fold(0.0, f64::max);
    report(
        &format!("Another project during {what}"),
        &format!("p95 of {count}: submit {submit:.0} ms, slowest page {page:.0} ms"),
        "under 250 ms",
        submit.max(page) < 250.0,
    );
    outcome
}
