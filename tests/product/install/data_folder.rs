//! The embedded database, whatever was done to its folder or is set around it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::traces::nil_dereference;
use crate::harness::{Server, program, run, text};

#[tokio::test]
async fn loosened_permissions_are_tightened_again() {
    let mut server = Server::builder().embedded().start().await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    server.terminate().await;
    let loosened = run(program("chmod").args(["-R", "777"]).arg(&server.data_dir)).await;
    assert_eq!(loosened.code, Some(0), "{loosened:?}");

    server.restart().await;
    let path = format!("/api/v1/reports/{}", text(&report["id"]));
    assert_eq!(server.get_json(&path).await["text"], report["text"]);
    for (name, mode) in [
        ("postgres", 0o700),
        ("postgres/data", 0o700),
        ("secret.key", 0o600),
    ] {
        let found = fs::metadata(server.data_dir.join(name)).unwrap();
        assert_eq!(found.permissions().mode() & 0o777, mode, "{name}");
    }
    assert!(
        server
            .log()
            .contains("postgres/data was open to other users")
    );
}

#[tokio::test]
async fn settings_for_other_servers_do_not_reach_it() {
    let server = Server::builder()
        .embedded()
        .env(
            "PGOPTIONS",
            "-c default_transaction_read_only=on -c no_such_setting=1",
        )
        .env("PGDATABASE", "other")
        .env("PGUSER", "other")
        .env("PGSSLMODE", "require")
        .start()
        .await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    assert_eq!(report["crashes"][0]["verdict"], "new");
}

#[tokio::test]
async fn an_outside_database_still_gets_pgoptions() {
    let url = crate::harness::new_database().await;
    let mut command = super::serve_after("true");
    command
        .env("PANICLE_DATABASE_URL", url)
        .env("PGOPTIONS", "-c no_such_setting=1");
    let refused = run(&mut command).await;
    assert!(refused.stderr.contains("no_such_setting"), "{refused:?}");
}

#[tokio::test]
async fn a_stop_just_after_a_report_logs_no_warning() {
    let mut server = Server::builder().embedded().start().await;
    for _ in 0..3 {
        server.restart().await;
        let request = server.request(reqwest::Method::POST, "/api/v1/reports?project=shop");
        let request = request.header("prefer", "return=minimal").body("no crash");
        assert_eq!(request.send().await.unwrap().status(), 201);
        assert!(server.terminate().await.success());
        assert!(!server.log().contains("WARN"));
    }
    let log = fs::read_to_string(server.data_dir.join("postgres.log")).unwrap();
    assert!(!log.contains("terminating connection"), "{log}");
}
