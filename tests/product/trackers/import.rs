//! Importing and polling.

use chrono::Utc;

use super::fake::{Fault, day};
use super::*;
use crate::harness::{panicle, run, scratch_dir};

/// Each set of duplicates, as issue numbers.
async fn duplicates(rig: &Rig) -> Value {
    let numbers = |set: &Value| -> Value {
        set["issues"]
            .as_array()
            .unwrap()
            .iter()
            .map(|issue| issue["number"].clone())
            .collect()
    };
    rig.view("/duplicates").await["duplicates"]
        .as_array()
        .unwrap()
        .iter()
        .map(numbers)
        .collect()
}

fn write_history(world: &mut World) {
    world
        .open_long_ago(&report("Add"))
        .close("completed")
        .milestone = Some("v1.2.0");
    world.open_long_ago(&report("Remove")).close("completed");
    world.open_long_ago(&report("Remove"));
    world.open_long_ago("Please add a dark theme.");
    world.open_long_ago(&report("Total")).close("duplicate");
    world
        .open_long_ago(&report("Empty"))
        .close("")
        .labels
        .push("wontfix".into());
    world.open_long_ago("It crashed. The log follows.");
    for body in [
        "Which version?",
        "The latest.",
        "Same here.",
        &report("Ship"),
    ] {
        let comment = world.comment(7, body);
        (comment.created_at, comment.updated_at) = (day(20), day(20));
    }
    world.open_long_ago(&report("Ship"));
}

#[tokio::test]
async fn backports_keep_every_fix_version() {
    let mut rig = Rig::start(Flavour::Github).await;
    for milestone in [Some("v1.4.0"), Some("v1.2.5"), None] {
        rig.world()
            .open_long_ago(&report("Add"))
            .close("completed")
            .milestone = milestone;
    }
    rig.connect("read").await;
    let fixes = vec!["v1.2.5".to_owned(), "v1.4.0".to_owned()];
    assert_eq!(
        rig.cluster("Add").await,
        Some(("resolved".into(), fixes, 3))
    );
}

#[tokio::test]
async fn an_import_reads_every_page_and_posts_nothing() {
    for flavour in FLAVOURS {
        let mut rig = Rig::start(flavour).await;
        write_history(&mut rig.world());
        if flavour == Flavour::Github {
            rig.world().open_long_ago(&report("InPull")).is_pull = true;
            rig.world().comment(9, &report("InPull"));
        } else {
            rig.world().comment(4, &report("Internal")).is_internal = true;
        }
        rig.connect("comment").await;
        rig.poll().await;

        let view = rig.view("").await;
        assert_eq!(
            (&view["issue_count"], &view["report_count"], &view["import"]),
            (&json!(8), &json!(7), &Value::Null)
        );
        assert_eq!(rig.world().writes(), 0);
        assert_eq!(
            duplicates(&rig).await,
            json!([[8, 7], [2, 3]]),
            "7 got its crash after 8 was opened"
        );
        assert_eq!(
            rig.cluster("Add").await,
            Some(("resolved".into(), vec!["v1.2.0".into()], 1))
        );
        for function in ["Remove", "Total", "Empty", "Ship"] {
            assert_eq!(rig.status(function).await, "open", "{function}");
        }
        let dates = "SELECT array_agg(extract(day FROM occurred_at AT TIME ZONE 'UTC')::int ORDER BY occurred_at)
                     FROM reports WHERE occurred_at < '2020-02-01'";
        let days: Vec<i32> = sqlx::query_scalar(dates)
            .fetch_one(&rig.pool)
            .await
            .unwrap();
        assert_eq!(days, [1, 2, 3, 5, 6, 8, 20]);
    }
}

#[tokio::test]
async fn an_import_waits_out_limits_and_errors() {
    for flavour in FLAVOURS {
        let mut rig = Rig::start(flavour).await;
        write_history(&mut rig.world());
        let reset = (Utc::now().timestamp() + 1).to_string();
        let spent = vec![
            ("x-ratelimit-remaining", "0".into()),
            ("x-ratelimit-reset", reset),
        ];
        rig.world().faults.extend([
            Fault {
                when: "page=2",
                status: 502,
                ..Fault::default()
            },
            Fault {
                when: "page=3",
                status: 403,
                headers: spent,
                ..Fault::default()
            },
            Fault {
                when: "page=3",
                status: 429,
                headers: vec![("retry-after", "1800".into())],
                ..Fault::default()
            },
        ]);
        rig.connect("read").await;

        let view = rig.view("").await;
        assert_eq!(view["import"]["issues_read"], 6);
        assert_eq!(view["sync"]["state"], "waiting");
        let paused_until: chrono::DateTime<Utc> =
            view["paused_until"].as_str().unwrap().parse().unwrap();
        assert!((1500..=1800).contains(&(paused_until - Utc::now()).num_seconds()));
        let calls = rig.world().requests.len();
        rig.poll().await;
        assert_eq!(
            rig.world().requests.len(),
            calls,
            "the pause holds for every job"
        );

        sqlx::query("UPDATE trackers SET paused_until = now()")
            .execute(&rig.pool)
            .await
            .unwrap();
        rig.server.restart().await;
        rig.poll().await;
        assert_eq!(rig.reports().await, 7);
        let is_poll = |line: &str| {
            line.contains("/issues?") && (line.contains("since=") || line.contains("_after="))
        };
        let polls = (rig.world().requests.iter())
            .filter(|it| is_poll(&it.line))
            .count();
        assert_eq!(
            rig.world().count("/issues?") - polls,
            3 + 3,
            "three pages and three faults, with no fresh start"
        );
    }
}

#[tokio::test]
async fn credentials_follow_no_link_or_redirect_to_another_server() {
    for flavour in FLAVOURS {
        let (mut rig, other) = (Rig::start(flavour).await, Fake::start(flavour).await);
        write_history(&mut rig.world());
        rig.world().link_origin = Some(other.url.clone());
        rig.connect("read").await;
        assert_eq!(rig.reports().await, 7);

        let redirect = |to| Fault {
            when: "/issues?",
            status: 301,
            headers: vec![("location", to)],
            is_late: false,
        };
        let root = if flavour == Flavour::Github {
            "repositories"
        } else {
            "projects"
        };
        let renamed = format!("{}/{root}/77/issues", rig.world().api_url());
        rig.world().faults.push(redirect(renamed));
        rig.poll().await;
        assert_eq!(rig.jobs().await, [] as [Value; 0]);

        rig.world()
            .faults
            .push(redirect(format!("{}/issues", other.url)));
        rig.poll().await;
        let job = rig.jobs().await.remove(0);
        assert_eq!(job["state"], "failed");
        assert!(
            job["error"].as_str().unwrap().contains("another host"),
            "{job}"
        );
        assert_eq!(other.world().requests.len(), 0);
    }
}

#[tokio::test]
async fn a_poll_answers_new_issues_and_takes_in_changes() {
    for flavour in FLAVOURS {
        let rig = Rig::with_history(flavour, "comment").await;
        rig.world().open(&report("Add"));
        rig.world().comment(1, &report("Remove"));
        rig.poll().await;
        assert!(rig.answer(2).contains("- #1 (open)"));
        assert_eq!(rig.crash_count("Remove").await, 1);

        rig.world().change(1).close("completed");
        rig.poll().await;
        rig.poll().await;
        assert!(rig.answer(2).contains("- #1 (closed as completed)"));
        assert_eq!((rig.reports().await, rig.world().writes()), (3, 2));
    }
}

#[tokio::test]
async fn a_full_listing_finds_what_was_deleted_unannounced() {
    for flavour in FLAVOURS {
        let mut rig = Rig::start(flavour).await;
        write_history(&mut rig.world());
        rig.connect("read").await;
        for (number, status) in [
            (1, 404),
            (2, 410),
            (3, if flavour == Flavour::Github { 301 } else { 404 }),
        ] {
            rig.world().issue(number).gone_with = Some(status);
        }
        rig.world().comments.clear();
        rig.poll().await;
        assert_eq!(rig.reports().await, 7);

        sqlx::query("UPDATE trackers SET listed_at = now() - interval '8 days'")
            .execute(&rig.pool)
            .await
            .unwrap();
        rig.poll().await;
        assert_eq!(rig.reports().await, 3);
        assert_eq!(
            (rig.cluster("Add").await, rig.cluster("Remove").await),
            (None, None)
        );
        assert_eq!(rig.crash_count("Ship").await, 1);
    }
}

#[tokio::test]
async fn losing_access_deletes_nothing() {
    let rig = Rig::with_history(Flavour::Github, "comment").await;
    let hidden = || Fault {
        when: "/repos/",
        status: 404,
        ..Fault::default()
    };
    rig.world().faults.extend([hidden(), hidden(), hidden()]);
    rig.open(&report("Add")).await;
    assert_eq!(rig.reports().await, 2);
    assert_eq!(rig.jobs().await[0]["state"], "failed");
}

#[tokio::test]
async fn the_command_imports_with_no_server_and_lists_duplicates() {
    let fake = Fake::start(Flavour::Gitlab).await;
    write_history(&mut fake.world());
    let (database, data_dir) = (crate::harness::new_database().await, scratch_dir());
    let import = async |token: &str| {
        let mut command = panicle();
        command.args([
            "import",
            "--kind",
            "gitlab",
            "--repository",
            REPOSITORY,
            "--api-url",
        ]);
        command
            .arg(fake.world().api_url())
            .env("PANICLE_TRACKER_TOKEN", token);
        run(command
            .env("PANICLE_DATABASE_URL", &database)
            .env("PANICLE_DATA_DIR", &data_dir))
        .await
    };
    let refused = import("wrong").await;
    assert!(
        refused.code == Some(2) && refused.stderr.contains("401"),
        "{refused:?}"
    );
    for _ in 0..2 {
        let done = import(TOKEN).await;
        assert!(
            done.stdout
                .contains("dereference in example.com/shop/cart.Remove"),
            "{done:?}"
        );
        assert!(
            done.stdout.contains("Issues: 8. Texts with a crash: 7."),
            "{done:?}"
        );
        assert!(
            done.stdout
                .contains("#2      closed as completed    Trouble"),
            "{done:?}"
        );
    }
}

#[tokio::test]
async fn the_command_reads_a_list_from_gh_and_connecting_goes_on_from_it() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world()
        .open_long_ago(&report("Add"))
        .close("completed")
        .milestone = Some("v1.2.0");
    rig.world().open_long_ago("See below.");
    let comment = rig.world().comment(2, &report("Add")).clone();
    let page = format!("{}/{REPOSITORY}/issues", rig.fake.url);
    let list = json!([
        {"number": 2, "title": "Again", "body": "See below.", "url": format!("{page}/2"), "state": "OPEN",
         "stateReason": "", "labels": [], "milestone": null, "createdAt": day(2), "updatedAt": day(2), "closedAt": null,
         "comments": [{"id": "IC_x", "body": comment.body, "createdAt": comment.created_at,
                       "url": format!("{page}/2#issuecomment-{}", comment.id)}]},
        {"number": 1, "title": "First", "body": report("Add"), "url": format!("{page}/1"), "state": "CLOSED",
         "stateReason": "COMPLETED", "labels": [{"name": "bug"}], "milestone": {"title": "v1.2.0"},
         "createdAt": day(1), "updatedAt": day(1), "closedAt": day(1), "comments": []},
    ]);
    let file = scratch_dir().join("issues.json");
    std::fs::write(&file, list.to_string()).unwrap();
    for _ in 0..2 {
        let done = run(rig
            .server
            .command()
            .args(["import", "--project", PROJECT])
            .arg(&file))
        .await;
        assert!(
            done.stdout
                .contains("Bugs with an open issue that duplicates another: 1."),
            "{done:?}"
        );
    }
    assert_eq!((rig.reports().await, rig.world().requests.len()), (2, 0));
    let done = run(rig
        .server
        .command()
        .args(["import", "--json", "--project", PROJECT])
        .arg(&file))
    .await;
    let printed: Value = serde_json::from_str(&done.stdout).unwrap();
    assert_eq!(
        json!([
            printed["issue_count"],
            printed["duplicates"][0]["issues"][1]["number"],
            printed["likely_fixed"]
        ]),
        json!([2, 2, []])
    );
    rig.connect("read").await;
    assert_eq!(rig.reports().await, 2);

    std::fs::write(&file, r#"[{"number": 1}]"#).unwrap();
    let refused = run(rig.server.command().arg("import").arg(&file)).await;
    assert!(
        refused.code == Some(2) && refused.stderr.contains("missing field `body`"),
        "{refused:?}"
    );
}
