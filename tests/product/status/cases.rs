//! Ways in which a decision could be lost, or a false thing said.

use reqwest::Method;
use serde_json::{Value, json};

use super::{decide, report_path, set_release, submit};
use crate::decisions::{cluster_of, merge, undo};
use crate::harness::traces::{library_fault, nil_dereference};
use crate::harness::{Server, text};

async fn view(server: &Server, cluster: &str) -> Value {
    server
        .get_json(&format!("/api/v1/clusters/{cluster}"))
        .await
}

/// The status, fix and doubt of a cluster's first project.
async fn state(server: &Server, cluster: &str) -> Value {
    let state = &view(server, cluster).await["projects"][0];
    json!([state["status"], state["fixed_in"], state["needs_look"]])
}

async fn history(server: &Server, cluster: &str) -> Vec<String> {
    let entries = view(server, cluster).await["history"].take();
    let entries = entries.as_array().unwrap().iter();
    entries
        .map(|entry| text(&entry["text"]).to_owned())
        .collect()
}

async fn crash_in(server: &Server, release: &str) -> Value {
    submit(server, "shop", release, &nil_dereference("total")).await
}

/// A server with one cluster, which has crashed in `release` and was then resolved.
async fn resolved(release: &str, mut fix: Value) -> (Server, String) {
    let server = Server::start().await;
    let cluster = cluster_of(&crash_in(&server, release).await).to_owned();
    fix["status"] = json!("resolved");
    decide(&server, &cluster, fix).await;
    (server, cluster)
}

#[tokio::test]
async fn resolving_again_keeps_the_fix() {
    let (server, cluster) = resolved("v1.0.0", json!({"fixed_in": ["v1.2.0"]})).await;
    crash_in(&server, "").await;
    assert_eq!(
        state(&server, &cluster).await,
        json!(["resolved", ["v1.2.0"], true])
    );
    decide(&server, &cluster, json!({"status": "resolved"})).await;
    crash_in(&server, "v1.1.0").await;
    assert_eq!(
        state(&server, &cluster).await,
        json!(["resolved", ["v1.2.0"], false])
    );
}

#[tokio::test]
async fn resolving_again_does_not_make_the_next_release_an_old_one() {
    let (server, cluster) = resolved("aaa1111", json!({"fixed_in_next_release": true})).await;
    submit(&server, "shop", "ccc3333", &nil_dereference("other")).await;
    crash_in(&server, "").await;
    decide(&server, &cluster, json!({"status": "resolved"})).await;
    crash_in(&server, "ccc3333").await;
    assert_eq!(state(&server, &cluster).await[0], "regressed");
}

#[tokio::test]
async fn a_regression_goes_with_its_report_or_its_wrong_release() {
    let (server, cluster) = resolved("v1.0.0", json!({"fixed_in": ["v1.2.0"]})).await;
    let before = history(&server, &cluster).await;
    let report = crash_in(&server, "v9.0.0").await;
    assert_eq!(history(&server, &cluster).await[0], "Came back in v9.0.0.");
    set_release(&server, &report, "v0.9.0").await;
    assert_eq!(state(&server, &cluster).await[0], "resolved");
    set_release(&server, &report, "v1.9.0").await;
    assert_eq!(state(&server, &cluster).await[0], "regressed");

    server.admin().delete(&report_path(&report)).await;
    assert_eq!(
        state(&server, &cluster).await,
        json!(["resolved", ["v1.2.0"], false])
    );
    assert_eq!(history(&server, &cluster).await, before);
}

#[tokio::test]
async fn releases_that_are_no_versions_regress_in_the_order_first_seen() {
    for (old, fix, new) in [
        ("9fceb02", json!({"fixed_in": ["a11bef0"]}), "0d1d7fc"),
        (
            "2026-03-01",
            json!({"fixed_in_next_release": true}),
            "2026-03-09",
        ),
        (
            "shop@1.2.3",
            json!({"fixed_in": ["shop@1.2.4"]}),
            "shop@1.2.10",
        ),
    ] {
        let (server, cluster) = resolved(old, fix).await;
        crash_in(&server, old).await;
        let after_old = state(&server, &cluster).await;
        assert_eq!(
            (text(&after_old[0]), &after_old[2]),
            ("resolved", &json!(false)),
            "{old}"
        );
        crash_in(&server, new).await;
        assert_eq!(state(&server, &cluster).await[0], "regressed", "{new}");
    }
}

#[tokio::test]
async fn a_bulk_merge_says_what_it_will_do_and_waits_to_be_confirmed() {
    let (server, largest) = resolved("v1.0.0", json!({"fixed_in": ["v1.2.0"]})).await;
    for _ in 0..2 {
        crash_in(&server, "v1.0.0").await;
    }
    let in_library = |module| library_fault(module, "v1.0.0");
    let shared = server.submit("shop", &in_library("example.com/shop")).await;
    let elsewhere = server.submit("till", &in_library("example.com/till")).await;
    let ignored = server.submit("shop", &nil_dereference("ship")).await;
    let ticked = [cluster_of(&shared), &largest, cluster_of(&ignored)];
    let ada = server
        .user("ada", &[("shop", "triager"), ("till", "triager")])
        .await;
    let fix = json!({"module": "example.org/zipper", "versions": ["v1.1.0"]});
    decide(
        &server,
        ticked[0],
        json!({"project": "shop", "dependency_fix": fix}),
    )
    .await;
    decide(
        &server,
        ticked[2],
        json!({"status": "ignored", "assignee": "ada"}),
    )
    .await;

    let list = ada.form("/clusters?project=shop&status=all", "bulk").await;
    let alone = list.clone().set("cluster", &largest);
    alone
        .press(&ada, "Merge…")
        .await
        .assert_says(422, "Choose 2 to 50");
    let list = ticked.iter().fold(list, |list, id| list.set("cluster", id));
    let proposed = list.press(&ada, "Merge…").await.location.unwrap();
    let preview = ada.page(&proposed).await;
    for words in [
        "Merge 3 clusters",
        "The crashes that move are open or ignored, and those that stay are resolved.",
        "the cluster will be <b>open</b>, assigned to ada.",
        "<code>example.org/zipper</code> v1.1.0 stays",
        "1 project outside your search",
        r#"href="/clusters?project=shop&status=all">Cancel"#,
    ] {
        preview.assert_says(200, words);
    }
    assert_eq!(ada.crash_now(&shared).await["cluster_id"], ticked[0]);

    // One that someone else has merged meanwhile stops none of the others.
    merge(&server.admin(), ticked[2], &largest).await;
    let merged = preview.form("merge").press(&ada, "Merge").await;
    assert_eq!(merged.location, Some(format!("/clusters/{largest}")));
    assert_eq!(ada.crash_now(&shared).await["cluster_id"], largest);
    assert_eq!(ada.crash_now(&elsewhere).await["cluster_id"], ticked[0]);
    let after = view(&server, &largest).await;
    assert_eq!(after["status"], "open");
    assert_eq!(after["projects"][0]["assignee"], "ada");
    assert_eq!(after["dependency_fixes"][0]["versions"], fix["versions"]);
}

#[tokio::test]
async fn a_merge_keeps_the_more_pressing_status_and_its_undo_a_later_resolve() {
    let (server, fixed) = resolved("v1.0.0", json!({"fixed_in": ["v1.2.0"]})).await;
    server.user("triager", &[("shop", "triager")]).await;
    let open = submit(
        &server,
        "shop",
        "v1.0.0",
        &library_fault("example.com/shop", "v1.0.0"),
    )
    .await;
    let open = cluster_of(&open);
    let fix = json!({"module": "example.org/zipper", "versions": ["v1.1.0"]});
    decide(
        &server,
        open,
        json!({"assignee": "triager", "dependency_fix": fix}),
    )
    .await;

    let preview = server
        .get(&format!("/clusters/{open}/merge?other={fixed}"))
        .await;
    let preview = preview.text().await.unwrap();
    assert!(preview.contains("triager"), "{preview}");
    let merged = merge(&server.admin(), open, &fixed).await;
    let after = view(&server, &fixed).await;
    assert_eq!(after["status"], "open");
    assert_eq!(after["projects"][0]["assignee"], "triager");
    assert_eq!(after["dependency_fixes"][0]["versions"], fix["versions"]);

    decide(
        &server,
        &fixed,
        json!({"status": "resolved", "fixed_in": ["v1.3.0"]}),
    )
    .await;
    undo(&server.admin(), &merged, 200).await;
    for (cluster, other) in [(open, fixed.as_str()), (&fixed, open)] {
        assert_eq!(
            state(&server, cluster).await,
            json!(["resolved", ["v1.3.0"], false])
        );
        let entry = &view(&server, cluster).await["history"][0];
        assert_eq!(
            (text(&entry["kind"]), text(&entry["other_cluster_id"])),
            ("undo", other)
        );
        assert!(
            text(&entry["other_cluster_name"]).contains(" in "),
            "{entry}"
        );
    }
}

#[tokio::test]
async fn each_dependency_has_a_fix_of_its_own() {
    let server = Server::start().await;
    let crash = async |version| {
        let trace = library_fault("example.com/shop", version);
        submit(&server, "shop", "v5.0.0", &trace).await
    };
    let report = crash("v1.0.0").await;
    let cluster = cluster_of(&report);
    for (module, versions) in [
        ("example.org/zipper", json!(["v1.1.0"])),
        ("example.org/other", json!(["v2.0.0"])),
        ("example.org/other", json!([])),
        ("example.org/never", json!([])),
    ] {
        let fix = json!({"module": module, "versions": versions});
        decide(&server, cluster, json!({"dependency_fix": fix})).await;
    }
    let fixes = view(&server, cluster).await["dependency_fixes"].take();
    assert_eq!(fixes.as_array().unwrap().len(), 1);
    assert_eq!(fixes[0]["module"], "example.org/zipper");
    assert_eq!(
        history(&server, cluster).await[0],
        "Withdrew the fix in example.org/other."
    );

    crash("v1.0.5").await;
    assert_eq!(state(&server, cluster).await, json!(["open", [], false]));
    crash("v1.1.0").await;
    assert_eq!(state(&server, cluster).await, json!(["open", [], true]));
}

#[tokio::test]
async fn a_dependencys_fixes_are_ordered_as_versions() {
    let server = Server::start().await;
    let trace = library_fault("example.com/shop", "v1.0.0");
    let report = submit(&server, "shop", "", &trace).await;
    let cluster = cluster_of(&report);
    let fix = json!({"module": "example.org/zipper", "versions": ["v1.10.0", "v1.9.1"]});
    decide(&server, cluster, json!({"dependency_fix": fix})).await;
    assert_eq!(
        view(&server, cluster).await["dependency_fixes"][0]["versions"],
        json!(["v1.9.1", "v1.10.0"])
    );
}

#[tokio::test]
async fn a_helper_rule_shows_the_new_culprit_with_its_own_modules_version() {
    let server = Server::start().await;
    let helper = "[running]:\ngopkg.in/yaml%2ev3.get(0x1)\n\t/go/pkg/mod/gopkg.in/yaml.v3@v3.0.1/get.go:7 +0x1d";
    let trace = library_fault("example.com/shop", "v1.0.0").replace("[running]:", helper);
    let report = submit(&server, "shop", "", &trace).await;
    let blamed = async || {
        let view = view(&server, cluster_of(&report)).await;
        json!([
            view["culprit_module"],
            view["module_versions"][0]["version"]
        ])
    };
    assert_eq!(blamed().await, json!(["gopkg.in/yaml.v3", "v3.0.1"]));
    let path = format!("{}/rules", server.project_path("shop").await);
    let rules = json!({"helper_frames": ["gopkg.in/yaml.v3.get"]});
    server.admin().send(Method::PUT, &path, rules, 200).await;
    assert_eq!(blamed().await, json!(["example.org/zipper", "v1.0.0"]));
}

#[tokio::test]
async fn the_form_asks_whose_version_fixes_a_shared_cluster() {
    let server = Server::start().await;
    let mut report = Value::Null;
    for project in ["shop", "till"] {
        let trace = library_fault(&format!("example.com/{project}"), "v1.0.0");
        report = submit(&server, project, "v5.0.0", &trace).await;
    }
    let path = format!("/clusters/{}/state", cluster_of(&report));
    let fields = [("status", "resolved"), ("fixed_in", "v1.1.0")];
    let answer = server.admin().post_form(&path, &fields).await;
    assert_eq!(answer.status(), 422);
    assert!(answer.text().await.unwrap().contains("whose version"));
    assert_eq!(view(&server, cluster_of(&report)).await["status"], "open");
}

#[tokio::test]
async fn a_note_is_deleted_by_its_writer_or_an_owner() {
    let (server, cluster) = resolved("v1.0.0", json!({})).await;
    let writer = server.user("writer", &[("shop", "triager")]).await;
    let other = server.user("other", &[("shop", "triager")]).await;
    for deleter in [&writer, &server.admin()] {
        let path = format!("/api/v1/clusters/{cluster}");
        writer
            .send(Method::PATCH, &path, json!({"note": "wrong"}), 200)
            .await;
        let note = format!(
            "/api/v1/notes/{}",
            text(&view(&server, &cluster).await["history"][0]["id"])
        );
        assert_eq!(other.delete(&note).await, 403);
        assert_eq!(deleter.delete(&note).await, 204);
        assert_eq!(history(&server, &cluster).await, ["Resolved."]);
    }
}
