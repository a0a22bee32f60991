//! What a comment says, case by case.

use super::fake::day;
use super::*;
use crate::harness::shop::{self, CART};

#[tokio::test]
async fn the_stated_version_decides_between_an_upgrade_and_a_regression() {
    for flavour in FLAVOURS {
        let rig = Rig::with_fix(flavour).await;
        let older = rig.open(&report_from("1.1.0", "Add")).await;
        assert!(
            rig.answer(older)
                .contains("Fixed in `v1.2.0`: please upgrade. This report is from `1.1.0`.")
        );
        assert_eq!(rig.world().issue(older).labels, ["duplicate"]);
        assert!(rig.world().answers(1).is_empty());

        let newer = rig.open(&report_from("v1.2.0", "Add")).await;
        let again = rig.open(&report_from("v1.3.0", "Add")).await;
        rig.poll().await;
        for number in [newer, again] {
            assert!(
                rig.answer(number)
                    .contains("This looks like a regression. The crash was fixed in `v1.2.0`")
            );
            assert_eq!(rig.world().issue(number).labels, ["regression"]);
        }
        assert!(
            rig.answer(1)
                .ends_with("This crash seems to be back: #3 reports it from `v1.2.0`.")
        );
        assert!(rig.answer(older).contains("upgrading may not help"));
        assert_eq!(rig.status("Add").await, "regressed");

        let said = rig.answer(newer);
        rig.world().change(newer).close("completed").milestone = Some("v1.4.0");
        rig.announce("closed", newer).await;
        assert_eq!(rig.answer(newer), said, "a closed issue's comment stays");
    }
}

#[tokio::test]
async fn with_no_version_it_asks_and_takes_the_authors_reply() {
    for flavour in FLAVOURS {
        let rig = Rig::with_fix(flavour).await;
        let number = rig.open(&report("Add")).await;
        rig.world().comment(number, "v1.3.0").is_by_stranger = true;
        rig.poll().await;
        assert!(
            rig.answer(number)
                .contains("Fixed in `v1.2.0`. Which version is this?")
        );
        assert!(
            rig.world().issue(number).labels.is_empty(),
            "it may be a regression"
        );

        rig.comment(number, "I'm on 1.1.0.").await;
        assert!(
            rig.answer(number)
                .contains("please upgrade. This report is from `1.1.0`")
        );
        assert_eq!(rig.world().issue(number).labels, ["duplicate"]);

        rig.world().change(number).title = Some("[1.3.0] It crashes");
        rig.announce("edited", number).await;
        assert!(rig.answer(number).contains("looks like a regression"));
        assert_eq!(rig.world().issue(number).labels, ["regression"]);
        assert_eq!(rig.crash_count("Add").await, 2);
    }
}

#[tokio::test]
async fn a_fixed_issue_that_has_our_comment_gets_a_new_one() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    let fixed = rig.open(&report("Add")).await;
    rig.world().change(1).close("duplicate");
    rig.world().change(fixed).close("completed").milestone = Some("v1.2.0");
    rig.poll().await;
    let lost = fake::Fault {
        when: "/issues/2/comments",
        status: 502,
        is_late: true,
        ..Default::default()
    };
    rig.world().faults.push(lost);
    rig.open(&report_from("v1.2.1", "Add")).await;
    let answers = rig.world().answers(fixed);
    assert!(
        answers.len() == 2 && answers[1].contains("#3 reports it"),
        "{answers:?}"
    );
}

#[tokio::test]
async fn a_closing_with_no_version_claims_no_regression() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world()
        .open_long_ago(&report_from("1.0.0", "Add"))
        .close("completed");
    rig.connect("comment").await;
    let number = rig.open(&report_from("1.0.1", "Add")).await;
    assert!(
        rig.answer(number)
            .contains("marked as fixed on 2020-01-01. Please try")
    );
    assert!(rig.world().answers(1).is_empty());
}

#[tokio::test]
async fn the_original_is_where_the_crash_was_reported_first() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world().open_long_ago("An old wish.");
    rig.world().open_long_ago(&report("Add"));
    {
        let mut world = rig.world();
        let comment = world.comment(1, &report("Add"));
        (comment.created_at, comment.updated_at) = (day(20), day(20));
    }
    rig.connect("comment").await;
    rig.act(
        Method::PATCH,
        &rig.project_path(""),
        json!({"is_public": true}),
    )
    .await;
    let answer = rig.answer(rig.open(&report("Add")).await);
    assert!(
        answer.contains("still open in #2") && answer.contains("- #2 (open)\n- #1 (open)"),
        "{answer}"
    );
    assert!(answer.contains("[Details in panicle](http://panicle.test/clusters/"));
}

#[tokio::test]
async fn a_bare_message_is_asked_for_its_trace_if_the_owner_wishes() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    let message = "panic: runtime error: invalid memory address or nil pointer dereference";
    rig.open(message).await;
    assert_eq!(rig.world().writes(), 0);
    rig.change(json!({"asks_for_trace": true})).await;
    let number = rig.open(message).await;
    assert!(rig.answer(number).contains("Please add the whole output"));
    rig.comment(number, &report("Add")).await;
    assert!(
        rig.answer(number).contains("still open in #1")
            && !rig.answer(number).contains("whole output")
    );
}

async fn with_source() -> Rig {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.connect("comment").await;
    let (mut history, fixed) = (shop::history(), shop::moved_down(&shop::guarded(CART), 20));
    history
        .commit(shop::FIX, &[("cart/cart.go", &fixed)])
        .tag("v1.0.1");
    rig.server
        .attach(PROJECT, &shop::repository(&history))
        .await;
    rig
}

#[tokio::test]
async fn a_likely_fix_is_named_only_where_the_code_is_public_and_the_owner_wishes() {
    let rig = with_source().await;
    let number = rig.open(&shop::crash(CART)).await;
    assert_eq!(rig.world().writes(), 0);

    rig.act(
        Method::PATCH,
        &rig.project_path(""),
        json!({"is_code_public": true}),
    )
    .await;
    let second = rig.open(&shop::crash(CART)).await;
    let posted = (rig.world().requests.iter())
        .rfind(|it| it.line.ends_with("/issues/2/comments"))
        .unwrap()
        .body
        .clone();
    assert!(String::from_utf8_lossy(&posted).contains("**Likely fixed** in `v1.0.1` by"));
    assert!(rig.answer(second).contains(shop::FIX));

    rig.change(json!({"says_likely_fixed": false})).await;
    rig.poll().await;
    let said = [number, second].map(|it| rig.world().answers(it)).concat();
    assert!(said.iter().all(|it| !it.contains("Likely")), "{said:?}");
}

#[tokio::test]
async fn a_version_that_the_lines_do_not_fit_raises_no_alarm() {
    let rig = with_source().await;
    rig.world()
        .open_long_ago(&shop::crash(CART))
        .close("completed")
        .milestone = Some("v1.0.1");
    rig.import_again().await;
    let text = format!("Version: v1.0.1\n\n{}", shop::crash(CART));
    let number = rig.open(&text).await;
    let answer = rig.answer(number);
    assert!(
        answer.contains("please upgrade. This report is from an older version, going by"),
        "{answer}"
    );
    assert_eq!(
        (rig.status("Total").await.as_str(), rig.world().writes()),
        ("resolved", 1)
    );

    let check = async |text: &str| {
        let request = rig
            .server
            .request(Method::POST, &format!("/api/v1/match?project={PROJECT}"));
        let crash = json(request.body(text.to_owned()).send().await.unwrap(), 200).await["crashes"]
            [0]
        .take();
        json!([crash["release"], crash["release_origin"]])
    };
    assert_eq!(check(&text).await, json!(["v1.0.0", "inferred"]));
    assert_eq!(
        check(&text.replace("v1.0.1", "1.0.0")).await,
        json!(["1.0.0", "stated"])
    );

    let regrouped = crate::harness::run(rig.server.command().arg("regroup")).await;
    assert_eq!(regrouped.code, Some(0), "{regrouped:?}");
    let stated = "SELECT count(release) FROM crashes";
    assert_eq!(
        super::number(&rig.pool, stated).await,
        0,
        "regrouping keeps the doubt"
    );
}

#[tokio::test]
async fn an_owners_pattern_finds_the_version() {
    let rig = Rig::with_fix(Flavour::Github).await;
    let rules = rig.project_path("/rules");
    json(
        rig.call(Method::PUT, &rules, json!({"release_patterns": ["("]}))
            .await,
        422,
    )
    .await;
    rig.act(
        Method::PUT,
        &rules,
        json!({"release_patterns": [r"^Gadget/(\S+)"]}),
    )
    .await;
    let number = rig.open(&format!("Gadget/1.1.7\n{}", report("Add"))).await;
    assert!(rig.answer(number).contains("This report is from `1.1.7`"));
}
