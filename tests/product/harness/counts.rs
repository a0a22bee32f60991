//! Checks the stored counts against the crashes themselves.

use super::Server;
use super::sql::Sql;

/// Each count table, and the same rows counted afresh.
const RECOUNTS: [(&str, &str); 6] = [
    (
        "SELECT cluster_id, project_id, crash_count, first_seen, last_seen FROM cluster_projects",
        "SELECT cluster_id, project_id, sum(n), min(occurred_at), max(last)",
    ),
    (
        "SELECT cluster_id, project_id, trend, trend_day FROM cluster_projects",
        "SELECT cluster_id, project_id, coalesce(sum(n * trend_weight(utc_day(occurred_at))), 0),
             CASE WHEN utc_day(max(last)) > utc_day(now()) - 14 THEN utc_day(now()) END",
    ),
    (
        "SELECT group_id, day, crash_count, cluster_id FROM group_days WHERE crash_count <> 0",
        "SELECT group_id, (occurred_at AT TIME ZONE 'UTC')::date, sum(n), min(cluster_id)",
    ),
    (
        "SELECT group_id, release, sum(crash_count) FROM group_versions GROUP BY 1, 2",
        "SELECT group_id, coalesce(release, ''), sum(n)",
    ),
    (
        "SELECT day, class, crash_count FROM class_days WHERE crash_count <> 0",
        "SELECT (occurred_at AT TIME ZONE 'UTC')::date, class, sum(n)",
    ),
    (
        "SELECT (day, class)::text, project_id, crash_count FROM project_days WHERE crash_count <> 0",
        "SELECT ((occurred_at AT TIME ZONE 'UTC')::date, class)::text, project_id, sum(n)",
    ),
];

/// The counted crashes, each with how many it stands for.
const CRASHES: &str = "(
    SELECT c.*, cluster_id, project_id, class, coalesce((tally -> 'crashes')::bigint, 1) AS n,
        coalesce(last_at, occurred_at) AS last
    FROM crashes c JOIN groups g ON g.id = group_id WHERE counted
) AS c";

/// Joins to those their occurrences by hour and environment.
const HOURS: &str = "LATERAL (
    SELECT h.key::timestamptz AS hour, e.key AS environment, e.value::bigint AS occurrences
    FROM jsonb_each(tally -> 'hours') AS h, jsonb_each(h.value) AS e
    UNION ALL SELECT date_trunc('hour', occurred_at, 'UTC'), '', 1 WHERE tally IS NULL
) AS h";

/// Each table that counts occurrences, its key, and that key in terms of those hours.
const OCCURRENCE_RECOUNTS: [(&str, &str, &str); 6] = [
    (
        "cluster_projects",
        "cluster_id, project_id",
        "cluster_id, project_id",
    ),
    (
        "group_hours",
        "group_id, cluster_id, hour, environment",
        "group_id, cluster_id, hour, environment",
    ),
    ("group_days", "group_id, day", "group_id, utc_day(hour)"),
    (
        "group_versions",
        "group_id, release",
        "group_id, coalesce(release, '')",
    ),
    ("class_days", "class, day", "class, utc_day(hour)"),
    (
        "project_days",
        "project_id, class, day",
        "project_id, class, utc_day(hour)",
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
        assert_same_rows(
            sql,
            stored,
            &format!("{fresh} FROM {CRASHES} GROUP BY 1, 2"),
        )
        .await;
    }
    for (table, key, fresh_key) in OCCURRENCE_RECOUNTS {
        let stored = format!(
            "SELECT {key}, sum(occurrence_count) FROM {table} WHERE occurrence_count <> 0 GROUP BY {key}"
        );
        let fresh = format!(
            "SELECT {fresh_key}, sum(occurrences) FROM {CRASHES}, {HOURS} GROUP BY {fresh_key}"
        );
        assert_same_rows(sql, &stored, &fresh).await;
    }
    let labels = format!(
        "SELECT group_id, k.key, v.key, sum(v.value::bigint)
         FROM {CRASHES}, jsonb_each(tally -> 'facets') AS k, jsonb_each(k.value) AS v GROUP BY 1, 2, 3"
    );
    assert_same_rows(sql, "TABLE group_facets", &labels).await;
    let added_up = "SELECT cluster_id, min(lead_group_id), sum(crash_count), sum(trend),
            spread(count(*), sum(crash_count)::bigint), min(first_seen), max(last_seen), sum(occurrence_count)
        FROM cluster_projects GROUP BY 1 HAVING count(*) > 1";
    assert_same_rows(sql, "TABLE shared_clusters", added_up).await;
    let blamed = "WHERE culprit_in_dependency AND culprit_module IS NOT NULL";
    let reach = format!(
        "SELECT culprit_module, count(DISTINCT cluster_id), count(DISTINCT project_id) FROM groups {blamed} GROUP BY 1"
    );
    assert_same_rows(sql, "TABLE dependency_totals", &reach).await;
    let versions = format!(
        "SELECT culprit_module, module_version, sum(crash_count), sum(occurrence_count)
         FROM groups JOIN group_versions ON group_id = id {blamed} GROUP BY 1, 2"
    );
    assert_same_rows(sql, "TABLE dependency_versions", &versions).await;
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
