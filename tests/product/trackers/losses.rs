//! What must not lose a report, an answer or a status.

use super::*;

#[tokio::test]
async fn a_reused_name_is_not_followed() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.world().new_name = Some("acme/till");
    let number = rig.open(&report("Add")).await;
    rig.audit().await;
    assert_eq!(
        (rig.reports().await, rig.view("").await["repository"].take()),
        (2, json!("acme/till"))
    );
    assert!(rig.answer(number).contains("#1"));
    assert_eq!(rig.world().count("POST /api/v3/repos/acme/shop"), 0);

    let theirs = rig.event("deleted", 1, None);
    let body = theirs.body.replace(r#""id":77"#, r#""id":78"#);
    assert_eq!(
        rig.send(&Event { body, ..theirs }).await,
        200,
        "its id is not ours, whatever its name"
    );
    json(
        rig.server
            .post_json("/api/v1/trackers", &rig.connection("read"))
            .await,
        201,
    )
    .await;
}

#[tokio::test]
async fn an_owner_is_asked_before_many_vanished_issues_are_deleted() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "read").await;
        for function in ["Remove", "Total", "Ship", "Empty"] {
            rig.open(&report(function)).await;
        }
        let counts = async || {
            (
                rig.reports().await,
                rig.view("").await["vanished_count"].take(),
            )
        };
        rig.world().are_issues_off = true;
        rig.audit().await;
        assert_eq!(counts().await, (5, json!(5)));
        assert!(
            rig.page("")
                .await
                .contains("Are these issues gone for good?")
        );
        rig.act(Method::DELETE, &rig.path("/vanished"), json!({}))
            .await;
        assert_eq!(
            rig.reports().await,
            5,
            "issues that are switched off are not gone"
        );

        rig.world().are_issues_off = false;
        for number in 1..=3 {
            rig.world().issue(number).gone_with = Some(404);
        }
        rig.audit().await;
        assert_eq!(counts().await, (5, json!(3)));
        rig.act(Method::DELETE, &rig.path("/vanished"), json!({}))
            .await;
        assert_eq!(counts().await, (2, json!(0)));
    }
}

#[tokio::test]
async fn a_listing_revives_an_issue_with_its_comments() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "read").await;
        rig.comment(1, &report("Remove")).await;
        rig.open(&report("Total")).await;
        for (gone_with, reports) in [(Some(404), 1), (None, 3)] {
            rig.world().issue(1).gone_with = gone_with;
            rig.audit().await;
            assert_eq!(rig.reports().await, reports);
        }
    }
}

#[tokio::test]
async fn only_a_persons_label_says_why_an_issue_was_closed() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.change(json!({"duplicate_label": "duplicate"})).await;
    let number = rig.open(&report("Add")).await;
    assert_eq!(rig.world().issue(number).labels, ["duplicate"]);
    rig.world()
        .change(1)
        .close("completed")
        .labels
        .push("wontfix".into());
    rig.world().change(number).close("completed").milestone = Some("v1.2.0");
    rig.poll().await;
    let states = sqlx::query_scalar("SELECT state FROM issues ORDER BY number");
    let states: Vec<String> = states.fetch_all(&rig.pool).await.unwrap();
    assert_eq!(states, ["not_planned", "completed"]);
    assert_eq!(
        rig.cluster("Add").await,
        Some(("resolved".into(), vec!["v1.2.0".into()], 2))
    );
}

#[tokio::test]
async fn a_late_event_from_the_second_of_a_closing_reopens_nothing() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "read").await;
        rig.world().change(1).milestone = Some("v1.2.0");
        let milestoned = rig.event("milestoned", 1, None);
        rig.world().issue(1).close("completed");
        rig.poll().await;
        let decisions = async || number(&rig.pool, "SELECT count(*) FROM decisions").await;
        let before = decisions().await;
        rig.deliver(&milestoned).await;
        assert_eq!(
            (rig.status("Add").await.as_str(), decisions().await),
            ("resolved", before)
        );
    }
}

#[tokio::test]
async fn importing_again_answers_a_new_issue() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.world().open(&report("Add"));
    rig.import_again().await;
    assert!(rig.answer(2).contains("#1"));
}
