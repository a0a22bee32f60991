//! The whole round of issues against a real Gitea.

use super::*;

#[tokio::test]
#[ignore = "needs PANICLE_TEST_GITEA, the path of a gitea program"]
async fn against_a_real_gitea() {
    let mut gitea = Gitea::install().await;
    gitea
        .call(
            Method::POST,
            "/user/repos",
            json!({"name": "shop", "auto_init": true}),
        )
        .await;
    // Issues n and n + 50 share a bug. The last 20 have their crash in a comment, after some talk.
    for index in 0..120 {
        let crash = report(&format!(
            "Step{}",
            if index < 100 { index % 50 } else { index }
        ));
        let number = gitea
            .open(if index < 100 {
                &crash
            } else {
                "The log follows."
            })
            .await;
        for body in ["Which version?", "The latest.", &crash]
            .into_iter()
            .filter(|_| index >= 100)
        {
            gitea
                .repo(
                    Method::POST,
                    &format!("/issues/{number}/comments"),
                    json!({"body": body}),
                )
                .await;
        }
    }

    let mut rig = Rig::start(Flavour::Github).await;
    rig.begin(&json!({
        "project": PROJECT, "kind": "gitea", "api_url": format!("{}/api/v1", gitea.url), "repository": REPOSITORY,
        "token": gitea.new_token("write:issue,read:repository"), "webhook_secret": SECRET, "mode": "comment",
        "duplicate_label": "seen before",
    }))
    .await;
    rig.settle().await;
    let view = rig.view("").await;
    assert_eq!(
        (&view["issue_count"], &view["report_count"]),
        (&json!(120), &json!(120)),
        "{view}"
    );
    assert_eq!(
        rig.view("/duplicates").await["duplicates"]
            .as_array()
            .unwrap()
            .len(),
        50
    );
    let second_page = gitea
        .repo(Method::GET, "/issues/comments?limit=50&page=2", json!({}))
        .await;
    assert_eq!(
        second_page.as_array().unwrap().len(),
        10,
        "the import adds no comment to the 60"
    );

    let config = json!({"url": format!("{}{}", rig.server.url, rig.field("webhook_path")), "content_type": "json", "secret": SECRET});
    let hook = json!({"type": "gitea", "active": true, "events": ["issues", "issue_comment"], "config": config});
    gitea.repo(Method::POST, "/hooks", hook).await;
    let duplicate = gitea.open(&report("Step6")).await;
    let first = gitea
        .sole_comment(&rig.pool, duplicate, "- #7 (open)\n- #57 (open)")
        .await;
    let path = format!("/issues/{duplicate}");
    assert_eq!(
        gitea.repo(Method::GET, &path, json!({})).await["labels"][0]["name"],
        "seen before"
    );

    gitea
        .repo(Method::PATCH, &path, json!({"body": report("Step110")}))
        .await;
    let edited = gitea
        .sole_comment(&rig.pool, duplicate, "- #111 (open)")
        .await;
    assert_eq!(edited["id"], first["id"]);
    assert_eq!(
        (rig.reports().await, rig.crash_count("Step6").await),
        (121, 2)
    );

    let milestone = gitea
        .repo(Method::POST, "/milestones", json!({"title": "v1.2.0"}))
        .await;
    gitea
        .repo(
            Method::PATCH,
            "/issues/120",
            json!({"milestone": milestone["id"], "state": "closed"}),
        )
        .await;
    let is_fixed = async || {
        rig.cluster("Step119").await == Some(("resolved".into(), vec!["v1.2.0".into()], 1))
    };
    eventually("closing resolves the cluster", is_fixed).await;
    gitea.repo(Method::DELETE, "/issues/1", json!({})).await;
    eventually("deleting removes the report", async || {
        rig.reports().await == 120
    })
    .await;
    gitea
        .repo(Method::PATCH, "/issues/52", json!({"state": "closed"}))
        .await;
    gitea
        .repo(
            Method::PATCH,
            "/issues/2",
            json!({"milestone": milestone["id"], "state": "closed"}),
        )
        .await;
    eventually("closing resolves the cluster", async || {
        rig.status("Step1").await == "resolved"
    })
    .await;
    rig.settle().await;

    gitea.stop();
    let stored = rig
        .server
        .submit(PROJECT, &nil_dereference("Unfiled"))
        .await;
    let issues = format!(
        "/api/v1/clusters/{}/issues",
        stored["crashes"][0]["cluster_id"].as_str().unwrap()
    );
    assert_eq!(
        rig.server
            .post_json(&issues, &json!({"tracker": rig.field("id")}))
            .await
            .status(),
        202
    );
    let regression = rig.server.request(
        Method::POST,
        &format!("/api/v1/reports?project={PROJECT}&release=v1.3.0"),
    );
    json(
        regression
            .body(nil_dereference("Step1"))
            .send()
            .await
            .unwrap(),
        201,
    )
    .await;
    let waiting = "SELECT count(*) FROM jobs WHERE error IS NOT NULL";
    eventually("both jobs have met the outage", async || {
        number(&rig.pool, waiting).await == 2
    })
    .await;

    gitea.start().await;
    eventually("the work is done", async || rig.jobs().await.is_empty()).await;
    gitea
        .sole_comment(&rig.pool, 2, "**This bug came back** in `v1.3.0`.")
        .await;
    rig.poll().await;
    assert_eq!(
        rig.view("").await["issue_count"],
        121,
        "one deleted, one duplicate, one filed"
    );
    assert_eq!(
        rig.server.get_json(&issues).await["issues"][0]["number"],
        122
    );
    assert_eq!(rig.crash_count("Unfiled").await, 1);
}
