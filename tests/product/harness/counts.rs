//! Checks the stored counts against the crashes themselves.

use super::Server;
use super::sql::Sql;

/// Each count table, and the same rows counted afresh.
const RECOUNTS: [(&str, &str); 6] = [
    (
        "SELECT cluster_id, project_id, crash_count, first_seen, last_seen FROM cluster_projects",
        "SELECT cluster_id, project_id, count(*), min(occurred_at), max(occurred_at)",
    ),
    (
        "SELECT cluster_id, project_id, trend, trend_day FROM cluster_projects",
        "SELECT cluster_id, project_id, coalesce(sum(trend_weight(utc_day(occurred_at))), 0),
             CASE WHEN utc_day(max(occurred_at)) > utc_day(now()) - 14 THEN utc_day(now()) END",
    ),
    (
        "SELECT group_id, day, crash_count, cluster_id FROM group_days",
        "SELECT group_id, (occurred_at AT TIME ZONE 'UTC')::date, count(*), min(cluster_id)",
    ),
    (
        "SELECT group_id, release, sum(crash_count) FROM group_versions GROUP BY 1, 2",
        "SELECT group_id, coalesce(release, ''), count(*)",
    ),
    (
        "SELECT day, class, crash_count FROM class_days",
        "SELECT (occurred_at AT TIME ZONE 'UTC')::date, class, count(*)",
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

async fn assert_no_rows(sql: &mut Sql, query: &str) {
    let found = sql
        .texts(&format!("SELECT found::text FROM ({query}) AS found"))
        .await;
    assert_eq!(found, [""; 0], "{query}");
}

async fn assert_same_rows(sql: &mut Sql, stored: &str, fresh: &str) {
    let differences = format!("({stored} EXCEPT {fresh}) UNION ({fresh} EXCEPT {stored})");
    assert_no_rows(sql, &differences).await;
}

pub async fn assert_counts_equal_a_recount(server: &Server) {
    let sql = &mut Sql::connect(&server.database_url).await;
    assert!(
        sql.number("SELECT count(*) FROM crashes WHERE counted")
            .await
            > 0
    );
    for (stored, fresh) in RECOUNTS {
        let fresh = format!(
            "{fresh} FROM crashes JOIN groups ON groups.id = group_id WHERE counted GROUP BY 1, 2"
        );
        assert_same_rows(sql, stored, &fresh).await;
    }
    let added_up = "SELECT cluster_id, min(lead_group_id), sum(crash_count), sum(trend),
            spread(count(*), sum(crash_count)::bigint), min(first_seen), max(last_seen)
        FROM cluster_projects GROUP BY 1 HAVING count(*) > 1";
    assert_same_rows(sql, "TABLE shared_clusters", added_up).await;
    let first_seen = "SELECT project_id, release, min(occurred_at) FROM crashes
        JOIN groups g ON g.id = group_id WHERE counted AND release IS NOT NULL GROUP BY 1, 2";
    assert_same_rows(sql, "TABLE project_releases", first_seen).await;
    let used_stacks = "SELECT stack_hash FROM crashes";
    assert_same_rows(sql, "SELECT hash FROM stacks", used_stacks).await;
    let used_messages = "SELECT group_id, message_key FROM crashes WHERE group_id IS NOT NULL AND message_key IS NOT NULL";
    let (messages, words) = (
        "SELECT group_id, key FROM group_messages",
        "TABLE group_words",
    );
    let used_words = "SELECT group_id, bit_xor(key), count(*), bool_or(word = ANY (tsvector_to_array(search))), word
        FROM group_messages JOIN groups ON id = group_id, string_to_table(words, ' ') AS word GROUP BY group_id, word";
    assert_same_rows(sql, messages, used_messages).await;
    assert_same_rows(sql, words, used_words).await;
    let half_stored = "SELECT FROM reports r
        WHERE crash_count <> (SELECT count(*) FROM crashes WHERE report_id = r.id)";
    assert_no_rows(sql, half_stored).await;
}
