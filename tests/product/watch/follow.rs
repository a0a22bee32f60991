//! `panicle submit` with `--follow`, `--tee` and `--fail-on`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{clusters, command, crash_counts, wait_for_counts};
use crate::dashboard::change;
use crate::harness::traces::{nil_dereference, recovered};
use crate::harness::{Process, Server, run, scratch_dir, text};

fn append_crash(log: &Path, function: &str) {
    let mut file = File::options().create(true).append(true).open(log).unwrap();
    write!(file, "serving\n{}", nil_dereference(function)).unwrap();
}

#[tokio::test]
async fn follows_a_pipe_that_stays_open() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let (reader, mut writer) = std::io::pipe().unwrap();
    let arguments = ["submit", "--follow", "--tee", "--fail-on", "new"];
    let mut process = Process::spawn(command(&server, &spool, &arguments).stdin(reader));
    let trace = nil_dereference("total");
    writer.write_all(trace.as_bytes()).unwrap();
    wait_for_counts(&server, &[1]).await;
    drop(writer);
    assert_eq!(process.exited().await.code(), Some(1));
    assert_eq!(process.stdout(), trace);
    assert!(process.stderr().contains("New: nothing like it"));
}

#[tokio::test]
async fn follows_a_file_through_rotation_and_its_own_restart() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let log = scratch_dir().join("shop.log");
    let start = || Process::spawn(command(&server, &spool, &["submit", "--follow"]).arg(&log));
    let mut process = start();
    append_crash(&log, "total");
    wait_for_counts(&server, &[1]).await;

    // Renamed, and the writer's last lines still go to the old file.
    let old = log.with_extension("1");
    fs::rename(&log, &old).unwrap();
    File::create(&log).unwrap();
    append_crash(&old, "tax");
    append_crash(&log, "ship");
    wait_for_counts(&server, &[1; 3]).await;
    // Emptied in place, and soon longer than it was.
    File::create(&log).unwrap();
    append_crash(&log, "refund");
    wait_for_counts(&server, &[1; 4]).await;

    process.signal(Signal::SIGTERM);
    assert_eq!(process.exited().await.code(), Some(0));
    append_crash(&log, "cancel");
    let _process = start();
    wait_for_counts(&server, &[1; 5]).await;
}

#[tokio::test]
async fn a_build_keeps_its_output_and_fails_on_the_chosen_crashes() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let crashing = format!("--- FAIL: TestTotal\n{}", nil_dereference("total"));
    let status = async |output: &str, which: &str| {
        let file = scratch_dir().join("output");
        fs::write(&file, output).unwrap();
        let mut command = command(&server, &spool, &["submit", "--tee", "--fail-on", which]);
        let ended = run(command.stdin(File::open(file).unwrap())).await;
        assert_eq!(ended.stdout, output);
        ended.code.unwrap()
    };
    assert_eq!(status("", "any").await, 0);
    assert_eq!(status("ok  \texample.com/shop\n", "any").await, 0);
    assert_eq!(status(&crashing, "new").await, 1);
    assert_eq!(status(&crashing, "new").await, 0);
    assert_eq!(status(&crashing, "any").await, 1);
    assert_eq!(crash_counts(&server).await, [3]);
}

#[tokio::test]
async fn a_token_that_may_only_submit_fails_a_build_on_a_regression_and_learns_no_version() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let log = scratch_dir().join("output");
    append_crash(&log, "total");
    let report = server.submit("shop", &nil_dereference("total")).await;
    let cluster = text(&report["crashes"][0]["cluster_id"]);
    let fix = json!({"status": "resolved", "fixed_in": ["v1.5.0"]});
    change(&server.admin(), cluster, fix, 200).await;
    let user = server.user("ci", &[("shop", "triager")]).await;
    let wanted = json!({"name": "ci", "scopes": ["submit"]});
    let token = user.post("/api/v1/tokens", wanted, 201).await;

    for (release, code) in [("v1.4.0", 0), ("v1.6.0", 1)] {
        let arguments = ["submit", "--fail-on", "new", "--release", release];
        let mut command = command(&server, &spool, &arguments);
        let ended = run(command
            .arg(&log)
            .env("PANICLE_TOKEN", text(&token["token"])))
        .await;
        assert_eq!(ended.code, Some(code), "{ended:?}");
        assert_eq!(ended.stdout.contains("A regression"), code == 1);
        assert!(!ended.stdout.contains("v1.5.0"), "{ended:?}");
    }
}

#[tokio::test]
async fn a_log_that_is_followed_twice_counts_once_and_at_its_own_times() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let log = scratch_dir().join("shop.log");
    let panic = |n: usize| recovered("total", &format!("2025/03/14 09:0{n}:00 "), n + 2);
    fs::write(&log, (0..3).map(panic).collect::<String>()).unwrap();
    for _ in 0..2 {
        let mut command = command(&server, &spool, &["submit", "--follow"]);
        assert_eq!(
            run(command.stdin(File::open(&log).unwrap())).await.code,
            Some(0)
        );
    }
    let cluster = &clusters(&server).await[0];
    assert_eq!(cluster["occurrence_count"], 3);
    assert_eq!(cluster["last_seen"], "2025-03-14T09:02:00Z");
}
