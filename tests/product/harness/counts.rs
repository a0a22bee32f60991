//! Checks the stored counts against the crashes themselves.

use super::Server;

/// Each count table, and the same rows counted afresh.
const RECOUNTS: [(&str, &str); 4] = [
    (
        "SELECT cluster_id, project_id, crash_count, first_seen, last_seen FROM cluster_projects",
        "SELECT cluster_id, project_id, count(*), min(occurred_at), max(occurred_at)",
    ),
    (
        "SELECT group_id, day, crash_count FROM group_days",
        "SELECT group_id, (occurred_at AT TIME ZONE 'UTC')::date, count(*)",
    ),
    (
        "SELECT group_id, release, sum(crash_count) FROM group_versions GROUP BY 1, 2",
        "SELECT group_id, coalesce(release, ''), count(*)",
    ),
    (
        "SELECT (day, class)::text, project_id, crash_count FROM project_days",
        "SELECT ((occurred_at AT TIME ZONE 'UTC')::date, class)::text, project_id, count(*)",
    ),
];

/// How many rows a query gives.
pub async fn count(server: &Server, query: &str) -> i64 {
    let query = sqlx::AssertSqlSafe(format!("SELECT count(*) FROM ({query}) AS found"));
    let pool = server.pool().await;
    sqlx::query_scalar(query).fetch_one(&pool).await.unwrap()
}

pub async fn assert_counts_equal_a_recount(server: &Server) {
    for (stored, fresh) in RECOUNTS {
        let fresh = format!(
            "{fresh} FROM crashes JOIN groups ON groups.id = group_id WHERE counted GROUP BY 1, 2"
        );
        assert!(count(server, &fresh).await > 0);
        let differences = format!("({stored} EXCEPT {fresh}) UNION ({fresh} EXCEPT {stored})");
        assert_eq!(count(server, &differences).await, 0, "{stored}");
    }
    let half_stored = "SELECT FROM reports r
        WHERE crash_count <> (SELECT count(*) FROM crashes WHERE report_id = r.id)";
    assert_eq!(count(server, half_stored).await, 0);
}
