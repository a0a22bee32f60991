//! People have the last word: merge, split, "not the same", undo, and a project's own rules.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Actor, Server, json as json_of, text};

pub fn cluster_of(report: &Value) -> &str {
    text(&report["crashes"][0]["cluster_id"])
}

pub async fn merge(actor: &Actor, cluster: &str, into: &str) -> Value {
    actor
        .post(
            &format!("/api/v1/clusters/{cluster}/merge"),
            json!({"into": into}),
            200,
        )
        .await
}

pub async fn split(actor: &Actor, report: &Value, body: Value, status: u16) -> Value {
    let group = actor.crash_now(report).await["group_id"].take();
    actor
        .post(
            &format!("/api/v1/groups/{}/split", text(&group)),
            body,
            status,
        )
        .await
}

pub async fn undo(actor: &Actor, decision: &Value, status: u16) -> Value {
    actor
        .post(
            &format!("/api/v1/events/{}/undo", text(&decision["event_id"])),
            json!({}),
            status,
        )
        .await
}

#[tokio::test]
async fn a_merge_outlasts_new_reports_and_can_be_undone() {
    let server = Server::start().await;
    let admin = server.admin();
    let one = server.submit("shop", &nil_dereference("total")).await;
    let other = server.submit("shop", &index_fault("shipping")).await;
    let merged = merge(&admin, cluster_of(&other), cluster_of(&one)).await;
    assert_eq!(
        admin.crash_now(&other).await["cluster_id"],
        cluster_of(&one)
    );
    assert_eq!(
        cluster_of(&server.submit("shop", &index_fault("shipping")).await),
        cluster_of(&one)
    );
    let page = admin
        .get(&format!("/clusters/{}", cluster_of(&other)))
        .await;
    assert_eq!(
        page.headers()["location"],
        format!("/clusters/{}", cluster_of(&one))
    );
    assert_counts_equal_a_recount(&server).await;

    undo(&admin, &merged, 200).await;
    assert_eq!(
        admin.crash_now(&other).await["cluster_id"],
        cluster_of(&other)
    );
    assert_eq!(count(&server, "SELECT FROM groups WHERE pinned").await, 0);
    assert_counts_equal_a_recount(&server).await;
    undo(&admin, &merged, 409).await;
}

#[tokio::test]
async fn decisions_are_undone_latest_first() {
    let server = Server::start().await;
    let admin = server.admin();
    let mut reports = Vec::new();
    for trace in [
        nil_dereference("total"),
        index_fault("shipping"),
        library_fault("example.com/shop", "v1.0.0"),
    ] {
        reports.push(server.submit("shop", &trace).await);
    }
    let first = merge(&admin, cluster_of(&reports[0]), cluster_of(&reports[1])).await;
    // The old id still stands for the merged cluster.
    let second = merge(&admin, cluster_of(&reports[0]), cluster_of(&reports[2])).await;
    undo(&admin, &first, 409).await;
    undo(&admin, &second, 200).await;
    undo(&admin, &first, 200).await;
    for report in &reports {
        assert_eq!(
            admin.crash_now(report).await["cluster_id"],
            cluster_of(report)
        );
    }
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_split_group_stays_apart_until_undone() {
    let server = Server::start().await;
    let admin = server.admin();
    let one = server.submit("shop", &nil_dereference("total")).await;
    split(&admin, &one, json!({}), 422).await;
    let variant = server
        .submit("shop", &nil_dereference_via("total", "retry"))
        .await;
    assert_eq!(cluster_of(&variant), cluster_of(&one));

    let decision = split(&admin, &variant, json!({}), 200).await;
    assert_eq!(
        cluster_of(
            &server
                .submit("shop", &nil_dereference_via("total", "retry"))
                .await
        ),
        decision["cluster_id"]
    );
    // A third variant fits both, and must not join them up again.
    server
        .submit("shop", &nil_dereference_via("total", "replay"))
        .await;
    assert_eq!(
        admin.crash_now(&variant).await["cluster_id"],
        decision["cluster_id"]
    );
    let stayed = admin.crash_now(&one).await;
    assert_eq!(
        (text(&stayed["cluster_id"]), &stayed["related"]),
        (cluster_of(&one), &json!([]))
    );

    undo(&admin, &decision, 200).await;
    assert_eq!(
        admin.crash_now(&variant).await["cluster_id"],
        cluster_of(&one)
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn later_crashes_follow_a_split_by_site() {
    let server = Server::start().await;
    let admin = server.admin();
    let at = async |release: &str, line: &str| {
        let path = format!("/api/v1/reports?project=shop&release={release}");
        json_of(
            admin
                .post_text(&path, &nil_dereference("total").replace(":42", line))
                .await,
            201,
        )
        .await
    };
    let (main, other) = (at("v0.9.0", ":42").await, at("v1.0.0", ":57").await);
    let site = json!({"by": "line", "release": "v1.0.0", "line": 57});
    let sites = admin
        .get_json(&format!(
            "/api/v1/groups/{}/sites",
            text(&main["crashes"][0]["group_id"])
        ))
        .await;
    assert_eq!(sites["sites"][1], json!({"site": site, "crashes": 1}));
    split(
        &admin,
        &main,
        json!({"site": {"by": "caller", "caller": "nobody"}}),
        422,
    )
    .await;

    let decision = split(&admin, &main, json!({"site": site}), 200).await;
    assert_eq!(
        admin.crash_now(&other).await["cluster_id"],
        decision["cluster_id"]
    );
    assert_eq!(
        cluster_of(&at("v1.0.0", ":57").await),
        decision["cluster_id"]
    );
    assert_eq!(cluster_of(&at("v1.1.0", ":57").await), cluster_of(&main));
    assert_counts_equal_a_recount(&server).await;

    undo(&admin, &decision, 200).await;
    assert_eq!(
        admin.crash_now(&other).await["cluster_id"],
        cluster_of(&main)
    );
    assert_eq!(count(&server, "SELECT FROM groups").await, 1);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn not_the_same_hides_the_likeness_on_both_sides() {
    let server = Server::start().await;
    let admin = server.admin();
    let reports = [
        server.submit("shop", &nil_dereference("total")).await,
        server.submit("shop", &index_fault("total")).await,
    ];
    let related = async || {
        [
            admin.crash_now(&reports[0]).await,
            admin.crash_now(&reports[1]).await,
        ]
        .map(|crash| crash["related"].as_array().unwrap().len())
    };
    let path = format!("/api/v1/clusters/{}/not-same", cluster_of(&reports[0]));
    let decision = admin
        .post(&path, json!({"other": cluster_of(&reports[1])}), 200)
        .await;
    assert_eq!(related().await, [0, 0]);
    undo(&admin, &decision, 200).await;
    assert_eq!(related().await, [1, 1]);
}

#[tokio::test]
async fn a_merge_moves_only_what_the_caller_may_triage() {
    let server = Server::start().await;
    let hidden = server
        .submit("hidden", &library_fault("example.com/hidden", "v1.0.0"))
        .await;
    let shared = server
        .submit("shop", &library_fault("example.com/shop", "v1.0.0"))
        .await;
    let target = server.submit("shop", &nil_dereference("total")).await;
    assert_eq!(cluster_of(&hidden), cluster_of(&shared));
    let triager = server.user("triager", &[("shop", "triager")]).await;
    merge(&triager, cluster_of(&shared), cluster_of(&target)).await;

    assert_eq!(
        triager.crash_now(&shared).await["cluster_id"],
        cluster_of(&target)
    );
    assert_eq!(
        server.admin().crash_now(&hidden).await["cluster_id"],
        cluster_of(&hidden)
    );
    let old_page = format!("/clusters/{}", cluster_of(&hidden));
    assert!(triager.get(&old_page).await.status().is_redirection());
    assert_eq!(server.get(&old_page).await.status(), 200);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_helper_rule_is_previewed_then_applied_and_keeps_fingerprints() {
    let server = Server::start().await;
    let admin = server.admin();
    let through_helper = |caller: &str| {
        format!(
            "panic: the ledger is out of balance\n\ngoroutine 1 [running]:\n\
             example.com/shop/util.giveUp(0x1)\n\t/src/shop/util/util.go:9 +0x1d\n\
             example.com/shop/util.giveUpLoudly(0x1)\n\t/src/shop/util/util.go:19 +0x1d\n\
             example.com/shop/{caller}.Run{caller}(0x1)\n\t/src/shop/{caller}/{caller}.go:30 +0x1d\n\
             main.main()\n\t/src/shop/main.go:12 +0x45\n"
        )
    };
    let (billing, export) = (
        server.submit("shop", &through_helper("billing")).await,
        server.submit("shop", &through_helper("export")).await,
    );
    assert_eq!(cluster_of(&billing), cluster_of(&export));
    let (path, rules) = (
        server.project_path("shop").await + "/rules",
        json!({"helper_frames": ["example.com/shop/util.giveUp*"]}),
    );

    let preview = admin
        .post(&format!("{path}/preview"), rules.clone(), 200)
        .await;
    assert_eq!(preview["affected"], 2);
    assert_eq!(
        [
            &preview["groups"][1]["culprit_after"],
            &preview["groups"][1]["moves"]
        ],
        ["example.com/shop/export.Runexport", "split"]
    );
    assert_eq!(
        admin.crash_now(&export).await["culprit"],
        export["crashes"][0]["culprit"]
    );

    assert_eq!(admin.send(Method::PUT, &path, rules, 200).await, preview);
    let after = admin.crash_now(&export).await;
    assert_eq!(
        after["culprit"]["function"],
        "example.com/shop/export.Runexport"
    );
    assert_eq!(after["fingerprint"], export["crashes"][0]["fingerprint"]);
    assert_ne!(after["cluster_id"], cluster_of(&billing));
    assert_eq!(
        admin.crash_now(&billing).await["cluster_id"],
        cluster_of(&billing)
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn an_undone_merge_takes_back_the_variants_that_came_since() {
    let server = Server::start().await;
    let admin = server.admin();
    let target = server.submit("shop", &index_fault("shipping")).await;
    let merged_away = server.submit("shop", &nil_dereference("total")).await;
    let merged = merge(&admin, cluster_of(&merged_away), cluster_of(&target)).await;
    let latecomer = server
        .submit("shop", &nil_dereference_via("total", "retry"))
        .await;
    assert_eq!(cluster_of(&latecomer), cluster_of(&target));

    undo(&admin, &merged, 200).await;
    server
        .submit("shop", &nil_dereference_via("total", "replay"))
        .await;
    assert_eq!(
        admin.crash_now(&latecomer).await["cluster_id"],
        cluster_of(&merged_away)
    );
    assert_eq!(
        admin.crash_now(&target).await["cluster_id"],
        cluster_of(&target)
    );
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_merge_cannot_hide_later_crashes_in_a_resolved_cluster() {
    let server = Server::start().await;
    let admin = server.admin();
    let submit = async |release: &str, trace: String| {
        json_of(
            admin
                .post_text(
                    &format!("/api/v1/reports?project=shop&release={release}"),
                    &trace,
                )
                .await,
            201,
        )
        .await
    };
    let fixed = submit("v1.0.0", index_fault("shipping")).await;
    let path = format!("/api/v1/clusters/{}", cluster_of(&fixed));
    admin
        .send(
            Method::PATCH,
            &path,
            json!({"status": "resolved", "fixed_in": ["v1.1.0"]}),
            200,
        )
        .await;
    let live = submit("v2.0.0", nil_dereference("total")).await;

    let merged = merge(&admin, cluster_of(&live), cluster_of(&fixed)).await;
    assert_eq!(admin.get_json(&path).await["status"], "regressed");
    assert_eq!(admin.crash_now(&fixed).await["advice"], Value::Null);
    undo(&admin, &merged, 200).await;
    assert_eq!(admin.crash_now(&fixed).await["advice"]["version"], "v1.1.0");
}
