//! The PostgreSQL that the tests share, run by a panicle that does nothing else.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use nix::unistd::Pid;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::OnceCell;

use super::process::Process;
use super::{panicle, scratch_dir};

static SHARED_DATA_DIR: OnceCell<PathBuf> = OnceCell::const_new();

/// Creates an empty database and returns its URL. Its owner is no superuser, as on a managed
/// service.
pub async fn new_database() -> String {
    create_database("").await
}

/// The same, where PostgreSQL knows the letters of ASCII and no others.
pub async fn new_database_without_locale() -> String {
    create_database("TEMPLATE template0 LOCALE 'C'").await
}

async fn create_database(options: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let data_dir = SHARED_DATA_DIR.get_or_init(start_shared).await;
    let name = format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed));
    let mut connection = PgConnection::connect(&embedded_url(data_dir))
        .await
        .unwrap();
    for statement in [
        format!("CREATE ROLE {name} LOGIN"),
        format!("CREATE DATABASE {name} OWNER {name} {options}"),
    ] {
        let statement = sqlx::raw_sql(AssertSqlSafe(statement));
        statement.execute(&mut connection).await.unwrap();
    }
    connection.close().await.unwrap();
    socket_url(data_dir, &name, &name)
}

async fn start_shared() -> PathBuf {
    let data_dir = scratch_dir();
    let mut command = panicle();
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
        .arg(&data_dir);
    Process::spawn(&mut command).listening_url().await;
    data_dir
}

/// The URL of the embedded database in `data_dir`.
pub fn embedded_url(data_dir: &Path) -> String {
    socket_url(data_dir, "panicle", "postgres")
}

fn socket_url(data_dir: &Path, role: &str, database: &str) -> String {
    let socket_dir = data_dir.join("postgres");
    format!(
        "postgres:///{database}?host={}&port=5432&user={role}",
        socket_dir.display()
    )
}

/// The main process of the embedded PostgreSQL in `data_dir`, unless it was shut down.
pub fn postmaster_pid(data_dir: &Path) -> Option<Pid> {
    let text = std::fs::read_to_string(data_dir.join("postgres/data/postmaster.pid")).ok()?;
    Some(Pid::from_raw(text.lines().next()?.parse().ok()?))
}
