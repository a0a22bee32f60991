//! `panicle run` around a real Go program.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{closed_port, clusters, command, wait_for_counts};
use crate::harness::{Process, Server, eventually, program, run, scratch_dir};

#[tokio::test]
#[ignore = "needs Go"]
async fn with_a_real_go_program() {
    let (server, folder) = (Server::start().await, scratch_dir());
    let service = folder.join("service").display().to_string();
    let mut build = program("go");
    build.args([
        "build",
        "-buildvcs=false",
        "-ldflags=-X main.version=v1.4.2",
        "-o",
        &service,
    ]);
    build.current_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/service"
    ));
    let built = build.env("GOCACHE", folder.join("cache")).output().unwrap();
    assert!(built.status.success(), "{built:?}");
    let start = |ending| {
        command(
            &server,
            &folder,
            &["run", "--environment", "production", "--", &service, ending],
        )
    };

    let in_outage = run(start("panic").env("PANICLE_URL", closed_port())).await;
    assert_eq!(
        (in_outage.code, in_outage.stdout.as_str()),
        (Some(2), "serving v1.4.2\n")
    );
    assert_eq!(run(&mut start("fatal")).await.code, Some(2));

    let mut serving = Process::spawn(&mut start("serve"));
    eventually("it serves", async || serving.stdout().contains("serving")).await;
    wait_for_counts(&server, &[1, 1]).await;
    serving.signal(Signal::SIGTERM);
    assert_eq!(serving.exited().await.code(), Some(0));
    assert_eq!(serving.stdout(), "serving v1.4.2\nstopped\n");

    let listed = json!(clusters(&server).await).to_string();
    assert!(
        listed.contains("main.total") && listed.contains("main.release"),
        "{listed}"
    );
    let of_release = server.get_json("/api/v1/clusters?q=release:v1.4.2").await;
    assert_eq!(of_release["clusters"].as_array().unwrap().len(), 2);
}
