//! The jobs that the released version queued still run, with the credentials that it sealed.

use reqwest::Method;
use ring::hmac;
use serde_json::Value;

use super::fixture::{Installation, credentials};
use crate::harness::sql::Sql;
use crate::harness::text;
use crate::trackers::fake::World;

fn signature(secret: &str, body: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    format!("sha256={}", hex::encode(hmac::sign(&key, body)))
}

/// Each outgoing webhook's event and function, sorted. Their signatures must be right.
fn notices(world: &World) -> Vec<String> {
    let mut notices = Vec::new();
    for request in &world.requests {
        if request.line == "POST /receiver" {
            let expected = signature(&credentials().signing_secret, &request.body);
            assert_eq!(request.headers["x-panicle-signature-256"], expected);
            let body: Value = serde_json::from_slice(&request.body).unwrap();
            let (event, function) = (&body["event"], &body["culprit"]["function"]);
            notices.push(format!("{} {}", text(event), text(function)));
        }
    }
    notices.sort();
    notices
}

async fn assert_stored_jobs_run(installation: Installation) {
    let (fake, server) = installation.serve().await;
    for _ in 1..=6 {
        fake.world().open_long_ago("The text does not matter.");
    }
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute("UPDATE jobs SET run_at = now() WHERE kind <> 'sync'")
        .await;
    sql.wait_for_jobs().await;
    assert_eq!(sql.texts("SELECT kind FROM jobs").await, ["sync"]);
    {
        let mut world = fake.world();
        assert!(world.answers(2)[0].contains("came back"));
        assert!(world.answers(5)[0].contains("#4"));
        assert!(world.count("GET /api/v3/repos/acme/shop/issues/3") > 0);
        assert!(world.issue(7).body.contains("gift.Wrap"));
        assert_eq!(
            notices(&world),
            [
                "cluster.new example.com/shop/gift.Wrap",
                // From the issue in the stored event.
                "cluster.new example.com/shop/search.Find",
                "cluster.regressed example.com/shop/auth.Login",
            ]
        );
    }

    sql.execute("UPDATE jobs SET run_at = now()").await;
    sql.wait_for_jobs().await;
    let tracker = server.get_json("/api/v1/trackers").await["trackers"][0].take();
    assert_eq!(tracker["sync"]["error"], Value::Null);
    assert!(!text(&tracker["polled_at"]).starts_with("2025-03-14"));

    let signed = signature(&credentials().webhook_secret, b"{}");
    let ping = server
        .anonymous(Method::POST, text(&tracker["webhook_path"]))
        .header("x-github-event", "ping")
        .header("x-hub-signature-256", signed);
    assert_eq!(ping.body("{}").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn the_jobs_in_the_backup_run() {
    assert_stored_jobs_run(Installation::from_backup().await).await;
}

#[tokio::test]
async fn the_jobs_in_the_dump_run() {
    assert_stored_jobs_run(Installation::from_dump().await).await;
}
