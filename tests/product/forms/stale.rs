//! Forms that were opened before someone else's change, and other accidents.

use reqwest::Method;
use serde_json::json;

use super::{administrator, settings_of};
use crate::decisions::cluster_of;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, eventually, json as json_of, text};
use crate::stalls::{LOCK, LOCK_WAITERS, UNLOCK};
use crate::trackers::fake::{Fake, Flavour, REPOSITORY, TOKEN};

#[tokio::test]
async fn old_settings_change_only_what_was_edited_even_after_a_refusal() {
    let server = Server::start().await;
    server.submit("shop", "no crash").await;
    let first = json!({"is_public": true, "visitors_may_submit": true, "redaction_patterns": ["old", "mine"]});
    server.change_project("shop", first).await;
    let owner = server.user("ada", &[("shop", "owner")]).await;
    let page = owner.page(&settings_of(&server, "shop").await).await;
    let later = json!({"name": "store", "is_public": false, "retention_days": 7, "redaction_patterns": ["mine", "theirs"]});
    server.change_project("shop", later).await;

    let edited = page.form("settings").untick("visitors_may_submit");
    let refused = edited
        .set("repository_url", "ftp://example.com")
        .press(&owner, "Save")
        .await;
    let mended = refused
        .form("settings")
        .set("repository_url", "https://example.com/shop");
    mended
        .press(&owner, "Save")
        .await
        .assert_says(200, "Saved.");
    page.form("settings")
        .press(&owner, "Save")
        .await
        .assert_says(200, "Saved.");
    let patterns = page.form("save_patterns").set("patterns", "old\nnew");
    patterns
        .press(&owner, "Save patterns")
        .await
        .assert_says(200, "Saved.");

    let project = server.get_json(&server.project_path("store").await).await;
    for (field, value) in [
        ("is_public", json!(false)),
        ("visitors_may_submit", json!(false)),
        ("retention_days", json!(7)),
        ("repository_url", json!("https://example.com/shop")),
        ("redaction_patterns", json!(["new", "theirs"])),
    ] {
        assert_eq!(project[field], value, "{field}");
    }
}

#[tokio::test]
async fn old_rules_tracker_and_account_forms_undo_nothing() {
    let server = Server::start().await;
    let (root, admin) = (administrator(&server).await, server.admin());
    let fake = Fake::start(Flavour::Github).await;
    let api_url = fake.world().api_url();
    let connection = json!({"project": "shop", "kind": "github", "api_url": api_url, "repository": REPOSITORY, "token": TOKEN, "mode": "comment"});
    let tracker = format!(
        "/trackers/{}",
        text(&admin.post("/api/v1/trackers", connection, 201).await["id"])
    );
    let (tracker_api, project_api) = (
        format!("/api/v1{tracker}"),
        server.project_path("shop").await,
    );
    let rules = root
        .form(&settings_of(&server, "shop").await, "preview_rules")
        .await;
    let settings = root.form(&tracker, "tracker_settings").await;
    let account = root.form("/account", "account").await;

    admin
        .send(
            Method::PUT,
            &format!("{project_api}/rules"),
            json!({"ignored_frames": ["*.wrap"]}),
            200,
        )
        .await;
    admin
        .send(Method::PATCH, &tracker_api, json!({"mode": "read"}), 200)
        .await;
    root.send(
        Method::PATCH,
        "/api/v1/account",
        json!({"name": "ada"}),
        200,
    )
    .await;
    let previewed = rules
        .set("helper_frames", "*.Die")
        .press(&root, "Preview")
        .await;
    previewed
        .form("preview_rules")
        .press(&root, "Save and regroup")
        .await;
    settings
        .set("posts_per_hour", "9")
        .press(&root, "Save")
        .await;
    assert_eq!(account.press(&root, "Save").await.status, 303);

    let (rules, tracker) = (
        server.get_json(&project_api).await["rules"].take(),
        server.get_json(&tracker_api).await,
    );
    assert_eq!(
        json!([
            rules["helper_frames"],
            rules["ignored_frames"],
            tracker["mode"],
            tracker["posts_per_hour"]
        ]),
        json!([["*.Die"], ["*.wrap"], "read", 9])
    );
    assert_eq!(root.get_json("/api/v1/account").await["name"], "ada");
}

#[tokio::test]
async fn lines_that_two_people_save_at_once_are_both_kept() {
    let server = Server::start().await;
    let second_server = server.start_another().await;
    server.submit("shop", "no crash").await;
    let ada = server.user("ada", &[("shop", "owner")]).await;
    let grace = server.user("grace", &[("shop", "owner")]).await;
    let grace = grace.on(&second_server);
    let page = ada.page(&settings_of(&server, "shop").await).await;
    let mut sql = Sql::connect(&server.database_url).await;
    for (form, field, label, pointer) in [
        (
            "preview_rules",
            "helper_frames",
            "Save and regroup",
            "/rules/helper_frames",
        ),
        (
            "save_patterns",
            "patterns",
            "Save patterns",
            "/redaction_patterns",
        ),
    ] {
        let [one, other] = ["ada.Die", "grace.Die"].map(|line| page.form(form).set(field, line));
        sql.execute(LOCK).await;
        let release = async {
            let both_wait = async || sql.number(LOCK_WAITERS).await >= 2;
            eventually("both saves wait for the lock", both_wait).await;
            sql.execute(UNLOCK).await;
        };
        tokio::join!(one.press(&ada, label), other.press(&grace, label), release);

        let project = server.get_json(&server.project_path("shop").await).await;
        let lines = project.pointer(pointer).unwrap().as_array().unwrap();
        let mut lines: Vec<_> = lines.iter().map(text).collect();
        lines.sort_unstable();
        assert_eq!(lines, ["ada.Die", "grace.Die"], "{field}");
    }
}

#[tokio::test]
async fn an_old_page_takes_back_no_assignment_and_no_release() {
    let server = Server::start().await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    let ada = server.user("ada", &[("shop", "triager")]).await;
    let cluster = format!("/clusters/{}", cluster_of(&report));
    let assign = ada.form(&cluster, "assign").await;
    let release = ada
        .form(&format!("/reports/{}", text(&report["id"])), "release")
        .await;
    assign
        .clone()
        .set("assignment", r#"["","ada"]"#)
        .press(&ada, "Assign")
        .await;
    release
        .clone()
        .set("release", "v1.0.0")
        .press(&ada, "Save")
        .await;

    assert_eq!(assign.press(&ada, "Assign").await.status, 303);
    assert_eq!(release.press(&ada, "Save").await.status, 303);
    ada.page(&cluster).await.assert_says(200, "assigned to ada");
    assert_eq!(ada.crash_now(&report).await["release"], "v1.0.0");
}

#[tokio::test]
async fn nobody_loses_or_regains_a_role_by_accident() {
    let server = Server::start().await;
    server.submit("shop", "no crash").await;
    let ada = server.user("ada", &[("shop", "owner")]).await;
    let grace = server.user("grace", &[("shop", "viewer")]).await;
    let (path, members) = (
        settings_of(&server, "shop").await,
        server.project_path("shop").await + "/members",
    );
    let page = ada.page(&path).await;

    let add = page.form("add_member").set("name", "ADA");
    add.press(&ada, "Add this account")
        .await
        .assert_says(409, "a member already, as owner");
    let own = page.form("member ada");
    own.press(&ada, "Remove")
        .await
        .assert_says(409, "the only owner");
    own.set("role", "viewer")
        .press(&ada, "Change")
        .await
        .assert_says(409, "the only owner");
    ada.post(&members, json!({"name": "ada", "role": null}), 409)
        .await;

    ada.post(&members, json!({"name": "grace", "role": null}), 200)
        .await;
    let removed = page.form("member grace").set("role", "triager");
    removed
        .press(&ada, "Change")
        .await
        .assert_says(409, "no longer a member");
    ada.post(&members, json!({"name": "grace", "role": "owner"}), 200)
        .await;
    page.form("member grace")
        .press(&ada, "Change")
        .await
        .assert_says(200, "Saved.");

    let (first, second) = (page.form("member ada"), page.form("member grace"));
    let left = tokio::join!(first.press(&ada, "Remove"), second.press(&grace, "Remove"));
    assert_eq!(left.0.status + left.1.status, 200 + 409, "{left:#?}");
    let now = json_of(server.get(&members).await, 200).await["members"].take();
    assert_eq!(
        (now.as_array().unwrap().len(), text(&now[0]["role"])),
        (1, "owner")
    );
}
