//! What a maintainer would try first, against a real Gitea.

use reqwest::multipart::{Form, Part};

use super::*;
use crate::harness::shop::{self, CART};

impl Gitea {
    async fn attach(&self, number: i64, name: &'static str, bytes: Vec<u8>) {
        let url = format!(
            "{}/api/v1/repos/{REPOSITORY}/issues/{number}/assets?name={name}",
            self.url
        );
        let request = client()
            .post(url)
            .header("authorization", format!("token {}", self.token));
        let form = Form::new().part("attachment", Part::bytes(bytes).file_name(name));
        assert_eq!(request.multipart(form).send().await.unwrap().status(), 201);
    }

    async fn labels(&self, path: &str) -> Vec<String> {
        let labels = self
            .repo(Method::GET, &format!("{path}/labels"), json!({}))
            .await;
        labels
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

#[tokio::test]
#[ignore = "needs PANICLE_TEST_GITEA, the path of a gitea program"]
async fn the_bot_against_a_real_gitea() {
    let gitea = Gitea::install().await;
    gitea.create(&shop::fixed_history()).await;
    let fixed = gitea.open(&report("Add")).await;
    let milestone = gitea
        .repo(Method::POST, "/milestones", json!({"title": "v1.2.0"}))
        .await;
    let closing = json!({"milestone": milestone["id"], "state": "closed"});
    gitea
        .repo(Method::PATCH, &format!("/issues/{fixed}"), closing)
        .await;
    let original = gitea.open(&report("Remove")).await;

    let mut rig = Rig::start(Flavour::Github).await;
    rig.begin(&json!({
        "project": PROJECT, "kind": "gitea", "api_url": format!("{}/api/v1", gitea.url), "repository": REPOSITORY,
        "token": gitea.new_token("write:issue,read:repository"), "webhook_secret": SECRET, "mode": "comment",
        "duplicate_label": "duplicate", "regression_label": "regression",
    }))
    .await;
    rig.settle().await;

    // One poll finds them all, so that their answers want the missing label at once.
    for _ in 0..4 {
        gitea.open(&report("Remove")).await;
    }
    rig.poll().await;
    assert_eq!(gitea.labels("").await, ["duplicate"]);
    assert_eq!(gitea.labels("/issues/6").await, ["duplicate"]);

    let config = json!({"url": format!("{}{}", rig.server.url, rig.field("webhook_path")), "content_type": "json", "secret": SECRET});
    let hook = json!({"type": "gitea", "active": true, "events": ["issues", "issue_comment"], "config": config});
    gitea.repo(Method::POST, "/hooks", hook).await;
    let with_file = gitea.open("").await;
    gitea
        .attach(
            with_file,
            "crash.zip",
            zip("logs/app.log", &nil_dereference("Remove")),
        )
        .await;
    gitea
        .sole_comment(&rig.pool, with_file, &format!("still open in #{original}"))
        .await;
    assert_eq!(rig.crash_count("Remove").await, 6);

    let older = gitea.open(&report_from("1.1.0", "Add")).await;
    gitea
        .sole_comment(&rig.pool, older, "Fixed in `v1.2.0`: please upgrade.")
        .await;
    let newer = gitea.open(&report_from("1.3.0", "Add")).await;
    gitea
        .sole_comment(&rig.pool, newer, "This looks like a regression.")
        .await;
    gitea
        .sole_comment(
            &rig.pool,
            fixed,
            &format!("#{newer} reports it from `1.3.0`"),
        )
        .await;
    assert_eq!(
        gitea.labels(&format!("/issues/{newer}")).await,
        ["regression"]
    );
    gitea
        .repo(
            Method::PATCH,
            &format!("/issues/{older}"),
            json!({"body": report_from("1.2.1", "Add")}),
        )
        .await;
    gitea
        .sole_comment(&rig.pool, older, "This looks like a regression.")
        .await;
    assert_eq!(
        gitea.labels(&format!("/issues/{older}")).await,
        ["regression"]
    );

    let source = json!({"git_url": rig.view("").await["git_url"], "is_code_public": true});
    rig.server.change_project(PROJECT, source).await;
    rig.server.source_when_read(PROJECT).await;
    let unfixed = gitea.open(&format!("```\n{}```", shop::crash(CART))).await;
    gitea
        .sole_comment(&rig.pool, unfixed, "**Likely fixed** in `v1.0.1` by")
        .await;
    assert_eq!(
        rig.view("/likely-fixed").await["likely_fixed"][0]["issues"][0]["number"],
        unfixed
    );

    // The old name goes to a repository whose only issue has a known crash.
    let reports = rig.reports().await;
    gitea.repo(Method::PATCH, "", json!({"name": "till"})).await;
    gitea
        .call(Method::POST, "/user/repos", json!({"name": "shop"}))
        .await;
    gitea.open(&report("Remove")).await;
    rig.audit().await;
    rig.import_again().await;
    assert_eq!(
        (rig.reports().await, rig.view("").await["repository"].take()),
        (reports, json!("acme/till"))
    );
    let issue = json!({"title": "Trouble", "body": report("Remove")});
    let moved = gitea
        .call(Method::POST, "/repos/acme/till/issues", issue)
        .await;
    let comments = format!("/repos/acme/till/issues/{}/comments", moved["number"]);
    eventually("the renamed repository is answered", async || {
        gitea.call(Method::GET, &comments, json!({})).await != json!([])
    })
    .await;
    assert_eq!(gitea.comments(1).await, [] as [Value; 0]);
}
