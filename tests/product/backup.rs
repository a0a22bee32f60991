//! `panicle backup` and `panicle restore`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use futures_util::future::join;
use serde_json::Value;

use crate::harness::traces::nil_dereference;
use crate::harness::{Finished, Server, new_database, panicle, run, scratch_dir};

const SECRET_KEY: &str = "0123456789abcdef0123456789abcdef\n";

async fn back_up(server: &Server) -> PathBuf {
    let file = scratch_dir().join("panicle.backup");
    let finished = run(server.command().arg("backup").arg(&file)).await;
    assert_eq!(finished.code, Some(0), "{finished:?}");
    file
}

async fn restore(file: &Path, data_dir: &Path, database_url: &str) -> Finished {
    let mut command = panicle();
    command
        .arg("restore")
        .arg(file)
        .env("PANICLE_DATA_DIR", data_dir)
        .env("PANICLE_DATABASE_URL", database_url);
    run(&mut command).await
}

/// Stores a few reports, and returns the API paths that show them.
async fn fill(server: &Server) -> Vec<String> {
    let awkward = format!("naïve \\.\n\\.\n\\N\t\r\n{}", nil_dereference("total"));
    let mut paths = vec!["/api/v1/clusters".to_owned()];
    for (project, text) in [
        ("shop", nil_dereference("total")),
        ("shop", awkward),
        ("acme/till", nil_dereference("discount")),
        ("acme/till", "no crash, password=hunter2".to_owned()),
    ] {
        let report = server.submit(project, &text).await;
        paths.push(format!(
            "/api/v1/reports/{}",
            report["id"].as_str().unwrap()
        ));
        let cluster = report["crashes"][0]["cluster_id"].as_str();
        paths.extend(cluster.map(|id| format!("/api/v1/clusters/{id}")));
    }
    paths
}

async fn answers(server: &Server, paths: &[String]) -> Vec<Value> {
    let mut answers = Vec::new();
    for path in paths {
        answers.push(server.get_json(path).await);
    }
    answers
}

#[tokio::test]
async fn a_restored_backup_answers_identically_outside_and_embedded() {
    let data_dir = scratch_dir();
    fs::write(data_dir.join("secret.key"), SECRET_KEY).unwrap();
    let original = Server::builder()
        .embedded()
        .data_dir(data_dir)
        .start()
        .await;
    let paths = fill(&original).await;
    let expected = answers(&original, &paths).await;
    let file = back_up(&original).await;
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(original.get("/readyz").await.status(), 200);

    // A server that has been started but never used holds no data.
    let mut outside = Server::start().await;
    outside.terminate().await;
    let restored = restore(&file, &outside.data_dir, &outside.database_url).await;
    assert_eq!(restored.code, Some(0), "{restored:?}");
    outside.restart().await;
    assert_eq!(answers(&outside, &paths).await, expected);

    let data_dir = scratch_dir().join("new");
    let restored = restore(&back_up(&outside).await, &data_dir, "").await;
    assert_eq!(restored.code, Some(0), "{restored:?}");
    let mut embedded = Server::builder()
        .embedded()
        .data_dir(&data_dir)
        .start()
        .await;
    assert_eq!(answers(&embedded, &paths).await, expected);
    assert_eq!(
        fs::read_to_string(data_dir.join("secret.key")).unwrap(),
        SECRET_KEY
    );

    let again = embedded.submit("shop", &nil_dereference("total")).await;
    assert_eq!(again["crashes"][0]["verdict"], "known");
    embedded.submit("another", &nil_dereference("refund")).await;

    // With no server running, the command starts the database for the while.
    embedded.terminate().await;
    back_up(&embedded).await;
    assert_eq!(crate::harness::postmaster_pid(&data_dir), None);
}

#[tokio::test]
async fn a_backup_under_load_is_one_snapshot() {
    let server = Server::start().await;
    server.submit("shop", &nil_dereference("total")).await;
    let is_done = std::cell::Cell::new(false);
    let backing_up = async {
        let file = back_up(&server).await;
        is_done.set(true);
        file
    };
    let submitting = async {
        while !is_done.get() {
            server.submit("shop", &nil_dereference("total")).await;
        }
    };
    let (file, ()) = join(backing_up, submitting).await;

    let url = new_database().await;
    let restored = restore(&file, &scratch_dir(), &url).await;
    assert_eq!(restored.code, Some(0), "{restored:?}");
    let (reports, crashes, counted): (i64, i64, i64) = sqlx::query_as(
        "SELECT (SELECT count(*) FROM reports), (SELECT count(*) FROM crashes), crash_count
         FROM cluster_projects",
    )
    .fetch_one(&sqlx::PgPool::connect(&url).await.unwrap())
    .await
    .unwrap();
    assert_eq!((crashes, counted), (reports, reports));
}

fn rewritten(backup: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut text = String::new();
    GzDecoder::new(backup).read_to_string(&mut text).unwrap();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder
        .write_all(text.replacen(from, to, 1).as_bytes())
        .unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_refused_restore_leaves_nothing_behind() {
    let server = Server::start().await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    let file = back_up(&server).await;

    let refused = restore(&file, &scratch_dir(), &server.database_url).await;
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("already holds data"), "{refused:?}");
    server
        .get_json(&format!(
            "/api/v1/reports/{}",
            report["id"].as_str().unwrap()
        ))
        .await;

    let whole = fs::read(&file).unwrap();
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 6] ^= 1;
    let newer = rewritten(&whole, r#""schema_version":"#, r#""schema_version":999"#);
    let (url, data_dir) = (new_database().await, scratch_dir());
    let pool = sqlx::PgPool::connect(&url).await.unwrap();
    for (bytes, cause) in [
        (&whole[..whole.len() * 3 / 4], "truncated or damaged"),
        (&whole[..whole.len() - 1], "truncated or damaged"),
        (&wrong_checksum, "truncated or damaged"),
        (&newer, "newer panicle"),
        (b"panic: not a backup", "not a panicle backup"),
        (b"", "not a panicle backup"),
    ] {
        fs::write(&file, bytes).unwrap();
        let refused = restore(&file, &data_dir, &url).await;
        assert_eq!(refused.code, Some(2), "{refused:?}");
        assert!(refused.stderr.contains(cause), "{refused:?}");
        let tables = sqlx::query("SELECT FROM pg_tables WHERE schemaname = 'public'");
        assert!(tables.fetch_all(&pool).await.unwrap().is_empty());
        assert_eq!(fs::read_dir(&data_dir).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn a_failed_backup_keeps_the_earlier_file() {
    let file = scratch_dir().join("panicle.backup");
    fs::write(&file, "earlier").unwrap();
    let unused = new_database().await;
    for (url, cause) in [
        ("", "holds no database"),
        (unused.as_str(), "never been used"),
    ] {
        let failed = run(panicle()
            .arg("backup")
            .arg(&file)
            .args(["--database-url", url]))
        .await;
        assert_eq!(failed.code, Some(2));
        assert!(failed.stderr.contains(cause), "{failed:?}");
        assert_eq!(fs::read_to_string(&file).unwrap(), "earlier");
    }
}
