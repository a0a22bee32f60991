//! An outside PostgreSQL whose certificate comes from a private CA.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use super::certificates::Certificates;
use super::{PostgresUser, SERVE, bin_dir, free_port};
use crate::harness::{Process, Server, eventually, panicle, run};

/// A PostgreSQL that takes only TLS connections, and its URL.
async fn start_postgres(certificates: &Certificates) -> (Process, String) {
    let mut maker = Server::builder().embedded().start().await;
    let postgres = bin_dir(&maker).await.join("postgres");
    maker.terminate().await;
    let home = maker.data_dir.join("postgres");
    let user = PostgresUser::of(&home);
    user.give(&certificates.key);
    fs::set_permissions(&certificates.key, Permissions::from_mode(0o600)).unwrap();
    fs::write(
        home.join("data/pg_hba.conf"),
        "hostssl all all 127.0.0.1/32 trust",
    )
    .unwrap();

    let port = free_port();
    let mut command = user.command(postgres.to_str().unwrap());
    command
        .arg("-D")
        .arg(home.join("data"))
        .args([
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
            "-k",
            "",
            "--ssl=on",
        ])
        .arg(format!(
            "--ssl_cert_file={}",
            certificates.certificate.display()
        ))
        .arg(format!("--ssl_key_file={}", certificates.key.display()))
        .env("LC_ALL", "C");
    let process = Process::spawn(&mut command);
    eventually("PostgreSQL is ready", async || {
        assert!(!process.stderr().contains("FATAL"), "{}", process.stderr());
        process.stderr().contains("ready to accept connections")
    })
    .await;
    (
        process,
        format!("postgres://panicle@127.0.0.1:{port}/postgres"),
    )
}

#[tokio::test]
async fn the_certificate_is_checked_against_the_systems_store_or_a_named_file() {
    let certificates = Certificates::new().await;
    let (mut postgres, url) = start_postgres(&certificates).await;
    let ca = certificates.ca.to_str().unwrap();

    for query in ["sslmode=verify-full", "sslrootcert=system"] {
        let url = format!("{url}?{query}");
        let refused = run(panicle().args(SERVE).args(["--database-url", &url])).await;
        assert_eq!(refused.code, Some(2), "{refused:?}");
        assert!(refused.stderr.contains("sslrootcert=FILE"), "{refused:?}");

        let trusting = Server::builder()
            .database_url(&url)
            .env("SSL_CERT_FILE", ca);
        assert_eq!(trusting.start().await.get("/readyz").await.status(), 200);
    }
    let named = format!("{url}?sslmode=verify-full&sslrootcert={ca}");
    let server = Server::builder().database_url(&named).start().await;
    assert_eq!(server.get("/readyz").await.status(), 200);
    postgres.stop_blocking(Signal::SIGINT);
}
