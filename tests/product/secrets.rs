//! Secrets that must not be stored: by a project's own patterns, and by today's rules in old reports.

use reqwest::Method;
use serde_json::json;

use crate::decisions::cluster_of;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, run, text};

const ADDRESSES: &str = r"[\w.+-]+@[\w-]+\.[\w.]+";

fn crash_saying(message: &str) -> String {
    let stack = nil_dereference("total");
    format!(
        "panic: {message}\n\n{}",
        stack.split_once("\n\n").unwrap().1
    )
}

/// The tables in which any row holds `word`.
async fn tables_with(server: &Server, word: &str) -> Vec<String> {
    let mut sql = Sql::connect(&server.database_url).await;
    let mut found = Vec::new();
    for table in sql
        .texts("SELECT relname::text FROM pg_stat_user_tables")
        .await
    {
        let rows = format!("SELECT count(*) FROM {table} it WHERE it::text ILIKE '%{word}%'");
        if sql.number(&rows).await > 0 {
            found.push(table);
        }
    }
    found
}

async fn add_note(server: &Server, cluster: &str, note: &str) {
    let path = format!("/api/v1/clusters/{cluster}");
    server
        .admin()
        .send(Method::PATCH, &path, json!({"note": note}), 200)
        .await;
}

#[tokio::test]
async fn a_projects_patterns_apply_to_it_alone_and_only_its_owners_read_them() {
    let server = Server::start().await;
    server.submit("shop", "nothing").await;
    server
        .change_project(
            "shop",
            json!({"redaction_patterns": [ADDRESSES, ""], "is_public": true}),
        )
        .await;
    let crash = crash_saying("no basket for zoltan@example.com");

    let checked = server
        .admin()
        .post_text("/api/v1/match?project=shop", &crash)
        .await;
    assert!(!checked.text().await.unwrap().contains("zoltan"));
    let report = server.submit("shop", &crash).await;
    assert_eq!(report["crashes"][0]["message"], "no basket for [REDACTED]");
    assert_eq!(
        report["redactions"],
        json!([{"kind": "custom", "count": 1}])
    );
    add_note(&server, cluster_of(&report), "ask zoltan@example.com").await;
    assert_eq!(tables_with(&server, "zoltan").await, [""; 0]);
    assert!(text(&server.submit("blog", &crash).await["text"]).contains("zoltan@example.com"));

    let path = server.project_path("shop").await;
    assert_eq!(
        server.get_json(&path).await["redaction_patterns"],
        json!([ADDRESSES])
    );
    assert!(server.visitor().get_json(&path).await["redaction_patterns"].is_null());
    let refusal = server
        .admin()
        .send(
            Method::PATCH,
            &path,
            json!({"redaction_patterns": ["x", "("]}),
            422,
        )
        .await;
    assert!(text(&refusal["detail"]).contains("pattern 2"), "{refusal}");
}

#[tokio::test]
async fn regrouping_removes_what_earlier_rules_left_even_after_retention() {
    let mut server = Server::start().await;
    let crash = crash_saying("no basket for zoltan@example.com");
    let dropped = server.submit("shop", &crash).await;
    server
        .change_project("shop", json!({"retention_days": 1}))
        .await;
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute("UPDATE reports SET received_at = now() - interval '2 days'")
        .await;
    server.restart().await;
    crate::harness::eventually("the text is dropped", async || {
        sql.number("SELECT count(text) FROM reports").await == 0
    })
    .await;
    let kept = server
        .submit("shop", &format!("DB_PASS_WORD\n{crash}"))
        .await;
    add_note(&server, cluster_of(&kept), "ask zoltan@example.com").await;
    // What earlier rules did not know for a secret.
    sql.execute(
        "UPDATE reports SET text = replace(text, 'DB_PASS_WORD', 'DB_PASSWORD_PROD=swordfish9'),
             title = 'for zoltan@example.com'",
    )
    .await;
    server
        .change_project("shop", json!({"redaction_patterns": [ADDRESSES]}))
        .await;

    let dry = run(server.command().args(["regroup", "--dry-run"])).await;
    assert!(dry.stdout.contains("earlier rules had left: 3."), "{dry:?}");
    assert_eq!(tables_with(&server, "swordfish9").await, ["reports"]);
    let done = run(server.command().arg("regroup")).await;
    assert!(
        done.stdout.contains("earlier rules had left: 3."),
        "{done:?}"
    );

    for secret in ["swordfish9", "zoltan"] {
        assert_eq!(tables_with(&server, secret).await, [""; 0], "{secret}");
    }
    for report in [&dropped, &kept] {
        assert_eq!(
            server.admin().crash_now(report).await["cluster_id"],
            cluster_of(&kept)
        );
    }
    let stored = server
        .get_json(&format!("/api/v1/reports/{}", text(&kept["id"])))
        .await;
    assert_eq!(
        stored["redactions"].as_array().unwrap().len(),
        2,
        "{stored}"
    );
    assert_counts_equal_a_recount(&server).await;
    assert!(
        !run(server.command().arg("regroup"))
            .await
            .stdout
            .contains("earlier rules")
    );
}
