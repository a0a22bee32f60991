//! Failing pages, and what listings cost.

use super::fake::{Fault, day};
use super::*;

const SECONDS_TO_NEXT_POLL: &str =
    "SELECT extract(epoch FROM run_at - now())::bigint FROM jobs WHERE kind = 'sync'";

#[tokio::test]
async fn a_page_that_keeps_failing_costs_only_the_issue_at_fault() {
    for flavour in FLAVOURS {
        let mut rig = Rig::start(flavour).await;
        rig.world().page_size = Some(4);
        for number in 1..=14 {
            rig.world()
                .open_long_ago(&report(&format!("Step{number}")))
                .breaks_listing = number == 7;
        }
        rig.connect("read").await;
        let view = rig.view("").await;
        assert_eq!(
            json!([view["report_count"], view["skipped_count"], view["import"]]),
            json!([13, 1, null])
        );
        assert!(
            rig.page("")
                .await
                .contains("failed to list, even one at a time: 1")
        );
        let world = rig.world();
        let single = world
            .requests
            .iter()
            .filter(|it| it.line.contains("per_page=1&") || it.line.ends_with("per_page=1"));
        assert_eq!(single.count(), 2, "the pages grow again");
    }
}

#[tokio::test]
async fn polls_go_on_while_an_import_rests() {
    let mut rig = Rig::start(Flavour::Github).await;
    for _ in 0..30 {
        rig.world().open_long_ago(&report("Add"));
    }
    rig.world().allowance = Some((1000, 103));
    rig.connect("comment").await;
    assert_eq!(rig.view("").await["import"]["issues_read"], 6);
    rig.world().open(&report("Add"));
    rig.poll().await;
    assert!(rig.answer(31).contains("still open in #1"));
    assert_eq!(rig.view("").await["import"]["issues_read"], 6);
}

#[tokio::test]
async fn idle_polls_cost_a_token_nothing() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    rig.poll().await;
    rig.world().allowance = Some((5000, 5000));
    for _ in 0..3 {
        rig.poll().await;
    }
    assert_eq!(rig.world().allowance, Some((5000, 5000)));
    assert!(rig.world().unchanged_count >= 9);
    rig.world().comment(1, &report("Remove"));
    rig.poll().await;
    assert_eq!(rig.crash_count("Remove").await, 1);
}

#[tokio::test]
async fn with_no_token_polls_slow_down_to_fit_sixty_requests_an_hour() {
    let server = Server::start().await;
    let (pool, fake) = (server.pool().await, Fake::start(Flavour::Github).await);
    fake.world().allows_anonymous = true;
    fake.world().allowance = Some((60, 60));
    let mut rig = Rig {
        server,
        pool,
        fake,
        flavour: Flavour::Github,
        tracker: Value::Null,
    };
    let mut connection = rig.connection("read");
    connection["token"] = Value::Null;
    rig.begin(&connection).await;
    rig.settle().await;
    let before = rig.world().requests.len();
    rig.poll().await;
    let cost = (rig.world().requests.len() - before) as i64;
    let wait = number(&rig.pool, SECONDS_TO_NEXT_POLL).await;
    assert!(
        (20..=30).contains(&(3600 * cost / wait)),
        "{cost} requests every {wait} s"
    );
}

#[tokio::test]
async fn a_secondary_limit_pauses_all_with_that_token_for_longer_each_time() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    let mut connection = rig.connection("read");
    connection["project"] = json!("neighbour");
    json(
        rig.server.post_json("/api/v1/trackers", &connection).await,
        201,
    )
    .await;
    rig.settle().await;
    let shortest_pause = "SELECT coalesce(min(extract(epoch FROM coalesce(paused_until, now()) - now())), 0)::bigint FROM trackers";
    for seconds in [60, 120, 240] {
        rig.world().faults.push(Fault {
            when: "GET ",
            status: 429,
            ..Fault::default()
        });
        rig.poll().await;
        let pause = number(&rig.pool, shortest_pause).await;
        assert!((seconds / 2 + 1..=seconds).contains(&pause), "{pause}");
        rig.sql("UPDATE trackers SET paused_until = now()").await;
    }
}

#[tokio::test]
async fn gitlabs_weekly_listing_reads_only_threads_that_changed() {
    let mut rig = Rig::start(Flavour::Gitlab).await;
    for (number, function) in [(1, "Add"), (2, "Remove")] {
        let mut world = rig.world();
        world.open_long_ago("See below.");
        world.comment(number, "Which log?");
        world.comment(number, &report(function));
        world.issue(number).updated_at = day(number);
    }
    rig.connect("read").await;
    rig.world().comments.pop();
    rig.audit().await;
    assert_eq!(
        (
            rig.crash_count("Add").await,
            rig.crash_count("Remove").await
        ),
        (1, 0)
    );
    let world = rig.world();
    assert_eq!(
        (
            world.count("/issues/1/notes"),
            world.count("/issues/2/notes")
        ),
        (1, 2)
    );
    assert_eq!(world.count("pagination=keyset"), 2);
}
