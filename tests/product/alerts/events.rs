//! When each event is told, and what its message holds.

use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::json;

use super::Rig;
use crate::harness::sql::Sql;
use crate::harness::traces::{index_fault, nil_dereference};
use crate::harness::{eventually, shop, text};

fn every_event() -> serde_json::Value {
    json!({"events": ["new", "regressed", "spike", "assigned", "reopened"]})
}

#[tokio::test]
async fn the_first_crash_in_production_is_told_though_ci_saw_it_first() {
    let rig =
        Rig::with_rule(json!({"events": ["new", "regressed"], "environments": ["Production"]}))
            .await;
    let cluster = rig.crash("ci", "v1.0.0").await;
    rig.assert_told(&[]).await;
    rig.crash("production", "v1.0.0").await;
    rig.assert_told(&["new in production"]).await;

    rig.change(
        &cluster,
        json!({"status": "resolved", "fixed_in": ["v1.1.0"]}),
    )
    .await;
    rig.crash("ci", "v1.2.0").await;
    rig.crash("production", "v1.0.0").await;
    rig.assert_told(&[]).await;
    for _ in 0..2 {
        rig.crash("production", "v1.2.0").await;
    }
    rig.assert_told(&["regressed in production"]).await;
    rig.crash("production", "v1.3.0").await;
    rig.assert_told(&[]).await;
}

#[tokio::test]
async fn a_loop_is_told_once_however_many_rules_match() {
    let rig = Rig::with_rule(every_event()).await;
    rig.add_rule(json!({"project": "shop", "events": ["new"]}))
        .await;
    for expected in [&["new in production"][..], &[]] {
        for _ in 0..30 {
            rig.crash("production", "v1.0.0").await;
        }
        rig.assert_told(expected).await;
    }
    rig.crash("", "v1.0.0").await;
    rig.assert_told(&[]).await;
}

#[tokio::test]
async fn a_new_rule_does_not_tell_of_old_crashes_and_a_spike_is_told_once() {
    let rig = Rig::start().await;
    for _ in 0..5 {
        rig.crash_at("production", "v1.0.0", Utc::now() - TimeDelta::days(2))
            .await;
    }
    rig.add_rule(every_event()).await;
    let now = Utc::now();
    for (count, expected) in [(14, &[][..]), (1, &["spike in production"]), (40, &[])] {
        for _ in 0..count {
            rig.crash_at("production", "v1.0.0", now).await;
        }
        rig.assert_told(expected).await;
    }
}

#[tokio::test]
async fn a_project_can_do_without_the_defaults_and_its_webhook_is_called_once() {
    let rig = Rig::with_rule(every_event()).await;
    let (admin, url) = (rig.server.admin(), format!("{}/receiver", rig.receiver.url));
    let change = json!({"project": "shop", "uses_defaults": false});
    admin
        .send(Method::PATCH, "/api/v1/alerts", change, 200)
        .await;
    let webhook = rig.server.project_path("shop").await + "/webhook";
    admin
        .send(Method::PUT, &webhook, json!({"url": url}), 200)
        .await;
    rig.crash("ci", "v1.0.0").await;
    rig.crash("production", "v1.0.0").await;
    rig.assert_told(&["new in ci"]).await;
}

#[tokio::test]
async fn a_person_hears_of_their_own_clusters() {
    let rig = Rig::start().await;
    for name in ["ada", "grace"] {
        rig.server.user(name, &[("shop", "triager")]).await;
    }
    rig.add_rule(json!({"events": ["assigned", "new"], "assignee": "ada"}))
        .await;
    let cluster = rig.crash("ci", "v1.0.0").await;
    rig.change(&cluster, json!({"assignee": "grace"})).await;
    rig.assert_told(&[]).await;
    rig.change(&cluster, json!({"assignee": "ada"})).await;
    rig.crash("production", "v1.0.0").await;
    rig.assert_told(&["assigned", "new in production"]).await;
}

#[tokio::test]
async fn ignoring_ends_with_a_count_a_spike_or_a_time() {
    let mut rig = Rig::start().await;
    let cluster = &rig
        .crash_at("production", "v1.0.0", Utc::now() - TimeDelta::days(1))
        .await;
    let share = async |rig: &Rig| rig.server.get_json(cluster).await["projects"][0].take();
    let ignore = |until| json!({"status": "ignored", "ignore_until": until});

    // This needs no rule.
    rig.change(cluster, ignore(json!({"occurrences": 2}))).await;
    rig.crash("staging", "v1.0.0").await;
    rig.assert_told(&[]).await;
    assert_eq!(share(&rig).await["ignored_until"]["occurrences"], 1);
    rig.crash("staging", "v1.0.0").await;
    rig.assert_told(&[]).await;
    assert_eq!(share(&rig).await["status"], "open");

    rig.add_rule(every_event()).await;
    rig.change(cluster, ignore(json!({"spike": true}))).await;
    let now = Utc::now();
    for (count, expected) in [(9, &[][..]), (1, &["reopened"]), (20, &[])] {
        for _ in 0..count {
            rig.crash_at("production", "v1.0.0", now).await;
        }
        rig.assert_told(expected).await;
    }

    // Ignoring for good takes the place of an earlier end.
    rig.change(cluster, ignore(json!({"occurrences": 1}))).await;
    rig.change(cluster, json!({"status": "ignored"})).await;
    rig.crash("canary", "v1.0.0").await;
    rig.assert_told(&[]).await;

    rig.change(cluster, ignore(json!({"time": now + TimeDelta::hours(1)})))
        .await;
    let an_hour_later = "UPDATE decisions SET until_time = now() WHERE until_time IS NOT NULL";
    Sql::connect(&rig.server.database_url)
        .await
        .execute(an_hour_later)
        .await;
    rig.server.restart().await;
    eventually("it is reopened", async || {
        share(&rig).await["status"] == "open"
    })
    .await;
    rig.assert_told(&["reopened"]).await;

    for wrong in [json!({}), json!({"occurrences": 0}), json!({"time": now})] {
        rig.server
            .admin()
            .send(Method::PATCH, cluster, ignore(wrong), 422)
            .await;
    }
}

#[tokio::test]
async fn a_message_has_the_statement_its_place_and_its_owners() {
    let rig = Rig::with_rule(every_event()).await;
    let mut history = shop::history();
    history.commit("Name the owners", &[("CODEOWNERS", "/cart/ @acme/cart\n")]);
    rig.server.attach("shop", &shop::repository(&history)).await;
    let path = "/api/v1/reports?project=shop&release=v1.0.0&environment=production";
    rig.server
        .admin()
        .post_text(path, &shop::crash(shop::CART))
        .await;
    let alert = rig.alerts().await.remove(0);
    let line = shop::line_of(shop::CART, shop::STATEMENT);
    let fields = [
        "statement",
        "file",
        "line",
        "release",
        "environment",
        "occurrence_count",
        "owners",
    ];
    assert_eq!(
        json!(fields.map(|name| &alert[name])),
        json!([
            shop::STATEMENT,
            "cart/cart.go",
            line,
            "v1.0.0",
            "production",
            1,
            ["@acme/cart"]
        ])
    );
}

#[tokio::test]
async fn a_spike_that_arrives_late_is_told() {
    let rig = Rig::start().await;
    let hours_ago = |hours| Utc::now() - TimeDelta::hours(hours);
    rig.crash_at("production", "v1.0.0", hours_ago(9)).await;
    let an_hour_ago = hours_ago(1);
    for _ in 0..12 {
        rig.crash_at("production", "v1.0.0", an_hour_ago).await;
    }
    rig.add_rule(every_event()).await;
    rig.crash("production", "v1.0.0").await;
    rig.assert_told(&["spike in production"]).await;
}

#[tokio::test]
async fn a_merge_does_not_use_up_the_occurrences_to_ignore() {
    let rig = Rig::with_rule(json!({"events": ["reopened"]})).await;
    let mut large = String::new();
    for _ in 0..6 {
        large = rig.crash("production", "v1.0.0").await;
    }
    let small =
        rig.server.submit("shop", &index_fault("total")).await["crashes"][0]["cluster_id"].take();
    rig.assert_told(&[]).await;
    for cluster in [&large, &format!("/api/v1/clusters/{}", text(&small))] {
        rig.change(
            cluster,
            json!({"status": "ignored", "ignore_until": {"occurrences": 2}}),
        )
        .await;
    }
    rig.server
        .admin()
        .post(&format!("{large}/merge"), json!({"into": small}), 200)
        .await;
    for expected in [&[][..], &["reopened"]] {
        rig.crash("production", "v1.0.0").await;
        rig.assert_told(expected).await;
    }
}

#[tokio::test]
async fn a_channel_that_hangs_holds_up_no_other() {
    let rig = Rig::with_rule(json!({"project": "shop", "events": ["new"]})).await;
    let (admin, silent) = (
        rig.server.admin(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    admin
        .post("/api/v1/projects", json!({"name": "till"}), 201)
        .await;
    let webhook = json!({"url": format!("http://{}", silent.local_addr().unwrap())});
    admin
        .send(
            Method::PUT,
            &(rig.server.project_path("till").await + "/webhook"),
            webhook,
            200,
        )
        .await;
    for function in ["add", "remove", "tax", "ship", "refund", "cancel"] {
        rig.server.submit("till", &nil_dereference(function)).await;
    }
    rig.crash("production", "v1.0.0").await;
    eventually("the other alert arrives", async || {
        !rig.receiver.world().requests.is_empty()
    })
    .await;
    let untried = "SELECT count(*) FROM jobs WHERE kind = 'notify' AND claims = 0";
    assert!(
        Sql::connect(&rig.server.database_url)
            .await
            .number(untried)
            .await
            >= 3
    );
}
