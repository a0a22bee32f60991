//! What incoming webhooks do to reports and statuses.

use crate::decisions::{merge, undo};
use crate::harness::text;
use chrono::TimeDelta;

use super::*;

#[tokio::test]
async fn only_signed_events_of_this_repository_count() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "read").await;
        rig.world().open(&report("Remove"));
        let event = rig.event("opened", 2, None);
        json(
            rig.hook(&rig.server, &event, "another secret")
                .send()
                .await
                .unwrap(),
            401,
        )
        .await;
        let unsigned = rig
            .server
            .anonymous(Method::POST, rig.field("webhook_path"));
        json(unsigned.body(event.body.clone()).send().await.unwrap(), 401).await;
        json(
            rig.server
                .anonymous(Method::POST, "/hooks/none")
                .send()
                .await
                .unwrap(),
            404,
        )
        .await;

        let with_body = |body: String| Event {
            body,
            ..event.clone()
        };
        assert_eq!(rig.send(&with_body("{".into())).await, 400);
        assert_eq!(
            rig.send(&with_body(
                event
                    .body
                    .replace(r#""id":77"#, r#""id":78"#)
                    .replace(REPOSITORY, "acme/other")
            ))
            .await,
            200
        );
        assert_eq!(
            rig.send(&Event {
                name: "ping",
                ..with_body("{}".into())
            })
            .await,
            200
        );
        rig.settle().await;
        assert_eq!(rig.reports().await, 1);

        rig.deliver(&event).await;
        assert_eq!(rig.send(&event).await, 200, "a redelivery");
        rig.open("No crash here, though the word panic is.").await;
        assert_eq!((rig.reports().await, rig.world().writes()), (2, 0));
    }
}

#[tokio::test]
async fn a_form_encoded_payload_and_a_large_one_are_read() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    rig.world().open(&format!(
        "{}\0{}",
        "a line of the log\n".repeat(150_000),
        report("Remove")
    ));
    let event = rig.event("opened", 2, None);
    rig.deliver(&Event {
        body: serde_urlencoded::to_string([("payload", &event.body)]).unwrap(),
        ..event
    })
    .await;
    assert_eq!(rig.crash_count("Remove").await, 1);
}

#[tokio::test]
async fn the_latest_version_stands_in_any_order_of_arrival() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "read").await;
        rig.world().open(&report("First"));
        let mut events = vec![rig.event("opened", 2, None)];
        // The last two fall in one second, so only the API can tell their order.
        for (function, seconds) in [("Second", 5), ("Third", 5), ("Fourth", 0)] {
            let mut world = rig.world();
            world.issue(2).body = report(function);
            world.issue(2).updated_at += TimeDelta::seconds(seconds);
            drop(world);
            events.push(rig.event("edited", 2, None));
        }
        for index in [1, 3, 0, 2] {
            rig.deliver(&events[index]).await;
        }
        assert_eq!(
            (rig.reports().await, rig.crash_count("Fourth").await),
            (2, 1)
        );
        assert_eq!(
            number(&rig.pool, "SELECT count(*) FROM cluster_projects").await,
            2
        );
    }
}

#[tokio::test]
async fn a_deletion_removes_the_report_for_good() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    let comment = rig.comment(1, &report("Remove")).await;
    rig.deliver(&rig.event("deleted", 1, Some(&comment))).await;
    rig.deliver(&rig.event("edited", 1, Some(&comment))).await;
    assert_eq!(rig.cluster("Remove").await, None);

    rig.world().open(&report("Total"));
    for (action, number) in [
        ("deleted", 2),
        ("opened", 2),
        ("transferred", 1),
        ("edited", 1),
    ] {
        rig.announce(action, number).await;
    }
    assert_eq!(rig.reports().await, 0);
}

#[tokio::test]
async fn an_edit_keeps_the_status_and_the_reports_address() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    let cluster = &rig.server.get_json("/api/v1/clusters").await["clusters"][0]["id"];
    let path = format!("/api/v1/clusters/{}", cluster.as_str().unwrap());
    rig.act(reqwest::Method::PATCH, &path, json!({"status": "ignored"}))
        .await;
    let id: String = sqlx::query_scalar("SELECT public_id FROM reports")
        .fetch_one(&rig.pool)
        .await
        .unwrap();
    rig.world().change(1).body = format!("password=hunter2hunter2\n{}", report("Add"));
    rig.announce("edited", 1).await;

    assert_eq!(
        rig.cluster("Add").await,
        Some(("ignored".into(), vec![], 1))
    );
    let stored = rig.server.get_json(&format!("/api/v1/reports/{id}")).await;
    assert!(
        stored["text"]
            .as_str()
            .unwrap()
            .starts_with("password=[REDACTED]")
    );
    assert_eq!(
        stored["redactions"],
        json!([{"kind": "password", "count": 1}])
    );
    assert_eq!(
        stored["source_url"],
        format!("{}/{REPOSITORY}/issues/1", rig.fake.url)
    );

    rig.act(Method::DELETE, &format!("/api/v1/reports/{id}"), json!({}))
        .await;
    rig.act(Method::POST, &rig.path("/import"), json!({})).await;
    assert_eq!(
        rig.reports().await,
        0,
        "a report that its owner deleted stays deleted"
    );
}

#[tokio::test]
async fn a_merge_and_its_undo_recount_an_issues_traces() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    rig.comment(1, &report("Remove")).await;
    let clusters = async || rig.server.get_json("/api/v1/clusters").await["clusters"].take();
    let counts = async || {
        let all = clusters().await;
        Vec::from_iter(
            all.as_array()
                .unwrap()
                .iter()
                .map(|it| it["crash_count"].clone()),
        )
    };
    assert_eq!(counts().await, [1, 1]);
    let (admin, both) = (rig.server.admin(), clusters().await);
    let merged = merge(&admin, text(&both[0]["id"]), text(&both[1]["id"])).await;
    assert_eq!(counts().await, [1]);
    undo(&admin, &merged, 200).await;
    assert_eq!(counts().await, [1, 1]);
}

#[tokio::test]
async fn a_quoted_trace_counts_once_and_is_no_regression() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world().open_long_ago(&report("Add")).close("completed");
    rig.connect("comment").await;
    let quoted: String = report("Add")
        .lines()
        .map(|line| format!("> {line}\n"))
        .collect();
    rig.comment(1, &quoted).await;
    assert_eq!(
        rig.cluster("Add").await,
        Some(("resolved".into(), vec![], 1))
    );
    assert_eq!(
        number(
            &rig.pool,
            "SELECT count(*) FROM cluster_projects WHERE needs_look"
        )
        .await,
        0
    );
    assert_eq!((rig.reports().await, rig.world().writes()), (2, 0));

    rig.world().change(1).body = "Never mind.".into();
    rig.announce("edited", 1).await;
    assert_eq!(
        rig.crash_count("Add").await,
        1,
        "the quotation counts in the original's place"
    );
    rig.world().change(1).body = report("Add");
    rig.announce("edited", 1).await;
    assert_eq!(rig.crash_count("Add").await, 1);
}

#[tokio::test]
async fn closing_and_reopening_issues_sets_the_status() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "read").await;
        let second = rig.open(&report("Add")).await;
        rig.world().change(1).close("completed").milestone = Some("v1.2.0");
        rig.announce("closed", 1).await;
        assert_eq!(
            rig.status("Add").await,
            "open",
            "one of its issues is still open"
        );
        rig.world().change(second).close("duplicate");
        rig.announce("closed", second).await;
        assert_eq!(
            rig.cluster("Add").await,
            Some(("resolved".into(), vec!["v1.2.0".into()], 2))
        );

        rig.world().change(1).closed_as = None;
        rig.announce("reopened", 1).await;
        assert_eq!(rig.status("Add").await, "open");
        rig.world()
            .change(1)
            .close("")
            .labels
            .push("Won't fix".into());
        rig.announce("closed", 1).await;
        assert_eq!(
            rig.status("Add").await,
            "open",
            "nothing was closed as completed"
        );
    }
}

#[tokio::test]
async fn confidential_issues_stay_out_of_comments_and_public_projects() {
    let mut rig = Rig::start(Flavour::Gitlab).await;
    rig.world()
        .open_long_ago(&report("Add"))
        .close("completed")
        .is_confidential = true;
    rig.connect("comment").await;
    rig.open(&report("Add")).await;
    assert_eq!((rig.crash_count("Add").await, rig.world().writes()), (2, 0));

    rig.act(
        Method::PATCH,
        &rig.project_path(""),
        json!({"is_public": true}),
    )
    .await;
    rig.comment(1, &report("Remove")).await;
    rig.act(Method::POST, &rig.path("/import"), json!({})).await;
    assert_eq!(rig.reports().await, 1);
    assert_eq!(
        number(&rig.pool, "SELECT count(*) FROM issues WHERE title <> ''").await,
        1
    );

    rig.world().change(2).is_confidential = true;
    rig.announce("edited", 2).await;
    assert_eq!(rig.reports().await, 0);
    rig.world().change(1).is_confidential = false;
    rig.poll().await;
    assert_eq!(rig.reports().await, 2);
}

#[tokio::test]
async fn an_acknowledged_event_is_stored_redacted_and_outlives_the_server() {
    let mut rig = Rig::with_history(Flavour::Github, "read").await;
    // Holds the lock that taking an event in needs.
    let mut holder = rig.pool.begin().await.unwrap();
    sqlx::query("SELECT pg_advisory_xact_lock(31632402164771941)")
        .execute(&mut *holder)
        .await
        .unwrap();
    rig.world()
        .open(&format!("password=hunter2hunter2\n{}", report("Remove")));
    assert_eq!(rig.send(&rig.event("opened", 2, None)).await, 202);
    let task: String = sqlx::query_scalar("SELECT task FROM jobs WHERE kind = 'event'")
        .fetch_one(&rig.pool)
        .await
        .unwrap();
    assert!(task.contains("cart.Remove") && !task.contains("hunter2"));

    rig.server.kill().await;
    holder.commit().await.unwrap();
    expire_leases(&rig.pool).await;
    rig.server.restart().await;
    rig.settle().await;
    assert_eq!(rig.crash_count("Remove").await, 1);
}
