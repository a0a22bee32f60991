//! Real clients, with the crashes of a real Go program. `.ci/run` installs them.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::json;

use super::{drops, new_dsn, only_cluster, settle};
use crate::harness::counts::count;
use crate::harness::{Process, Server, eventually, program, run, scratch_dir, text};
use crate::occurrences::labels_of;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/clients");

/// Built against Debian's sentry-go, which is installed as source and not as a module.
static SHOP: LazyLock<String> = LazyLock::new(|| {
    let folder = scratch_dir();
    let binary = folder.join("shop").display().to_string();
    let mut build = program("go");
    build
        .args(["build", "-o", &binary])
        .current_dir(format!("{FIXTURES}/shop"));
    build
        .env("GO111MODULE", "off")
        .env("GOPATH", "/usr/share/gocode")
        .env("GOCACHE", folder.join("cache"));
    let built = build.output().unwrap();
    assert!(built.status.success(), "{built:?}");
    binary
});

/// What the program prints when it panics in this way.
async fn printed(way: &str) -> String {
    run(program(&SHOP).arg(way).env_remove("SENTRY_DSN"))
        .await
        .stderr
}

/// A file with the output of three runs.
async fn restart_loop() -> PathBuf {
    let path = scratch_dir().join("shop.log");
    std::fs::write(
        &path,
        format!("starting\n{}", printed("nil").await).repeat(3),
    )
    .unwrap();
    path
}

/// The loop must be counted, and meet a paste of its crash.
async fn assert_loop_arrived(server: &Server, labels: [&str; 3]) {
    eventually("all three are counted", async || {
        count(
            server,
            "SELECT FROM cluster_projects WHERE occurrence_count >= 3",
        )
        .await
            == 1
    })
    .await;
    settle(server).await;
    let cluster = only_cluster(server, "shop").await;
    assert_eq!(labels_of(&cluster), labels);
    let pasted = server.submit("shop", &printed("nil").await).await;
    assert_eq!(
        pasted["crashes"][0]["group_id"],
        cluster["variants"][0]["group_id"]
    );
}

#[tokio::test]
#[ignore = "needs Go and Debian's sentry-go"]
async fn from_sentry_go() {
    let server = Server::start().await;
    let dsn = new_dsn(&server, "shop").await;
    let send = async |way: &str| {
        let finished = run(program(&SHOP).arg(way).env("SENTRY_DSN", text(&dsn["dsn"]))).await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
    };
    for (way, culprit) in [
        ("nil", "discount"),
        ("text", "reserve"),
        ("own-handler", "cheapest"),
        ("http", "label"),
    ] {
        send(way).await;
        let pasted = server.submit("shop", &printed(way).await).await;
        let crash = &pasted["crashes"][0];
        assert_eq!(crash["verdict"], "known", "{way}");
        let cluster = server
            .get_json(&format!("/api/v1/clusters/{}", text(&crash["cluster_id"])))
            .await;
        assert_eq!(
            json!([cluster["culprit_function"], cluster["occurrence_count"]]),
            json!([format!("main.{culprit}"), 2])
        );
        assert_eq!(labels_of(&cluster)[0], "environment=production 1");
    }
    assert_eq!(
        count(
            &server,
            "SELECT FROM reports WHERE text LIKE '%not-for-storage%'"
        )
        .await,
        0
    );
    send("text-without-stack").await;
    send("error").await;
    assert_eq!(
        drops(&server.admin()).await,
        ["no_stack 1", "not_a_panic 1"]
    );
}

#[tokio::test]
#[ignore = "needs Go, and PANICLE_TEST_PYTHON with OpenTelemetry's exporter"]
async fn from_opentelemetry() {
    let server = Server::start().await;
    let mut export = program(&std::env::var("PANICLE_TEST_PYTHON").unwrap());
    export
        .arg(format!("{FIXTURES}/export.py"))
        .arg(restart_loop().await)
        .envs([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*server.url),
            (
                "OTEL_EXPORTER_OTLP_HEADERS",
                &format!("Authorization=Bearer%20{}", server.admin_token),
            ),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
            ("OTEL_SERVICE_NAME", "shop"),
            (
                "OTEL_RESOURCE_ATTRIBUTES",
                "service.version=1.4.2,deployment.environment.name=production,host.name=web-1",
            ),
        ]);
    let finished = run(&mut export).await;
    assert_eq!(finished.code, Some(0), "{finished:?}");
    assert_loop_arrived(
        &server,
        ["environment=production 3", "process=died 3", "host=web-1 3"],
    )
    .await;
    assert_eq!(
        only_cluster(&server, "shop").await["releases"][0]["version"],
        "1.4.2"
    );
}

/// Runs the recipe of the manual itself.
#[tokio::test]
#[ignore = "needs Go and syslog-ng"]
async fn from_syslog_ng() {
    let (server, folder) = (Server::start().await, scratch_dir());
    let (_, recipe) = include_str!("../../../docs/services.md")
        .split_once("```syslog-ng\n")
        .unwrap();
    let (recipe, _) = recipe.split_once("```").unwrap();
    let recipe = (recipe.replace("https://panicle.example.com", &server.url))
        .replace("TOKEN", &server.admin_token)
        .replace("/var/log/shop.log", &restart_loop().await.to_string_lossy())
        .replace("batch-lines(500)", "batch-lines(4)");
    std::fs::write(folder.join("conf"), format!("@version: current\n{recipe}")).unwrap();
    let mut command = program("syslog-ng");
    command
        .current_dir(&folder)
        .args(["--foreground", "--stderr", "--no-caps"]);
    for (option, file) in [
        ("cfgfile", "conf"),
        ("persist-file", "persist"),
        ("pidfile", "pid"),
        ("control", "control"),
    ] {
        command.arg(format!("--{option}={}", folder.join(file).display()));
    }
    let mut shipper = Process::spawn(&mut command);
    let host = run(&mut program("hostname")).await.stdout;
    assert_loop_arrived(
        &server,
        [
            "environment=production 3",
            "process=died 3",
            &format!("host={} 3", host.trim()),
        ],
    )
    .await;
    shipper.stop_blocking(nix::sys::signal::Signal::SIGTERM);
}
