//! Upgrades and `panicle regroup`. Older rules are imitated by rewriting what today's stored.

use serde_json::json;

use crate::decisions::{cluster_of, merge, split, undo};
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::sql::{OLDER_RULES, Sql};
use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Server, eventually, run};

const FORGET_DECISIONS: &str =
    "UPDATE groups SET pinned = false; DELETE FROM separations; DELETE FROM events";

pub async fn rewrite(server: &Server, sql: &str) {
    Sql::connect(&server.database_url).await.execute(sql).await;
}

pub async fn regroup(server: &Server, flags: &[&str]) -> String {
    let finished = run(server.command().arg("regroup").args(flags)).await;
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout
}

#[tokio::test]
async fn after_an_upgrade_known_crashes_land_in_their_old_clusters() {
    let server = Server::start().await;
    let admin = server.admin();
    let at_line = |line| nil_dereference("total").replace(":42", line);
    let main = server.submit("shop", &at_line(":42")).await;
    server.submit("shop", &at_line(":57")).await;
    let site = split(
        &admin,
        &main,
        json!({"site": {"by": "line", "release": null, "line": 57}}),
        200,
    )
    .await;
    let unlike = server.submit("shop", &index_fault("shipping")).await;
    merge(&admin, cluster_of(&unlike), cluster_of(&main)).await;
    rewrite(&server, OLDER_RULES).await;

    assert_eq!(
        cluster_of(&server.submit("shop", &at_line(":57")).await),
        site["cluster_id"]
    );
    for trace in [at_line(":42"), index_fault("shipping")] {
        let again = server.submit("shop", &trace).await;
        assert_eq!(
            (cluster_of(&again), &again["crashes"][0]["verdict"]),
            (cluster_of(&main), &json!("known"))
        );
    }
    assert_eq!(count(&server, "SELECT FROM groups").await, 3);
}

#[tokio::test]
async fn regrouping_keeps_clusters_statuses_and_decisions() {
    let server = Server::start().await;
    let admin = server.admin();
    let mut reports = Vec::new();
    for trace in [
        nil_dereference("total"),
        nil_dereference_via("total", "retry"),
        index_fault("shipping"),
        library_fault("example.com/shop", "v1.0.0"),
    ] {
        reports.push(server.submit("shop", &trace).await);
    }
    split(&admin, &reports[1], json!({}), 200).await;
    let merged = merge(&admin, cluster_of(&reports[2]), cluster_of(&reports[3])).await;
    let mut clusters = Vec::new();
    for report in &reports {
        clusters.push(admin.crash_now(report).await["cluster_id"].take());
    }
    let ignore = json!({"clusters": clusters, "change": {"status": "ignored"}});
    let request = admin.request(reqwest::Method::PATCH, "/api/v1/clusters");
    request
        .json(&ignore)
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    let crashes = async || {
        futures_util::future::join_all(reports.iter().map(|report| admin.crash_now(report))).await
    };
    let before = crashes().await;
    rewrite(&server, OLDER_RULES).await;

    assert_eq!(
        regroup(&server, &[]).await,
        "Reports read: 4 (4 differently). Groups reviewed: 4. Merges: 0. Splits: 0.\n"
    );
    assert_eq!(crashes().await, before);
    assert_eq!(
        count(
            &server,
            "SELECT FROM cluster_projects WHERE status = 'ignored'"
        )
        .await,
        3
    );
    assert!(regroup(&server, &[]).await.contains("(0 differently)"));
    undo(&admin, &merged, 200).await;
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_dry_run_lists_the_merges_and_splits_that_a_real_run_then_makes() {
    let server = Server::start().await;
    let admin = server.admin();
    let one = server.submit("shop", &nil_dereference("total")).await;
    let twin = server
        .submit("shop", &nil_dereference_via("total", "retry"))
        .await;
    let stranger = server
        .submit("shop", &library_fault("example.com/shop", "v1.0.0"))
        .await;
    let apart = split(&admin, &twin, json!({}), 200).await;
    merge(&admin, cluster_of(&stranger), cluster_of(&one)).await;
    rewrite(&server, &format!("{FORGET_DECISIONS}; {OLDER_RULES}")).await;

    let listed = regroup(&server, &["--dry-run"]).await;
    let merge_line = format!(
        "merge  shop  example.com/shop/cart.total  {} -> {}",
        apart["cluster_id"].as_str().unwrap(),
        cluster_of(&one)
    );
    assert!(
        listed.contains(&merge_line) && listed.contains("split  shop  example.org/zipper"),
        "{listed}"
    );
    assert_eq!(
        admin.crash_now(&twin).await["cluster_id"],
        apart["cluster_id"]
    );
    assert_eq!(
        count(&server, "SELECT FROM groups WHERE fingerprint LIKE 'v0-%'").await,
        3
    );

    let done = regroup(&server, &[]).await;
    assert!(
        done.contains(&merge_line) && done.contains("Merges: 1. Splits: 1."),
        "{done}"
    );
    assert_eq!(admin.crash_now(&twin).await["cluster_id"], cluster_of(&one));
    assert_ne!(
        admin.crash_now(&stranger).await["cluster_id"],
        cluster_of(&one)
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn finds_what_older_rules_missed_and_resumes_where_it_stopped() {
    let server = Server::start().await;
    let known = server.submit("shop", &nil_dereference("total")).await;
    let missed = server
        .submit("shop", "nothing that older rules could read")
        .await;
    let rules = known["crashes"][0]["fingerprint"]
        .as_str()
        .unwrap()
        .split('-')
        .next()
        .unwrap();
    let stopped_after_the_first = format!(
        "UPDATE reports SET text = (SELECT text FROM reports ORDER BY id LIMIT 1);
         INSERT INTO regroup_progress SELECT '{rules}', min(id), 0 FROM reports"
    );
    rewrite(&server, &stopped_after_the_first).await;
    assert!(
        regroup(&server, &[])
            .await
            .starts_with("Reports read: 1 (1 differently)")
    );
    assert_eq!(
        server.admin().crash_now(&missed).await["cluster_id"],
        cluster_of(&known)
    );
    assert_eq!(count(&server, "SELECT FROM regroup_progress").await, 0);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_decided_group_stays_put_when_new_rules_give_it_anothers_fingerprint() {
    let server = Server::start().await;
    let one = server.submit("shop", &nil_dereference("total")).await;
    let decided = server
        .submit("shop", &nil_dereference_via("total", "retry"))
        .await;
    let undecided = server.submit("shop", &index_fault("shipping")).await;
    let apart = split(&server.admin(), &decided, json!({}), 200).await;
    rewrite(&server, &format!("{OLDER_RULES}; UPDATE reports SET text = (SELECT text FROM reports ORDER BY id LIMIT 1)")).await;
    assert!(
        regroup(&server, &[])
            .await
            .contains("Merges: 1. Splits: 0.")
    );
    assert_eq!(
        server.admin().crash_now(&decided).await["cluster_id"],
        apart["cluster_id"]
    );
    assert_eq!(
        server.admin().crash_now(&undecided).await["cluster_id"],
        cluster_of(&one)
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn retention_drops_the_text_and_the_crash_can_still_be_regrouped() {
    let mut server = Server::start().await;
    let text = format!(
        "private chatter\n{}\nmore chatter\n",
        nil_dereference("total")
    );
    let (dropped, kept) = (
        server.submit("shop", &text).await,
        server.submit("other", &text).await,
    );
    server
        .change_project("shop", json!({"retention_days": 30}))
        .await;
    rewrite(
        &server,
        &format!("UPDATE reports SET received_at = now() - interval '31 days'; {OLDER_RULES}"),
    )
    .await;
    server.restart().await;
    let text_of = async |report: &serde_json::Value| {
        server
            .get_json(&format!(
                "/api/v1/reports/{}",
                report["id"].as_str().unwrap()
            ))
            .await["text"]
            .take()
    };
    eventually("the text is dropped", async || {
        text_of(&dropped).await.is_null()
    })
    .await;
    assert_eq!(text_of(&kept).await, text);
    assert_eq!(
        count(
            &server,
            "SELECT FROM crashes WHERE source_text LIKE '%chatter%'"
        )
        .await,
        0
    );

    regroup(&server, &[]).await;
    assert_eq!(
        server.admin().crash_now(&dropped).await,
        dropped["crashes"][0]
    );
}

/// A real run's listing as a dry run prints it, which knows no id of a new cluster.
pub fn as_predicted(done: &str) -> String {
    let splits = done.lines().filter(|line| line.starts_with("split"));
    let new_ids = splits.filter_map(|line| line.rsplit(' ').next());
    let listing = new_ids.fold(done.to_owned(), |text, id| {
        text.replace(id, "a new cluster")
    });
    listing + "This was a dry run: nothing has changed.\n"
}

#[tokio::test]
async fn a_dry_run_predicts_every_line_where_groups_move_and_vanish() {
    let server = Server::start().await;
    let admin = server.admin();
    let home = server.submit("shop", &index_fault("shipping")).await;
    // Older rules took these for one bug with the first: two groups that leave together, and one
    // that is read as another's fingerprint and goes.
    server.submit("shop", &nil_dereference("total")).await;
    for trace in [nil_dereference_via("total", "retry"), index_fault("tax")] {
        let report = server.submit("shop", &trace).await;
        merge(&admin, cluster_of(&report), cluster_of(&home)).await;
    }
    let misread = "UPDATE reports SET text = (SELECT text FROM reports ORDER BY id LIMIT 1)
                   WHERE id = (SELECT max(id) FROM reports)";
    rewrite(
        &server,
        &format!("{FORGET_DECISIONS}; {OLDER_RULES}; {misread}"),
    )
    .await;

    let listed = regroup(&server, &["--dry-run"]).await;
    assert_eq!(count(&server, "SELECT FROM groups").await, 4);
    assert_eq!(listed, as_predicted(&regroup(&server, &[]).await));
    assert!(listed.contains("Merges: 1. Splits: 1."), "{listed}");
    assert_eq!(count(&server, "SELECT FROM groups").await, 3);
    assert!(
        regroup(&server, &[])
            .await
            .contains("Merges: 0. Splits: 0.")
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn only_regrouping_merges_the_clusters_that_older_rules_made() {
    for (placed_by, clusters_left) in [("placed_by", 1), ("1", 2)] {
        let server = Server::start().await;
        let moved = nil_dereference_via("total", "retry").replace("cart.Checkout", "cart.Quote");
        server.submit("shop", &nil_dereference("total")).await;
        server.submit("shop", &moved.replace(":42", ":57")).await;
        rewrite(
            &server,
            &format!("UPDATE groups SET placed_by = {placed_by}"),
        )
        .await;
        // It has the line of the one and the caller of the other.
        server
            .submit("shop", &moved.replace("api.retry", "api.poll"))
            .await;
        let clusters = "SELECT FROM cluster_projects";
        assert_eq!(count(&server, clusters).await, clusters_left);

        regroup(&server, &[]).await;
        assert_eq!(count(&server, clusters).await, 1);
        assert!(
            regroup(&server, &[])
                .await
                .contains("Merges: 0. Splits: 0.")
        );
        assert_eq!(
            count(&server, "SELECT FROM groups WHERE placed_by = 1").await,
            0
        );
    }
}
