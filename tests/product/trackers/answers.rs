//! What panicle posts: comments, labels, issues and outgoing webhooks.

use super::fake::Fault;
use super::*;

fn cluster_path(report: &Value, rest: &str) -> String {
    format!(
        "/api/v1/clusters/{}{rest}",
        report["crashes"][0]["cluster_id"].as_str().unwrap()
    )
}

#[tokio::test]
async fn a_duplicate_gets_one_comment_that_is_kept_up_to_date() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "comment").await;
        rig.act(
            Method::PATCH,
            &rig.path(""),
            json!({"duplicate_label": "seen before"}),
        )
        .await;
        rig.open(&report("Remove")).await;
        assert_eq!(
            rig.world().writes(),
            0,
            "there is nothing to add to a new crash"
        );

        rig.open(&report("Add")).await;
        let answer = rig.answer(3);
        let expected = "**Nil pointer dereference** in `example.com/shop/cart.Add` at `Add.go:42`\n\n\
                        This crash is still open in #1. Please follow that issue for news of a fix.\n\n\
                        The same crash was reported before:\n\n- #1 (open)";
        assert!(
            answer.ends_with(expected),
            "a private project's page is not linked: {answer}"
        );

        let own = rig.world().comments[0].clone();
        rig.deliver(&rig.event("created", 3, Some(&own))).await;
        rig.poll().await;
        assert_eq!((rig.reports().await, rig.world().writes()), (3, 2));

        rig.world().change(3).body = report("Remove");
        rig.announce("edited", 3).await;
        assert!(rig.answer(3).contains("- #2 (open)") && !rig.answer(3).contains("#1"));
        rig.world().change(2).close("completed").milestone = Some("v2.0.0");
        rig.announce("closed", 2).await;
        assert!(
            rig.answer(3)
                .contains("- #2 (closed as completed, fixed in `v2.0.0`)")
        );
        assert_eq!(rig.world().issue(3).labels, ["seen before"]);

        rig.world().comments.clear();
        rig.world().change(3).body = report("Add");
        rig.announce("edited", 3).await;
        assert!(
            rig.world().comments.is_empty(),
            "a deleted comment is not posted again"
        );
        assert_eq!(rig.jobs().await, [] as [Value; 0]);
    }
}

#[tokio::test]
async fn a_dry_run_is_the_default_and_only_shows_the_comment() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world().open_long_ago(&report("Add"));
    let mut connection = rig.connection("");
    connection.as_object_mut().unwrap().remove("mode");
    rig.begin(&connection).await;
    rig.settle().await;
    rig.open(&report("Add")).await;

    let comment = rig.view("/comments").await["comments"][0].take();
    assert_eq!(
        (&comment["number"], &comment["is_posted"]),
        (&json!(2), &json!(false))
    );
    let page = rig
        .server
        .get(&format!("/trackers/{}", rig.field("id")))
        .await
        .text()
        .await
        .unwrap();
    assert!(
        page.contains("would be posted") && page.contains("- #1 (open)") && !page.contains("<b>")
    );

    rig.act(Method::PATCH, &rig.path(""), json!({"mode": "comment"}))
        .await;
    assert_eq!(
        rig.world().writes(),
        0,
        "the dry run's backlog is not posted"
    );
    rig.open(&report("Add")).await;
    assert!(rig.answer(3).contains("- #1 (open)\n- #2 (open)"));
}

#[tokio::test]
async fn a_comment_names_another_project_only_while_that_is_public() {
    let trace = "panic: runtime error: index out of range [3] with length 3\n\ngoroutine 1 [running]:\n\
        github.com/acme/yaml.(*scanner).peek(0x0)\n\t/go/pkg/mod/github.com/acme/yaml@v1.4.0/scanner.go:90 +0x1d\n\
        github.com/acme/yaml.(*scanner).next(0x0)\n\t/go/pkg/mod/github.com/acme/yaml@v1.4.0/scanner.go:40 +0x1d\n\
        github.com/acme/yaml.(*parser).parse(0x0)\n\t/go/pkg/mod/github.com/acme/yaml@v1.4.0/parser.go:12 +0x1d\n\
        github.com/acme/yaml.Unmarshal(0x0)\n\t/go/pkg/mod/github.com/acme/yaml@v1.4.0/yaml.go:7 +0x1d\n\
        main.main()\n\t/src/app/main.go:12 +0x45\n";
    let (rig, other) = (
        Rig::with_history(Flavour::Github, "comment").await,
        Fake::start(Flavour::Github).await,
    );
    other.world().open_long_ago(trace);
    let mut connection = rig.connection("read");
    (connection["project"], connection["api_url"]) =
        (json!("neighbour"), json!(other.world().api_url()));
    let neighbour = json(
        rig.server.post_json("/api/v1/trackers", &connection).await,
        201,
    )
    .await;
    rig.settle().await;
    rig.open(trace).await;
    assert_eq!(rig.world().writes(), 0);

    let path = format!(
        "/api/v1/projects/{}",
        neighbour["project_id"].as_str().unwrap()
    );
    rig.act(Method::PATCH, &path, json!({"is_public": true}))
        .await;
    rig.poll().await;
    assert!(
        rig.answer(2)
            .contains(&format!("- `{}/{REPOSITORY}/issues/1` (open)", other.url))
    );
    assert!(
        rig.answer(2)
            .contains("the dependency `github.com/acme/yaml v1.4.0`")
    );

    rig.act(Method::PATCH, &path, json!({"is_public": false}))
        .await;
    rig.poll().await;
    assert!(!rig.answer(2).contains(&other.url));
}

#[tokio::test]
async fn a_regression_comments_once_on_the_issue_that_claimed_the_fix() {
    let mut rig = Rig::start(Flavour::Gitlab).await;
    rig.world()
        .open_long_ago(&report("Add"))
        .close("completed")
        .milestone = Some("v1.2.0");
    rig.world().open_long_ago(&report("Add")).close("duplicate");
    let mut connection = rig.connection("comment");
    connection["regression_label"] = json!("regression");
    rig.begin(&connection).await;
    rig.settle().await;
    rig.submit("Add", "v1.1.0").await;
    assert_eq!(rig.world().writes(), 0);

    rig.submit("Add", "v1.3.0").await;
    rig.submit("Add", "v1.4.0").await;
    rig.poll().await;
    assert!(
        rig.answer(1)
            .contains("**This bug came back** in `v1.3.0`.")
    );
    assert_eq!(
        (rig.status("Add").await.as_str(), rig.world().writes()),
        ("regressed", 2)
    );
    assert_eq!(rig.world().issue(1).labels, ["regression"]);
}

#[tokio::test]
async fn an_issue_is_filed_once_with_its_text_made_harmless() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "comment").await;
        let hostile = nil_dereference("Remove");
        let (_, stack) = hostile.split_once("\n\n").unwrap();
        let stored = rig
            .server
            .submit(PROJECT, &format!("panic: @all ``` \n\t/close\n\n{stack}"))
            .await;
        rig.world().faults.push(Fault {
            when: "POST ",
            status: 504,
            is_late: true,
            ..Fault::default()
        });
        rig.act(
            Method::POST,
            &cluster_path(&stored, "/issues"),
            json!({"tracker": rig.field("id")}),
        )
        .await;
        rig.announce("opened", 2).await;

        assert_eq!(rig.world().issues.len(), 2);
        let body = rig.world().issue(2).body.clone();
        let (before, fenced) = body.split_once("\n````\n").unwrap();
        assert!(
            !before.contains('@') && fenced.contains("@all") && fenced.contains("cart.Remove"),
            "{body}"
        );
        assert!(!body.lines().any(|line| line.starts_with('/')), "{body}");
        let issues = rig.server.get_json(&cluster_path(&stored, "/issues")).await;
        assert_eq!(issues["issues"][0]["number"], 2);
        assert_eq!(
            rig.crash_count("Remove").await,
            1,
            "our own issue is no report"
        );

        rig.world().change(2).close("completed");
        rig.announce("closed", 2).await;
        assert_eq!(rig.status("Remove").await, "resolved");
    }
}

#[tokio::test]
async fn unlinking_a_closed_issue_takes_back_what_it_decided() {
    let rig = Rig::with_history(Flavour::Github, "dry_run").await;
    let stored = rig.submit("Remove", "v1.0.0").await;
    rig.world().open("Something else.").close("completed");
    let link = cluster_path(&stored, &format!("/issues/{}/2", rig.field("id")));
    rig.act(Method::PUT, &link, json!({})).await;
    assert_eq!(rig.status("Remove").await, "resolved");
    rig.act(Method::DELETE, &link, json!({})).await;
    assert_eq!(rig.status("Remove").await, "open");
}

#[tokio::test]
async fn an_existing_issue_is_linked_and_unlinked() {
    let rig = Rig::with_history(Flavour::Github, "dry_run").await;
    let stored = rig.submit("Remove", "v1.0.0").await;
    let tracker = rig.field("id");
    let link = |number| cluster_path(&stored, &format!("/issues/{tracker}/{number}"));
    let listed =
        async || rig.server.get_json(&cluster_path(&stored, "/issues")).await["issues"].take();
    rig.world().open("The cart is broken.");
    json(rig.call(Method::PUT, &link(40), json!({})).await, 422).await;
    rig.act(Method::PUT, &link(2), json!({})).await;
    assert_eq!(listed().await[0]["is_linked_by_hand"], true);
    let page = rig
        .server
        .get(&cluster_path(&stored, "").replace("/api/v1", ""))
        .await
        .text()
        .await
        .unwrap();
    assert!(
        page.contains("acme/shop#2") && page.contains("Unlink") && !page.contains("<b>2"),
        "{page}"
    );
    rig.act(Method::DELETE, &link(2), json!({})).await;
    assert_eq!(listed().await, json!([]));

    json(
        rig.call(
            Method::POST,
            &cluster_path(&stored, "/issues"),
            json!({"tracker": tracker}),
        )
        .await,
        409,
    )
    .await;
    let draft = rig
        .server
        .get_json(&cluster_path(
            &stored,
            &format!("/issue-draft?tracker={tracker}"),
        ))
        .await;
    assert_eq!(draft["title"], "Nil pointer dereference in cart.Remove");
    assert!(
        draft["form_url"]
            .as_str()
            .unwrap()
            .contains("/acme/shop/issues/new?title=")
    );
    rig.open(&format!(
        "This hurts.\n\n{}",
        draft["body"].as_str().unwrap()
    ))
    .await;
    assert_eq!(
        rig.crash_count("Remove").await,
        1,
        "the draft only quotes the crash"
    );
    assert_eq!(
        listed().await[0]["number"],
        3,
        "the draft, filed by a person, leads back to its cluster"
    );
}

#[tokio::test]
async fn the_outgoing_webhook_tells_of_new_and_regressed_clusters() {
    let (rig, receiver) = (
        Rig::with_history(Flavour::Github, "read").await,
        Fake::start(Flavour::Github).await,
    );
    let url = format!("{}/receiver/hidden-path", receiver.url);
    rig.act(
        Method::PUT,
        &rig.project_path("/webhook"),
        json!({"url": url, "secret": "signing"}),
    )
    .await;
    rig.world()
        .open_long_ago(&report("Total"))
        .close("completed")
        .milestone = Some("v1.2.0");
    rig.act(Method::POST, &rig.path("/import"), json!({})).await;
    rig.submit("Add", "v1.0.0").await;
    assert_eq!(
        receiver.world().requests.len(),
        0,
        "neither an import nor a known crash is news"
    );

    receiver.world().faults.push(Fault {
        when: "POST ",
        status: 503,
        ..Fault::default()
    });
    rig.open(&report("Remove")).await;
    rig.submit("Total", "v1.3.0").await;
    rig.submit("Total", "v1.3.0").await;
    let payloads: Vec<Value> = (receiver.world().requests.iter())
        .inspect(|it| {
            assert_eq!(
                it.headers["x-panicle-signature-256"],
                signature("signing", &it.body)
            )
        })
        .map(|request| serde_json::from_slice(&request.body).unwrap())
        .collect();
    let events: Vec<_> = payloads
        .iter()
        .map(|payload| payload["event"].as_str().unwrap())
        .collect();
    assert_eq!(events, ["cluster.new", "cluster.new", "cluster.regressed"]);
    assert_eq!(payloads[0], payloads[1], "a second attempt keeps the id");
    assert_eq!(
        payloads[2]["culprit"]["function"],
        "example.com/shop/cart.Total"
    );

    rig.act(
        Method::PUT,
        &rig.project_path("/webhook"),
        json!({"url": url, "format": "slack"}),
    )
    .await;
    rig.submit("Ship", "<!channel>").await;
    let slack: Value = serde_json::from_slice(&receiver.world().requests[3].body).unwrap();
    assert!(
        slack["text"]
            .as_str()
            .unwrap()
            .starts_with("*New crash* in `shop` `&lt;!channel&gt;`: Nil"),
        "{slack}"
    );
    assert!(
        !rig.server
            .get_json(&rig.project_path("/webhook"))
            .await
            .to_string()
            .contains("hidden-path")
    );
}
