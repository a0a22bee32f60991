//! The queue: caps, failures, lost answers and several servers.

use super::fake::Fault;
use super::*;

#[tokio::test]
async fn the_cap_on_posts_trips_visibly_and_loses_nothing() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.act(Method::PATCH, &rig.path(""), json!({"posts_per_hour": 1}))
        .await;
    rig.open(&report("Add")).await;
    rig.open(&report("Add")).await;
    assert_eq!(rig.world().writes(), 1);
    assert!(rig.view("").await["capped_until"].is_string());
    assert_eq!(
        rig.jobs().await[0]["error"],
        "The cap on posts, 1 an hour, is reached."
    );

    rig.world().change(1).close("not_planned");
    rig.announce("closed", 1).await;
    assert!(
        rig.answer(2).contains("not planned"),
        "an edit does not wait"
    );
    let stored = rig.submit("Remove", "v1.0.0").await;
    let cluster = stored["crashes"][0]["cluster_id"].as_str().unwrap();
    let filing = json!({"tracker": rig.field("id")});
    rig.act(
        Method::POST,
        &format!("/api/v1/clusters/{cluster}/issues"),
        filing,
    )
    .await;
    assert_eq!(rig.world().issues.len(), 4, "nor does a person's filing");

    rig.act(Method::PATCH, &rig.path(""), json!({"posts_per_hour": 5}))
        .await;
    assert!(rig.answer(3).contains("#2"));
}

#[tokio::test]
async fn a_refused_job_fails_visibly_until_it_is_retried() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.world().faults.push(Fault {
        when: "POST ",
        status: 403,
        ..Fault::default()
    });
    rig.open(&report("Add")).await;
    let job = rig.jobs().await.remove(0);
    assert_eq!(
        (&job["summary"], &job["state"]),
        (&json!("Answer acme/shop#2"), &json!("failed"))
    );
    assert!(
        rig.page("")
            .await
            .contains("Answer acme/shop#2: The server answered 403")
    );
    let path = format!("/projects/{}/trackers", rig.field("project_id"));
    assert!(
        rig.server
            .get(&path)
            .await
            .text()
            .await
            .unwrap()
            .contains("403 Forbidden")
    );

    let retry = rig
        .server
        .request(Method::POST, &path)
        .form(&json!({"action": "retry", "job": job["id"]}));
    assert_eq!(retry.send().await.unwrap().status(), 200);
    rig.settle().await;
    assert!(rig.answer(2).contains("#1"));
}

#[tokio::test]
async fn a_post_whose_answer_is_lost_is_not_repeated() {
    for flavour in FLAVOURS {
        let mut rig = Rig::with_history(flavour, "comment").await;
        rig.world().faults.push(Fault {
            when: "POST ",
            status: 502,
            is_late: true,
            ..Fault::default()
        });
        rig.open(&report("Add")).await;
        rig.answer(2);

        rig.world().faults.push(Fault {
            when: "POST ",
            is_late: true,
            ..Fault::default()
        });
        rig.world().open(&report("Add"));
        rig.send(&rig.event("opened", 3, None)).await;
        eventually("the comment is posted", async || {
            !rig.world().answers(3).is_empty()
        })
        .await;
        rig.server.kill().await;
        let copy = rig.answer(3);
        rig.world().comment(3, &copy);
        expire_leases(&rig.pool).await;
        rig.server.restart().await;
        rig.settle().await;
        assert_eq!(rig.world().writes(), 2);

        rig.world().change(1).close("completed");
        rig.announce("closed", 1).await;
        assert_ne!(rig.answer(3), copy);
        assert_eq!(
            rig.world().comments.last().unwrap().body,
            copy,
            "someone's copy is not ours to edit"
        );
    }
}

#[tokio::test]
async fn sigterm_hands_a_stuck_job_to_another_server() {
    let mut rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.world().faults.push(Fault {
        when: "POST ",
        ..Fault::default()
    });
    rig.world().open(&report("Add"));
    rig.send(&rig.event("opened", 2, None)).await;
    eventually("the post hangs", async || rig.world().writes() == 1).await;
    assert!(rig.server.terminate().await.success());
    assert_eq!(
        number(&rig.pool, "SELECT count(leased_until) FROM jobs").await,
        0
    );

    let _other = rig.server.start_another().await;
    rig.settle().await;
    rig.answer(2);
}

#[tokio::test]
async fn two_servers_answer_each_issue_once() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    let other = rig.server.start_another().await;
    let mut deliveries = Vec::new();
    for _ in 0..8 {
        let number = rig.world().open(&report("Add")).number;
        for server in [&rig.server, &other] {
            deliveries.push(
                rig.hook(server, &rig.event("opened", number, None), SECRET)
                    .send(),
            );
        }
    }
    for response in futures_util::future::join_all(deliveries).await {
        assert_eq!(response.unwrap().status(), 202);
    }
    rig.settle().await;
    for number in 2..=9 {
        assert_eq!(
            rig.answer(number).matches("\n- #").count() as i64,
            number - 1
        );
    }
    assert_eq!(rig.crash_count("Add").await, 9);
}

#[tokio::test]
async fn a_failed_post_is_dropped_once_there_is_nothing_to_say() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.world().faults.push(Fault {
        when: "POST ",
        status: 403,
        ..Fault::default()
    });
    rig.open(&report("Add")).await;
    rig.world().change(2).body = report("Remove");
    rig.announce("edited", 2).await;
    assert!(rig.world().answers(2).is_empty());
    assert!(rig.jobs().await.is_empty());
    assert_eq!(rig.view("/comments").await["comments"], json!([]));
}

#[tokio::test]
async fn polling_recovers_from_a_refusal_by_itself() {
    let mut rig = Rig::with_history(Flavour::Github, "read").await;
    rig.world().faults.push(Fault {
        when: "/issues?",
        status: 404,
        ..Fault::default()
    });
    rig.world().open(&report("Remove"));
    rig.poll().await;
    assert_eq!(rig.jobs().await[0]["state"], "failed");
    // A server does its periodic chores as it starts.
    rig.server.restart().await;
    eventually("the new issue is read", async || rig.reports().await == 2).await;
}
