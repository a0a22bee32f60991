//! A real PgBouncer, with its default settings, between panicle and PostgreSQL.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use url::Url;

use super::PostgresUser;
use crate::harness::traces::nil_dereference;
use crate::harness::{Process, Server, eventually, new_database, run, scratch_dir};

/// Starts one in front of a new database, and gives the URL that leads through it.
async fn start_pgbouncer() -> (Process, String) {
    let direct = Url::parse(&new_database().await).unwrap();
    let parts: HashMap<_, _> = direct.query_pairs().collect();
    let (socket_dir, role) = (&*parts["host"], &parts["user"]);
    let user = PostgresUser::of(Path::new(socket_dir));
    let dir = user.scratch_dir();
    let shown = dir.display();
    let settings = format!(
        "[databases]\n* = host={socket_dir}\n\
         [pgbouncer]\nunix_socket_dir = {shown}\nauth_file = {shown}/users.txt\n"
    );
    fs::write(dir.join("users.txt"), format!("\"{role}\" \"secret\"\n")).unwrap();
    fs::write(dir.join("pgbouncer.ini"), settings).unwrap();
    let process = Process::spawn(user.command("pgbouncer").arg(dir.join("pgbouncer.ini")));
    eventually("PgBouncer is up", async || {
        assert!(!process.stderr().contains("FATAL"), "{}", process.stderr());
        process.stderr().contains("process up")
    })
    .await;
    let url = format!(
        "postgres://{}?host={shown}&port=6432&user={role}&password=secret",
        direct.path()
    );
    (process, url)
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn serves_regroups_backs_up_and_restores_through_a_real_pgbouncer() {
    let (mut pgbouncer, url) = start_pgbouncer().await;
    let mut server = Server::builder().database_url(&url).start().await;
    let trace = nil_dereference("total");
    assert_eq!(
        server.submit("shop", &trace).await["crashes"][0]["verdict"],
        "new"
    );
    assert_eq!(server.get("/clusters").await.status(), 200);

    let backup = scratch_dir().join("panicle.backup");
    let backup = backup.to_str().unwrap();
    for arguments in [
        &["regroup", "--dry-run"][..],
        &["regroup"],
        &["backup", backup],
    ] {
        let finished = run(server.command().args(arguments)).await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
    }
    // It now gets connections that the dry run made read-only and others prepared statements on.
    server.restart().await;
    assert_eq!(
        server.submit("shop", &trace).await["crashes"][0]["verdict"],
        "known"
    );

    let (mut second, url) = start_pgbouncer().await;
    let mut restore = server.command();
    let restored = run(restore.args(["restore", backup, "--database-url", &url])).await;
    assert_eq!(restored.code, Some(0), "{restored:?}");
    let copy = Server::builder().database_url(&url).start().await;
    assert_eq!(
        copy.submit("shop", &trace).await["crashes"][0]["verdict"],
        "known"
    );
    pgbouncer.stop_blocking(Signal::SIGKILL);
    second.stop_blocking(Signal::SIGKILL);
}
