//! The download of PostgreSQL, from a loopback server that offers the installed programs.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use nix::sys::signal::Signal;
use ring::digest::{SHA256, digest};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use super::{bin_dir, serve_after};
use crate::harness::{Process, Server, client, run, scratch_dir};

async fn installed_bin_dir() -> &'static Path {
    static DIR: OnceCell<PathBuf> = OnceCell::const_new();
    DIR.get_or_init(async || bin_dir(&Server::builder().embedded().start().await).await)
        .await
}

/// Laid out like the published ones. The programs' libraries and shared files stay where they are,
/// behind links. `change` may damage the server's program.
async fn archive(change: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let bin = installed_bin_dir().await;
    let mut tar = tar::Builder::new(Vec::new());
    for name in ["postgres", "initdb"] {
        let mut program = fs::read(bin.join(name)).unwrap();
        if name == "postgres" {
            change(&mut program);
        }
        let mut header = tar::Header::new_gnu();
        header.set_size(program.len() as u64);
        header.set_mode(0o750);
        tar.append_data(&mut header, format!("postgresql/bin/{name}"), &*program)
            .unwrap();
    }
    for name in ["lib", "lib64", "share"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(tar::EntryType::Symlink);
        tar.append_link(
            &mut header,
            format!("postgresql/{name}"),
            bin.with_file_name(name),
        )
        .unwrap();
    }
    gzip(&tar.into_inner().unwrap())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

/// Offers one archive behind a redirect, as GitHub does.
struct Mirror {
    url: String,
    sha256: String,
    downloads: Arc<AtomicUsize>,
    cache: PathBuf,
}

impl Mirror {
    async fn start(archive: Vec<u8>) -> Self {
        let sha256 = hex::encode(digest(&SHA256, &archive));
        let (archive, downloads) = (Bytes::from(archive), Arc::new(AtomicUsize::new(0)));
        let counter = downloads.clone();
        let send = move || async move {
            counter.fetch_add(1, Ordering::Relaxed);
            archive
        };
        let routes = Router::new()
            .route(
                "/postgresql.tar.gz",
                get(async || Redirect::temporary("/blob")),
            )
            .route("/blob", get(send));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!(
            "http://{}/postgresql.tar.gz",
            listener.local_addr().unwrap()
        );
        tokio::spawn(async { axum::serve(listener, routes).await });
        let cache = scratch_dir().join("cache/postgresql");
        Self {
            url,
            sha256,
            downloads,
            cache,
        }
    }

    /// `panicle serve` on a new data folder, under a umask that hides new files from other users.
    fn serve(&self) -> Command {
        let mut command = serve_after("umask 027");
        command
            .env_remove("PANICLE_POSTGRES_BIN")
            .env("PANICLE_POSTGRES_ARCHIVE", &self.url)
            .env("PANICLE_POSTGRES_SHA256", &self.sha256)
            .env("PANICLE_POSTGRES_CACHE", &self.cache);
        command
    }

    fn cached(&self) -> usize {
        fs::read_dir(&self.cache).map_or(0, Iterator::count)
    }
}

/// Gives the error, which must end with the command that installs PostgreSQL.
async fn refusal(command: &mut Command) -> String {
    let refused = run(command).await;
    assert_eq!(refused.code, Some(2), "{refused:?}");
    let (_, remedy) = refused
        .stderr
        .split_once("To install it, run:\n")
        .expect(&refused.stderr);
    assert!(
        remedy.contains(" postgresql") && remedy.lines().count() == 1,
        "{remedy}"
    );
    refused.stderr
}

async fn serve_once(mut command: Command) {
    let mut process = Process::spawn(&mut command);
    let url = process.listening_url().await;
    let ready = client().get(format!("{url}/readyz")).send().await.unwrap();
    assert_eq!(ready.status(), 200);
    process.signal(Signal::SIGTERM);
    assert!(process.exited().await.success());
}

#[tokio::test]
async fn two_first_starts_share_one_copy_and_a_later_one_downloads_nothing() {
    let mirror = Mirror::start(archive(|_| {}).await).await;
    tokio::join!(serve_once(mirror.serve()), serve_once(mirror.serve()));
    assert_eq!(mirror.cached(), 1);
    assert_ne!(mirror.downloads.swap(0, Ordering::Relaxed), 0);

    serve_once(mirror.serve()).await;
    assert_eq!(mirror.downloads.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn a_mirror_must_offer_the_pinned_bytes() {
    let mirror = Mirror::start(archive(|_| {}).await).await;
    let error = refusal(mirror.serve().env_remove("PANICLE_POSTGRES_SHA256")).await;
    let cause = format!("its SHA-256 is {} and should be", mirror.sha256);
    assert!(error.contains(&cause), "{error}");
    assert_eq!(mirror.cached(), 0);
}

#[tokio::test]
async fn a_failed_download_names_its_cause_and_leaves_nothing() {
    let mirror = Mirror::start(gzip(&[0; 1024])).await;
    let error = refusal(&mut mirror.serve()).await;
    assert!(error.contains("no folder with bin/postgres"), "{error}");

    let missing = mirror.url.replace("://", "://me:hunter2@") + ".gone?key=hunter2";
    let error = refusal(mirror.serve().env("PANICLE_POSTGRES_ARCHIVE", missing)).await;
    assert!(
        error.contains("404 Not Found") && !error.contains("hunter2"),
        "{error}"
    );
    assert_eq!(mirror.cached(), 0);

    let refused = run(mirror.serve().env("PANICLE_POSTGRES_SHA256", "abc")).await;
    assert!(
        refused.stderr.contains("64 hexadecimal digits"),
        "{refused:?}"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_system_without_ca_certificates_is_told_so() {
    let (mirror, empty) = (Mirror::start(Vec::new()).await, scratch_dir());
    let mut command = mirror.serve();
    command
        .env("SSL_CERT_DIR", &empty)
        .env_remove("SSL_CERT_FILE");
    let error = refusal(&mut command).await;
    assert!(error.contains("CA certificates"), "{error}");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[tokio::test]
async fn a_missing_library_is_named_in_the_loaders_words() {
    let broken = archive(|program| {
        let at = memchr::memmem::find(program, b"libc.so.6").unwrap();
        program[at..at + 4].copy_from_slice(b"libq");
    });
    let mirror = Mirror::start(broken.await).await;
    for _ in 0..2 {
        let error = refusal(&mut mirror.serve()).await;
        assert!(
            error.contains("libq.so.6: cannot open shared object file"),
            "{error}"
        );
    }
    assert_eq!(mirror.downloads.load(Ordering::Relaxed), 1);
}
