//! The baseline for writing: plain inserts into the server's own PostgreSQL.

use std::process::Command;

use crate::harness::{Server, scratch_dir};
use crate::load::{CLIENTS, ROUND};

/// Transactions a second, each inserting `trace` into a table with a primary key.
pub async fn rate(server: &Server, trace: &str) -> Option<f64> {
    let table =
        "CREATE TABLE IF NOT EXISTS baseline (id bigserial PRIMARY KEY, body text NOT NULL)";
    sqlx::query(table)
        .execute(&server.pool().await)
        .await
        .unwrap();
    let script = scratch_dir().join("insert.sql");
    std::fs::write(&script, "INSERT INTO baseline (body) VALUES (:body);\n").unwrap();
    let mut pgbench = Command::new("pgbench");
    pgbench.args([
        "--no-vacuum",
        "--protocol=prepared",
        &format!("--client={CLIENTS}"),
        &format!("--time={}", ROUND.as_secs()),
    ]);
    let output = pgbench
        .arg(format!("--define=body={trace}"))
        .arg("--file")
        .arg(script)
        .arg(&server.database_url)
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let rate = text
        .lines()
        .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    Some(rate.unwrap_or_else(|| {
        panic!(
            "pgbench failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
    }))
}
