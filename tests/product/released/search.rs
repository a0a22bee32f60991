//! What the released version stored is indexed in the background.

use serde_json::Value;

use super::fixture::Installation;
use crate::dashboard::all;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::{Server, eventually, text};

async fn finds(server: &Server, list: &str, q: &str, id: &str) -> bool {
    let found = all(&server.admin(), list, &[("q", q)]).await;
    found.iter().any(|it| it["id"] == id)
}

#[tokio::test]
async fn every_stored_message_class_signal_and_title_is_found() {
    let installation = Installation::from_dump().await;
    let (_fake, server) = installation.serve().await;
    let mut sql = Sql::connect(&server.database_url).await;
    let backlog = "SELECT (SELECT count(*) FROM groups WHERE NOT is_indexed)
        + (SELECT count(*) FROM crashes WHERE message_key IS NULL)
        + (SELECT count(*) FROM reports WHERE search IS NULL AND (title IS NOT NULL OR crash_count = 0))";
    eventually("all is indexed", async || sql.number(backlog).await == 0).await;
    assert_counts_equal_a_recount(&server).await;

    // The first line of each distinct message, and each signal.
    let lines = "SELECT DISTINCT json_build_array(k.public_id, line)::text
        FROM crashes c JOIN groups g ON g.id = group_id JOIN clusters k ON k.id = g.cluster_id,
            unnest(ARRAY['panic: ' || left(split_part(detail::json ->> 'message', E'\\n', 1), 300),
                detail::json #>> '{signal,name}',
                CASE WHEN g.class = 'index_out_of_range' THEN 'Index out of range' END,
                CASE WHEN g.class = 'custom' THEN 'Deliberate panic' END]) AS line
        WHERE line IS NOT NULL";
    let texts = "SELECT json_build_array(public_id, coalesce(title, split_part(left(text, 200), E'\\n', 1)))::text
        FROM reports WHERE title IS NOT NULL OR (crash_count = 0 AND text IS NOT NULL)";
    for (list, query) in [("clusters", lines), ("reports", texts)] {
        let cases = sql.texts(query).await;
        assert!(cases.len() > 3, "{list}");
        for case in cases {
            let case: Value = serde_json::from_str(&case).unwrap();
            assert!(
                finds(&server, list, text(&case[1]), text(&case[0])).await,
                "{case}"
            );
        }
    }
}
