//! Two bugs under one fingerprint, stacks with no names, and crashes in no cluster.

use serde_json::{Value, json};

use crate::decisions::{cluster_of, undo};
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{nil_dereference, nil_dereference_via};
use crate::harness::{Server, json as json_of, text};
use crate::regroup::{as_predicted, regroup, rewrite};

fn at_line(line: u32) -> String {
    nil_dereference("total").replace(":42", &format!(":{line}"))
}

async fn submit(server: &Server, release: &str, trace: &str) -> Value {
    let path = format!("/api/v1/reports?project=shop&release={release}");
    json_of(server.admin().post_text(&path, trace).await, 201).await
}

async fn last_event(server: &Server, cluster: &str) -> Value {
    let path = format!("/api/v1/clusters/{cluster}");
    server.get_json(&path).await["history"][0].take()
}

#[tokio::test]
async fn two_lines_of_one_release_are_parted_on_arrival_and_followed() {
    let server = Server::start().await;
    let first = submit(&server, "v1.0.0", &at_line(42)).await;
    let path = "/api/v1/match?project=shop&release=v1.0.0";
    let checked = json_of(server.admin().post_text(path, &at_line(70)).await, 200).await;
    let second = submit(&server, "v1.0.0", &at_line(70)).await;
    let reason = "They fail at different lines, 42 and 70, of one release, v1.0.0.";
    for crash in [&checked["crashes"][0], &second["crashes"][0]] {
        assert_eq!(crash["fingerprint"], first["crashes"][0]["fingerprint"]);
        assert_eq!(crash["verdict"], "similar");
        assert_eq!(crash["related"][0]["cluster_id"], cluster_of(&first));
        let reasons = crash["related"][0]["reasons"].to_string();
        assert!(reasons.contains("of one release, v1.0.0"), "{reasons}");
    }
    for report in [&first, &second] {
        let event = last_event(&server, cluster_of(report)).await;
        assert_eq!([&event["actor"], &event["kind"]], ["panicle", "split"]);
        assert!(text(&event["text"]).ends_with(reason), "{event}");
    }

    for (release, line, twin) in [
        ("v1.0.0", 70, &second),
        ("v1.1.0", 76, &second),
        ("v1.1.0", 45, &first),
        ("", 42, &first),
    ] {
        let later = submit(&server, release, &at_line(line)).await;
        assert_eq!(cluster_of(&later), cluster_of(twin), "{release} {line}");
    }
    assert!(
        regroup(&server, &[])
            .await
            .contains("Merges: 0. Splits: 0.")
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn the_submitted_release_parts_crashes_within_a_report_and_across_fingerprints() {
    let server = Server::start().await;
    let by_retry = nil_dereference_via("total", "retry").replace(":42", ":57");
    let log = [at_line(42), at_line(70), by_retry.clone()].join("\nand later:\n\n");
    submit(&server, "v1.0.0", &log).await;
    assert_eq!(count(&server, "SELECT FROM cluster_projects").await, 3);

    // The release in common need not be the one in which a group began.
    let server = Server::start().await;
    let first = submit(&server, "v1.0.0", &at_line(57)).await;
    submit(&server, "v2.0.0", &at_line(66)).await;
    let other = submit(&server, "v2.0.0", &by_retry).await;
    assert_ne!(cluster_of(&other), cluster_of(&first));
}

#[tokio::test]
async fn once_a_person_has_undone_the_split_no_rule_repeats_it() {
    let server = Server::start().await;
    let first = submit(&server, "v1.0.0", &at_line(42)).await;
    let second = submit(&server, "v1.0.0", &at_line(70)).await;
    let event = last_event(&server, cluster_of(&second)).await;
    undo(&server.admin(), &json!({"event_id": event["id"]}), 200).await;

    submit(&server, "v1.1.0", &at_line(45)).await;
    let later = submit(&server, "v1.1.0", &at_line(76)).await;
    assert_eq!(cluster_of(&later), cluster_of(&first));
    assert!(regroup(&server, &[]).await.contains("Splits: 0."));
    assert_eq!(count(&server, "SELECT FROM groups").await, 1);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn stored_crashes_are_parted_only_by_regrouping() {
    let server = Server::start().await;
    let admin = server.admin();
    let first = server.submit("shop", &at_line(42)).await;
    let second = server.submit("shop", &at_line(70)).await;
    let as_older_rules_stored_them = "UPDATE reports SET release = 'v1.0.0';
        UPDATE crashes SET release = 'v1.0.0', release_origin = 'submitter';
        UPDATE group_versions SET release = 'v1.0.0';
        INSERT INTO project_releases SELECT project_id, release, min(occurred_at) FROM reports GROUP BY 1, 2";
    rewrite(&server, as_older_rules_stored_them).await;
    let again = submit(&server, "v1.0.0", &at_line(70)).await;
    assert_eq!(cluster_of(&again), cluster_of(&first));

    let listed = regroup(&server, &["--dry-run"]).await;
    assert_eq!(count(&server, "SELECT FROM events").await, 0);
    assert_eq!(listed, as_predicted(&regroup(&server, &[]).await));
    assert!(listed.contains("Merges: 0. Splits: 1."), "{listed}");
    let parted = admin.crash_now(&second).await["cluster_id"].take();
    assert_ne!(parted, cluster_of(&first));
    assert_eq!(admin.crash_now(&again).await["cluster_id"], parted);
    assert_eq!(
        admin.crash_now(&first).await["cluster_id"],
        cluster_of(&first)
    );
    assert_counts_equal_a_recount(&server).await;

    let event = last_event(&server, text(&parted)).await;
    assert!(text(&event["text"]).contains("42 and 70"), "{event}");
    undo(&admin, &json!({"event_id": event["id"]}), 200).await;
    assert_eq!(count(&server, "SELECT FROM groups").await, 1);
}

#[tokio::test]
async fn a_stack_with_no_names_has_a_cluster_that_its_named_twin_joins() {
    let server = Server::start().await;
    let nameless = "2026/01/02 03:04:05 [Recovery] 2026/01/02 - 03:04:05 panic recovered:
runtime error: invalid memory address or nil pointer dereference
example.com/shop/cart/total.go:42 (0x67871c)
example.com/shop/cart/cart.go:17 (0x672e4e)
net/http/server.go:2073 (0x61514f)
";
    let first = server.submit("shop", nameless).await;
    assert_eq!(first["crashes"][0]["verdict"], "new");
    for trace in [nameless, &at_line(42)] {
        let twin = server.submit("shop", trace).await;
        assert_eq!(cluster_of(&twin), cluster_of(&first));
    }
    let elsewhere = server
        .submit("shop", &nameless.replace(":42", ":300"))
        .await;
    assert_ne!(cluster_of(&elsewhere), cluster_of(&first));
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn crashes_in_no_cluster_are_counted_and_listed() {
    let server = Server::start().await;
    server.submit("shop", &at_line(42)).await;
    server.submit("shop", "all is well").await;
    let bare = server.submit("shop", "panic: the basket is lost\n").await;
    server.submit("blog", "panic: the feed is lost\n").await;
    let reader = server.user("kim", &[("shop", "viewer")]).await;

    let overview = reader.get_json("/api/v1/overview").await;
    assert_eq!(
        [&overview["crash_count"], &overview["unplaced_count"]],
        [1, 1]
    );
    let listed = reader.get_json("/api/v1/reports?unplaced=true").await;
    let [only] = &listed["reports"].as_array().unwrap()[..] else {
        panic!("{listed}")
    };
    assert_eq!(only["id"], bare["id"]);
    let page = reader.get("/overview").await.text().await.unwrap();
    assert!(
        page.contains("/reports?unplaced=true\">1 crash</a>"),
        "{page}"
    );
}
