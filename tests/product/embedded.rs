//! The PostgreSQL that panicle runs itself, and the choice of an outside one.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{getpgid, getpgrp};

use crate::harness::{Finished, Server, eventually, panicle, postmaster_pid, run, scratch_dir};

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

async fn execute(server: &Server, statement: &'static str) {
    let pool = server.pool().await;
    sqlx::raw_sql(statement).execute(&pool).await.unwrap();
}

async fn value(server: &Server, query: &'static str) -> String {
    let pool = server.pool().await;
    sqlx::query_scalar(query).fetch_one(&pool).await.unwrap()
}

#[track_caller]
fn assert_refused(finished: &Finished, cause: &str) {
    assert_eq!(finished.code, Some(2), "{finished:?}");
    assert!(finished.stderr.contains("panicle: "), "{finished:?}");
    assert!(finished.stderr.contains(cause), "{finished:?}");
}

#[tokio::test]
async fn is_private_durable_and_discreet() {
    let mut server = Server::builder().embedded().start().await;
    assert_eq!(server.get("/healthz").await.status(), 200);
    assert_eq!(server.get("/readyz").await.status(), 200);
    assert_eq!(value(&server, "SHOW listen_addresses").await, "");
    assert_eq!(value(&server, "SHOW fsync").await, "on");
    assert_eq!(value(&server, "SHOW server_encoding").await, "UTF8");
    let home = fs::metadata(server.data_dir.join("postgres")).unwrap();
    assert_eq!(home.permissions().mode() & 0o777, 0o700);

    // A terminal sends Ctrl-C to panicle's whole process group.
    let postmaster = postmaster_pid(&server.data_dir).unwrap();
    assert_eq!(getpgid(Some(postmaster)), Ok(postmaster));
    assert_ne!(postmaster, getpgrp());

    let failing = sqlx::query("SELECT $1::text::int").bind("confidential");
    assert!(failing.execute(&server.pool().await).await.is_err());

    let second = run(server.command().args(SERVE)).await;
    assert_refused(&second, "another panicle");
    assert_eq!(server.get("/readyz").await.status(), 200);

    server.signal(Signal::SIGINT);
    assert!(server.exited().await.success());
    assert_eq!(postmaster_pid(&server.data_dir), None);
    let log = fs::read_to_string(server.data_dir.join("postgres.log")).unwrap();
    assert!(log.contains("database system is shut down"), "{log}");
    assert!(!log.contains("confidential"), "{log}");
}

#[tokio::test]
async fn comes_back_whichever_process_is_killed() {
    let mut server = Server::builder().embedded().start().await;
    execute(&server, "CREATE TABLE kept AS SELECT 'still here' AS note").await;

    server.kill().await;
    server.restart().await;
    assert_eq!(value(&server, "TABLE kept").await, "still here");

    let killed = postmaster_pid(&server.data_dir).unwrap();
    kill(killed, Signal::SIGKILL).unwrap();
    eventually("PostgreSQL is started again", async || {
        server.log().contains("PostgreSQL is running again")
    })
    .await;
    server.wait_until_ready().await;
    assert_eq!(value(&server, "TABLE kept").await, "still here");

    server.kill().await;
    kill(postmaster_pid(&server.data_dir).unwrap(), Signal::SIGKILL).unwrap();
    server.restart().await;
    assert_eq!(value(&server, "TABLE kept").await, "still here");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn spares_a_process_that_took_the_old_servers_id() {
    let mut server = Server::builder().embedded().start().await;
    let pid_file = server.data_dir.join("postgres/data/postmaster.pid");
    let old = fs::read_to_string(&pid_file).unwrap();
    server.terminate().await;

    let bystander = Server::builder().embedded().start().await;
    let bystander_pid = postmaster_pid(&bystander.data_dir).unwrap();
    let (_, rest) = old.split_once('\n').unwrap();
    fs::write(&pid_file, format!("{bystander_pid}\n{rest}")).unwrap();

    server.restart().await;
    assert_eq!(server.get("/readyz").await.status(), 200);
    assert_eq!(postmaster_pid(&bystander.data_dir), Some(bystander_pid));
}

#[tokio::test]
async fn works_in_a_private_folder_and_in_a_deep_oddly_named_one() {
    let deep = format!("it's \"here\", é/{}", "deep/".repeat(30));
    for (mode, below) in [(0o700, "data"), (0o755, deep.as_str())] {
        let parent = scratch_dir().join("parent");
        DirBuilder::new().mode(mode).create(&parent).unwrap();
        let builder = Server::builder().embedded().data_dir(parent.join(below));
        let mut server = builder.start().await;
        assert_eq!(server.get("/readyz").await.status(), 200);

        server.kill().await;
        server.restart().await;
        assert_eq!(server.get("/readyz").await.status(), 200);
        let after = fs::metadata(&parent).unwrap().permissions().mode();
        assert_eq!(after & 0o077 & !mode, 0, "the parent was opened up");
    }
}

#[tokio::test]
async fn data_of_another_major_version_is_left_alone() {
    let programs = scratch_dir();
    for name in ["postgres", "initdb"] {
        let script = "#!/bin/sh\necho 'postgres (PostgreSQL) 16.4'\n";
        // Written by another process: a file that this one holds open cannot be run.
        let mut write = std::process::Command::new("sh");
        write.args(["-c", r#"printf %s "$1" > "$0" && chmod 755 "$0""#]);
        run(write.arg(programs.join(name)).arg(script)).await;
    }
    let data_dir = scratch_dir();
    let cluster = data_dir.join("postgres/data");
    fs::create_dir_all(&cluster).unwrap();
    fs::write(cluster.join("PG_VERSION"), "14\n").unwrap();

    let mut command = panicle();
    command
        .args(SERVE)
        .env("PANICLE_DATA_DIR", &data_dir)
        .env("PANICLE_POSTGRES_BIN", &programs);
    let refused = run(&mut command).await;
    assert_refused(&refused, "made by PostgreSQL 14");
    assert_refused(&refused, "holds PostgreSQL 16");
    assert_refused(&refused, "To install PostgreSQL 14, run");
    assert_eq!(fs::read_dir(&cluster).unwrap().count(), 1);
}

#[tokio::test]
async fn an_unusable_outside_database_is_named_without_its_password() {
    let nowhere = scratch_dir();
    let absent = format!(
        "postgres://me:hunter2@localhost/db?host={}",
        nowhere.display()
    );
    for (url, cause) in [
        (absent.as_str(), "cannot connect to PostgreSQL at"),
        ("me:hunter2", "must look like postgres://"),
    ] {
        let refused = run(panicle().args(SERVE).args(["--database-url", url])).await;
        assert_refused(&refused, cause);
        assert!(!refused.stderr.contains("hunter2"), "{refused:?}");
    }
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused() {
    let server = Server::start().await;
    let second = server.start_another().await;
    assert_eq!(second.get("/readyz").await.status(), 200);
    execute(
        &server,
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         VALUES (99990101000000, 'future', true, '', 0)",
    )
    .await;
    assert_refused(&run(server.command().args(SERVE)).await, "newer panicle");
}
