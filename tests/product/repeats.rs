//! Reports that repeat a known crash.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::library_fault;
use crate::harness::{Server, eventually, json as json_of};

async fn submit(server: &Server, key: &str) -> Value {
    let text = library_fault("example.com/shop", "v1.3.0")
        + "\ngoroutine 9 [select]:\nmain.wait()\n\t/home/someone/main.go:7 +0x1\n";
    let envelope = json!({
        "text": text, "project": "shop", "release": "v2.0.0", "title": "Down again",
        "source_url": "https://example.com/logs/1",
    });
    let request = (server.request(Method::POST, "/api/v1/reports"))
        .header("content-type", "application/vnd.panicle+json")
        .header("idempotency-key", key)
        .body(envelope.to_string());
    json_of(request.send().await.unwrap(), 201).await
}

#[tokio::test]
async fn a_repeat_is_stored_as_the_first_was_and_only_once() {
    let server = Server::start().await;
    submit(&server, "first").await;
    let second = submit(&server, "second").await;
    assert_eq!(second["crashes"][0]["verdict"], "known");
    assert_eq!(submit(&server, "second").await, second);

    assert_eq!(count(&server, "SELECT FROM crashes").await, 2);
    let own = "'{id, public_id, report_id, occurred_at, received_at, idempotency_key, known_in, tally}'::text[]";
    for table in ["reports", "crashes"] {
        let kinds = format!("SELECT DISTINCT to_jsonb(it) - {own} FROM {table} it");
        assert_eq!(count(&server, &kinds).await, 1, "{table}");
    }
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn short_values_stay_in_the_row_of_a_deep_stack() {
    let server = Server::start().await;
    let callers = (0..20)
        .map(|n| format!("example.com/shop/api.step{n}(0x1)\n\t/src/shop/api/step.go:{n}1 +0x1\n"));
    let callers = String::from_iter(callers).repeat(2) + "main.main()";
    let envelope = json!({
        "text": library_fault("example.com/shop", "v1.3.0").replace("main.main()", &callers),
        "project": "shop", "source_url": "https://example.com/builds/1234567890/log",
    });
    let request = (server.request(Method::POST, "/api/v1/reports"))
        .header("content-type", "application/vnd.panicle+json")
        .header("idempotency-key", "0123456789abcdef0123456789abcdef");
    json_of(
        request.body(envelope.to_string()).send().await.unwrap(),
        201,
    )
    .await;

    assert_eq!(
        count(&server, "SELECT FROM reports WHERE length(text) > 2500").await,
        1
    );
    let with_values_apart =
        "SELECT FROM pg_class WHERE relname IN ('reports', 'crashes', 'groups', 'stacks')
        AND pg_relation_size(reltoastrelid) > 0";
    assert_eq!(count(&server, with_values_apart).await, 0);
}

#[tokio::test]
async fn a_repeat_sees_what_changed_while_it_waited_for_the_lock() {
    let server = Server::start().await;
    submit(&server, "first").await;
    let mut fixing = server.pool().await.begin().await.unwrap();
    let fix = "SELECT pg_advisory_xact_lock(31632402164771941);
        INSERT INTO decisions (project_id, at, kind, status, versions)
        SELECT id, now() - interval '1 hour', 'status', 'resolved', '{v2.0.0}' FROM projects;
        INSERT INTO group_decisions SELECT g.id, d.id FROM groups g, decisions d;
        UPDATE cluster_projects SET is_decided = true, status = 'resolved', resolved_at = now(), fixed_in = '{v2.0.0}'";
    sqlx::raw_sql(fix).execute(&mut *fixing).await.unwrap();

    tokio::join!(submit(&server, "second"), async {
        let waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database()
            AND wait_event = 'advisory'";
        eventually("the repeat waits", async || {
            count(&server, waiting).await == 1
        })
        .await;
        fixing.commit().await.unwrap();
    });
    let regressed = "SELECT FROM cluster_projects WHERE status = 'regressed'";
    assert_eq!(count(&server, regressed).await, 1);
}
