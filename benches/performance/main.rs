//! `cargo bench [-- parse submit logs run pastes source scale]`. docs/performance.md explains each figure.

mod bystander;
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
#[path = "../../tests/product/harness/mod.rs"]
mod harness;
mod load;
mod logs;
mod parse;
mod pastes;
mod pgbench;
mod run;
mod scale;
mod source;
mod submit;
mod world;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if std::env::args().any(|arg| arg == run::CHATTER) {
        return run::chatter();
    }
    let names: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    if is_wanted("parse") {
        parse::run();
    }
    if is_wanted("submit") {
        submit::run().await;
    }
    if is_wanted("logs") {
        logs::run().await;
    }
    if is_wanted("run") {
        run::run();
    }
    if is_wanted("pastes") {
        pastes::run().await;
    }
    if is_wanted("source") {
        source::run();
    }
    if is_wanted("scale") {
        scale::run().await;
    }
}

fn report(what: &str, figure: &str, target: &str, is_met: bool) {
    println!(
        "{what}: {figure} (target: {target}; {})",
        if is_met { "met" } else { "MISSED" }
    );
}

fn report_memory(what: &str, mib: Option<f64>, limit: f64) {
    match mib {
        Some(mib) => report(
            what,
            &format!("{mib:.0} MiB"),
            &format!("under {limit} MiB"),
            mib < limit,
        ),
        None => println!("{what}: not measured, since there is no /proc"),
    }
}

/// The value that `share` of the samples do not exceed.
fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() as f64 * share).ceil() as usize).max(1) - 1]
}
