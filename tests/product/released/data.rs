//! The backup and the SQL dump open whole: rows, answers and credentials.

use std::mem::discriminant;

use serde_json::{Value, json};

use super::fixture::{Installation, answers, credentials};
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, eventually, json as json_of, session_cookie};

/// Fields that must stay, with any value of their type. The calendar gives `first_day`, the test
/// replaces `api_url`, and the rest are worked out for each request by rules that may improve.
const CHANGING_FIELDS: [&str; 5] = ["first_day", "api_url", "related", "reasons", "explanation"];

#[tokio::test]
async fn the_backup_restores_whole() {
    assert_is_whole(&Installation::from_backup().await).await;
}

#[tokio::test]
async fn the_dump_opens_whole() {
    let installation = Installation::from_dump().await;
    // This migrates and changes nothing else. A server would also remove what has expired.
    installation.run(&["regroup", "--dry-run"]).await;
    assert_is_whole(&installation).await;
}

#[tokio::test]
async fn an_upgrade_outlasts_a_deadlock_with_another_session() {
    let installation = Installation::from_dump().await;
    let mut other = Sql::connect(&installation.database_url).await;
    other
        .execute("BEGIN; LOCK crashes IN SHARE UPDATE EXCLUSIVE MODE")
        .await;
    let close_the_circle = async {
        let is_awaited =
            "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'crashes'::regclass
                          AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        eventually("a migration waits", async || {
            other.number(is_awaited).await > 0
        })
        .await;
        // PostgreSQL ends whichever has waited for a second. On a busy machine that can be this one.
        let lock_the_rest = "DO $$ BEGIN LOCK cluster_projects, groups, reports;
                             EXCEPTION WHEN deadlock_detected THEN END $$; ROLLBACK";
        other.execute(lock_the_rest).await;
    };
    tokio::join!(
        installation.run(&["regroup", "--dry-run"]),
        close_the_circle
    );
    assert_has_every_row(&installation).await;
}

async fn assert_is_whole(installation: &Installation) {
    assert_has_every_row(installation).await;
    let (_fake, server) = installation.serve().await;
    let mut sql = Sql::connect(&server.database_url).await;
    let stale = "SELECT count(*) FROM cluster_projects WHERE trend_day IS NOT NULL";
    eventually("the trends are up to date", async || {
        sql.number(stale).await == 0
    })
    .await;
    for (path, released) in answers() {
        assert_contains(&server.get_json(&path).await, &released, &path);
    }
    assert_credentials_work(&server).await;
    assert_counts_equal_a_recount(&server).await;
}

/// Compares with the dump as it was made, in the columns that it has. A dependency's fix has moved to
/// another table, and is compared in the answers.
async fn assert_has_every_row(installation: &Installation) {
    let mut released = Sql::connect(&Installation::from_dump().await.database_url).await;
    let mut upgraded = Sql::connect(&installation.database_url).await;
    upgraded.execute(
    "CREATE TEMPORARY VIEW project_webhooks AS
     SELECT project_id, address AS url, secret, destination AS host, replace(kind, 'webhook', 'json') AS format
     FROM alert_channels WHERE is_project_webhook").await;
    let queries = "
        SELECT format('SELECT ROW(%s)::text FROM %I ORDER BY 1',
            string_agg(quote_ident(column_name), ', '), table_name)
        FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
        WHERE table_schema = 'public' AND table_name <> '_sqlx_migrations'
          AND column_name NOT IN ('fixed_module', 'fixed_module_in') GROUP BY table_name";
    let queries = released.texts(queries).await;
    assert_eq!(queries.len(), 30);
    for query in queries {
        let (before, after) = (released.texts(&query).await, upgraded.texts(&query).await);
        assert!(!before.is_empty(), "{query}");
        assert_eq!(after.len(), before.len(), "{query}");
        for (after, before) in after.iter().zip(&before) {
            assert_eq!(after, before, "{query}");
        }
    }
}

/// Today's answer may have more fields than the released one, and no other difference.
fn assert_contains(today: &Value, released: &Value, place: &str) {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => {
            for (field, released) in released {
                let place = format!("{place} .{field}");
                let today = today.get(field);
                let today = today.unwrap_or_else(|| panic!("{place} is gone"));
                if CHANGING_FIELDS.contains(&field.as_str()) {
                    assert_eq!(discriminant(today), discriminant(released), "{place}");
                } else {
                    assert_contains(today, released, &place);
                }
            }
        }
        (Value::Array(today), Value::Array(released)) if today.len() == released.len() => {
            for (index, (today, released)) in today.iter().zip(released).enumerate() {
                assert_contains(today, released, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(today, released, "{place}"),
    }
}

/// The sealed credentials are tried where the stored jobs use them.
async fn assert_credentials_work(server: &Server) {
    let (stored, visitor) = (credentials(), server.visitor());
    let fields = [("name", "owner"), ("password", &stored.password)];
    let signed_in = visitor.post_form("/sign-in", &fields).await;
    let fields = [("name", "newcomer"), ("password", &stored.password)];
    let signed_up = visitor.post_form(&stored.invitation_path, &fields).await;
    for (cookie, name) in [
        (session_cookie(&signed_in), "owner"),
        (session_cookie(&signed_up), "newcomer"),
        (stored.session_cookie, "triager"),
    ] {
        let user = visitor.with_cookie(cookie);
        assert_eq!(user.get_json("/api/v1/account").await["name"], json!(name));
    }

    let (token, trace) = (visitor.with_token(&stored.api_token), nil_dereference("a"));
    for (project, status) in [("shop", 201), ("acme/till", 404)] {
        let path = format!("/api/v1/reports?project={project}");
        json_of(token.post_text(&path, &trace).await, status).await;
    }
}
