//! `panicle run`, with shell scripts for programs.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use super::{closed_port, command, crash_counts, wait_for_counts};
use crate::harness::traces::nil_dereference;
use crate::harness::{Process, Server, eventually, run, scratch_dir};

/// The script finds a trace in `$TRACE`.
fn script(server: &Server, spool: &Path, script: &str) -> Command {
    let mut command = command(server, spool, &["run", "--", "sh", "-c", script]);
    command.env(
        "TRACE",
        format!("password=hunter2\n{}", nil_dereference("total")),
    );
    command
}

const CRASHES: &str = r#"printf %s "$TRACE" >&2; exit 2"#;

#[tokio::test]
async fn passes_on_input_output_and_status_and_sends_the_crash() {
    let (server, spool) = (Server::start().await, scratch_dir());
    fs::write(spool.join("input"), "an order\n").unwrap();
    let mut command = script(&server, &spool, &format!("cat; {CRASHES}"));
    let ended = run(command.stdin(File::open(spool.join("input")).unwrap())).await;
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(2), "an order\n"));
    let trace = format!("password=hunter2\n{}", nil_dereference("total"));
    assert!(ended.stderr.starts_with(&trace), "{ended:?}");
    wait_for_counts(&server, &[1]).await;

    let missing = run(&mut super::command(&server, &spool, &["run", "./absent"])).await;
    assert_eq!(missing.code, Some(127));
    assert!(
        missing.stderr.contains("cannot run ./absent"),
        "{missing:?}"
    );
}

#[tokio::test]
async fn sends_a_recovered_panic_while_the_program_runs_and_passes_signals_on() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let serves = r#"trap 'echo reloaded' USR1; trap 'exit 7' TERM; printf %s "$TRACE"; while :; do sleep 0.05; done"#;
    let mut process = Process::spawn(&mut script(&server, &spool, serves));
    wait_for_counts(&server, &[1]).await;
    process.signal(Signal::SIGUSR1);
    eventually("it reloads", async || {
        process.stdout().ends_with("reloaded\n")
    })
    .await;
    process.signal(Signal::SIGTERM);
    assert_eq!(process.exited().await.code(), Some(7));

    let mut killed = Process::spawn(&mut script(&server, &spool, "kill -TERM $$"));
    assert_eq!(killed.exited().await.signal(), Some(Signal::SIGTERM as i32));
    assert_eq!(crash_counts(&server).await, [1]);
}

#[tokio::test]
#[ignore = "needs Linux, and the right to make namespaces with unshare"]
async fn as_process_1_it_collects_orphans_and_reports_a_signal_as_a_status() {
    let (server, spool) = (Server::start().await, scratch_dir());
    // `kill -0` finds an ended process until its parent has collected it.
    let leaves_an_orphan = r#"echo $PPID; orphan=$(sleep 0.1 >/dev/null & echo $!)
        while kill -0 $orphan 2>/dev/null; do sleep 0.05; done; printf %s "$TRACE" >&2; kill -TERM $$"#;
    let inner = script(&server, &spool, leaves_an_orphan);
    let settings = (inner.get_envs()).filter_map(|(name, value)| Some((name, value?)));
    let ended = run(Command::new("unshare")
        .args(["--user", "--map-root-user", "--pid", "--fork"])
        .arg(inner.get_program())
        .args(inner.get_args())
        .envs(settings))
    .await;
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(143), "1\n"));
    wait_for_counts(&server, &[1]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_program_keeps_its_huge_pages() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let asks = "grep THP_enabled /proc/self/status";
    let alone = run(Command::new("sh").args(["-c", asks])).await;
    let watched = run(&mut script(&server, &spool, asks)).await;
    assert_eq!((watched.code, watched.stdout), (alone.code, alone.stdout));
}

#[tokio::test]
async fn ends_with_the_program_though_a_child_of_it_keeps_the_output_open() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let ended = run(&mut script(
        &server,
        &spool,
        &format!("(while echo tick; do sleep 0.05; done) & {CRASHES}"),
    ))
    .await;
    assert_eq!(ended.code, Some(2));
    wait_for_counts(&server, &[1]).await;
}

#[tokio::test]
async fn keeps_crashes_through_an_outage_and_sends_each_once() {
    let (mut server, spool) = (Server::start().await, scratch_dir());
    let refused = run(script(&server, &spool, CRASHES).env("PANICLE_URL", closed_port())).await;
    assert_eq!(refused.code, Some(2));
    assert!(
        refused.stderr.contains("reports not sent yet: 1"),
        "{refused:?}"
    );
    let file = fs::read_dir(spool.join("shop"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let spooled = fs::read_to_string(&file).unwrap();
    assert!(spooled.contains("cart.total") && !spooled.contains("hunter2"));

    let wrong_token = run(script(&server, &spool, "true").env("PANICLE_TOKEN", "wrong")).await;
    assert!(
        wrong_token.stderr.contains("401") && file.exists(),
        "{wrong_token:?}"
    );
    // This server takes the request, and does not answer.
    server.signal(Signal::SIGSTOP);
    let unanswered = run(&mut script(&server, &spool, CRASHES)).await;
    server.signal(Signal::SIGCONT);
    assert!(
        unanswered.stderr.contains("reports not sent yet: 2"),
        "{unanswered:?}"
    );

    // The first is sent twice, as if its answer had been lost.
    for _ in 0..2 {
        fs::write(&file, &spooled).unwrap();
        eventually("the spool is empty", async || {
            run(&mut script(&server, &spool, "true"))
                .await
                .stderr
                .is_empty()
        })
        .await;
    }
    assert_eq!(crash_counts(&server).await, [2]);
}

#[tokio::test]
async fn says_when_the_spool_is_full_or_cannot_be_written() {
    let (server, spool) = (Server::start().await, scratch_dir());
    fs::create_dir(spool.join("shop")).unwrap();
    let waiting = format!(r#"{{"query": [], "text": "{}"}}"#, "x".repeat(32 << 20));
    fs::write(spool.join("shop/1-1.report"), waiting).unwrap();
    let full = run(script(&server, &spool, CRASHES).env("PANICLE_URL", closed_port())).await;
    assert!(
        full.stderr.contains("is full") && full.stderr.contains("reports dropped: 1"),
        "{full:?}"
    );

    let not_a_folder = spool.join("shop/1-1.report");
    let in_memory = Process::spawn(&mut script(
        &server,
        &not_a_folder,
        r#"printf %s "$TRACE"; sleep 60"#,
    ));
    wait_for_counts(&server, &[1]).await;
    assert!(in_memory.stderr().contains("crashes wait in memory only"));
}

#[tokio::test]
async fn empty_settings_are_none_and_a_wrong_one_is_refused_at_the_start() {
    let (server, spool) = (Server::start().await, scratch_dir());
    let refused =
        run(script(&server, &spool, "echo started").env("PANICLE_ENVIRONMENT", "long".repeat(99)))
            .await;
    assert_eq!((refused.code, refused.stdout.as_str()), (Some(2), ""));
    assert!(
        refused.stderr.contains("The environment is longer"),
        "{refused:?}"
    );

    let empty = ["PANICLE_PROJECT", "PANICLE_RELEASE", "PANICLE_HOST"].map(|name| (name, ""));
    run(script(&server, &spool, CRASHES).envs(empty)).await;
    wait_for_counts(&server, &[1]).await;
    assert_eq!(
        super::clusters(&server).await[0]["projects"][0]["name"],
        "sh"
    );
}
