//! Long work that a killed server leaves half done is finished by the next, unasked.

use futures_util::{StreamExt, stream};
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::{store, wait_for_a_lock_waiter};
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::{library_fault, nil_dereference};
use crate::harness::{Server, eventually};

/// Sends `request`, and kills the server just as it makes the change that `trigger` describes.
async fn kill_at(server: &mut Server, request: RequestBuilder, trigger: &str) {
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute(&format!(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
         CREATE TRIGGER pause AFTER {trigger} EXECUTE FUNCTION pause();
         SELECT pg_advisory_lock(1)"
    ))
    .await;
    let request = tokio::spawn(request.send());
    wait_for_a_lock_waiter(&mut sql).await;
    server.kill().await;
    request.abort();
    sql.execute("SELECT pg_advisory_unlock_all()").await;
    // This waits for the dead server's transaction to end.
    sql.execute("DROP FUNCTION pause CASCADE").await;
    // Saves the wait for its leases to run out.
    sql.execute("UPDATE jobs SET leased_until = NULL").await;
}

#[tokio::test]
async fn saved_rules_reach_every_group() {
    let mut server = Server::start().await;
    // More than one transaction takes.
    for number in 0..105 {
        let trace = format!(
            "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\n\
             example.com/shop/part{number}.giveUp{number}()\n\t/src/shop/part{number}/quit{number}.go:9 +0x1d\n\
             example.com/shop/part{number}.Step{number}()\n\t/src/shop/part{number}/step{number}.go:30 +0x1d\n"
        );
        store(&server, &trace).await;
    }
    let mut sql = Sql::connect(&server.database_url).await;
    let under_old_rules = "SELECT count(*) FROM groups WHERE culprit_function LIKE '%giveUp%'";
    assert_eq!(sql.number(under_old_rules).await, 105);

    let path = server.project_path("shop").await + "/rules";
    let rules = json!({"helper_frames": ["*.giveUp*"]});
    let saving = server.request(Method::PUT, &path).json(&rules);
    let newest = sql.number("SELECT max(id) FROM groups").await;
    let last_change = format!("UPDATE ON groups FOR EACH ROW WHEN (OLD.id = {newest})");
    kill_at(&mut server, saving, &last_change).await;
    assert!((1..=5).contains(&sql.number(under_old_rules).await));

    server.restart().await;
    eventually("every group is under the new rules", async || {
        sql.number(under_old_rules).await == 0
    })
    .await;
    sql.wait_for_jobs().await;
    assert_eq!(sql.number("SELECT count(*) FROM jobs").await, 0);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_deleted_project_goes_entirely() {
    let mut server = Server::start().await;
    for project in ["shop", "blog"] {
        let shared = library_fault(&format!("example.com/{project}"), "v1.0.0");
        server.submit(project, &shared).await;
    }
    // More than one transaction takes.
    stream::iter(0..1010)
        .for_each_concurrent(16, |_| store(&server, "no crash"))
        .await;
    store(&server, &nil_dereference("total")).await;

    let deleting = server.request(Method::DELETE, &server.project_path("shop").await);
    kill_at(&mut server, deleting, "DELETE ON projects FOR EACH ROW").await;
    let mut sql = Sql::connect(&server.database_url).await;
    let projects = "SELECT count(*) FROM projects";
    assert_eq!(sql.number(projects).await, 2);

    server.restart().await;
    eventually("the project is gone", async || {
        sql.number(projects).await == 1
    })
    .await;
    assert_eq!(sql.number("SELECT count(*) FROM reports").await, 1);
    assert_counts_equal_a_recount(&server).await;
}
