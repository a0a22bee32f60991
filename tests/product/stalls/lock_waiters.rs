//! While reports wait for the write lock, everything that needs no such lock goes on.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{LOCK, LOCK_WAITERS, UNLOCK, padded, report, status, store, wait_for_a_lock_waiter};
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Server, eventually, text};
use crate::trackers::fake::{Fake, Flavour, REPOSITORY, TOKEN};

/// Too large to be committed in a batch with others.
const LARGE_BYTES: usize = 290_000;

/// A server with one report, and the connection that holds its write lock.
async fn locked_server() -> (Server, Sql) {
    let builder = Server::builder().env("PANICLE_REQUEST_TIMEOUT", "120");
    let server = builder.start().await;
    store(&server, &nil_dereference("total")).await;
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute(LOCK).await;
    (server, sql)
}

fn large_report() -> String {
    padded(&nil_dereference("total"), LARGE_BYTES)
}

async fn statuses(requests: Vec<JoinHandle<u16>>) -> Vec<u16> {
    let statuses = join_all(requests).await.into_iter();
    statuses.map(Result::unwrap).collect()
}

#[tokio::test]
async fn waiting_reports_leave_connections_for_readers() {
    let (server, mut sql) = locked_server().await;
    let send = |_| tokio::spawn(status(report(&server, &large_report())));
    let waiting: Vec<_> = (0..20).map(send).collect();
    wait_for_a_lock_waiter(&mut sql).await;

    // Nothing shows when the last report has been read and begins to wait, so look for a while.
    let end = Instant::now() + Duration::from_secs(5);
    while Instant::now() < end {
        for path in ["/readyz", "/clusters", "/api/v1/reports"] {
            assert_eq!(server.get(path).await.status(), 200, "{path}");
        }
        let waiters = sql.number(LOCK_WAITERS).await;
        assert!(waiters <= 4, "{waiters} connections wait for the lock");
        sleep(Duration::from_millis(200)).await;
    }
    assert!(!waiting.iter().any(JoinHandle::is_finished));

    sql.execute(UNLOCK).await;
    assert_eq!(statuses(waiting).await, [201; 20]);
    assert_eq!(sql.number("SELECT count(*) FROM reports").await, 21);
    assert_counts_equal_a_recount(&server).await;
}

async fn manage_a_user(server: &Server) {
    server.user("someone", &[("shop", "triager")]).await;
    server.user("keeper", &[]).await;
    let (admin, users) = (server.admin(), server.get_json("/api/v1/users").await);
    let mut path = String::new();
    // Both, since the last administrator cannot be deleted.
    for user in users["users"].as_array().unwrap() {
        path = format!("/api/v1/users/{}", text(&user["id"]));
        let promotion = json!({"is_admin": true});
        admin.send(Method::PATCH, &path, promotion, 200).await;
    }
    assert_eq!(admin.delete(&path).await, 204);
}

async fn manage_a_tracker(server: &Server, fake: &Fake) {
    let connection = json!({
        "project": "shop", "kind": "github", "api_url": fake.world().api_url(),
        "repository": REPOSITORY, "token": TOKEN,
    });
    let admin = server.admin();
    let tracker = admin.post("/api/v1/trackers", connection, 201).await;
    let path = format!("/api/v1/trackers/{}", text(&tracker["id"]));
    let change = json!({"mode": "comment", "posts_per_hour": 5});
    admin.send(Method::PATCH, &path, change, 200).await;
}

#[tokio::test]
async fn accounts_and_tracker_settings_do_not_wait_for_the_lock() {
    let fake = Fake::start(Flavour::Github).await;
    let (server, mut sql) = locked_server().await;
    let waiting = [large_report(), nil_dereference("refund")]
        .map(|text| tokio::spawn(status(report(&server, &text))));
    wait_for_a_lock_waiter(&mut sql).await;

    let patience = Duration::from_secs(40);
    let (user, tracker) = tokio::join!(
        timeout(patience, manage_a_user(&server)),
        timeout(patience, manage_a_tracker(&server, &fake)),
    );
    assert_eq!((user, tracker), (Ok(()), Ok(())));

    sql.execute(UNLOCK).await;
    assert_eq!(statuses(waiting.into()).await, [201; 2]);
}

#[tokio::test]
async fn of_a_large_and_a_small_report_with_one_idempotency_key_one_is_stored() {
    let (server, mut sql) = locked_server().await;
    let (large, small) = (large_report(), nil_dereference("total"));
    for (key, first, second) in [("a", &small, &large), ("b", &large, &small)] {
        let send = |text| {
            let request = report(&server, text).header("idempotency-key", key);
            tokio::spawn(status(request))
        };
        let first = send(first);
        wait_for_a_lock_waiter(&mut sql).await;
        let second = send(second);
        // The second may wait inside the server, where nothing shows it.
        let end = Instant::now() + Duration::from_secs(2);
        while Instant::now() < end && sql.number(LOCK_WAITERS).await < 2 {
            sleep(Duration::from_millis(25)).await;
        }
        sql.execute(UNLOCK).await;

        let mut statuses = statuses(vec![first, second]).await;
        statuses.sort_unstable();
        assert_eq!(statuses, [201, 422]);
        sql.execute(LOCK).await;
    }
    assert_eq!(sql.number("SELECT count(*) FROM reports").await, 3);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn a_waiting_report_does_not_hold_up_the_deletion_of_its_project() {
    let (server, mut sql) = locked_server().await;
    let trace = nil_dereference("total");
    let to_blog = server.request(Method::POST, "/api/v1/reports?project=blog");
    let to_blog = tokio::spawn(status(to_blog.body(trace.clone())));
    // The waiter may be one of the server's chores, so it does not show that the report has arrived.
    let blogs = "SELECT count(*) FROM projects WHERE name = 'blog'";
    eventually("the report has made its project", async || {
        sql.number(blogs).await == 1
    })
    .await;
    wait_for_a_lock_waiter(&mut sql).await;
    let to_shop = tokio::spawn(status(report(&server, &trace)));

    sql.execute("SET lock_timeout = '20s'; DELETE FROM projects WHERE name = 'blog'")
        .await;
    sql.execute(UNLOCK).await;
    assert_eq!(statuses(vec![to_blog, to_shop]).await, [409, 201]);
    assert_eq!(sql.number("SELECT count(*) FROM reports").await, 2);
    assert_counts_equal_a_recount(&server).await;
}
