//! The released version's crashes keep their clusters, and its decisions can be undone.

use reqwest::Method;
use serde_json::{Value, json};

use super::fixture::{Installation, answers};
use crate::decisions::undo;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::{OLDER_RULES, Sql};
use crate::harness::{Server, json as json_of, text};

/// Every report, as the released version gave it.
fn reports() -> Vec<Value> {
    let is_report = |(path, _): &(String, Value)| path.starts_with("/api/v1/reports/");
    let reports = answers().into_iter().filter(is_report);
    reports.map(|(_, report)| report).collect()
}

/// The crashes of a report that have a cluster.
fn placed(report: &Value) -> Vec<&Value> {
    let crashes = report["crashes"].as_array().unwrap().iter();
    crashes.filter(|it| it["cluster_id"].is_string()).collect()
}

fn clusters(report: &Value) -> Vec<&str> {
    let crashes = placed(report).into_iter();
    crashes.map(|crash| text(&crash["cluster_id"])).collect()
}

async fn send_again(server: &Server, report: &Value) -> Value {
    let body = match report["text"].as_str() {
        Some(text) => text.to_owned(),
        None => {
            let own_lines = format!(
                "SELECT source_text FROM crashes JOIN reports r ON r.id = report_id
                 WHERE r.public_id = '{}'",
                text(&report["id"])
            );
            let mut sql = Sql::connect(&server.database_url).await;
            sql.texts(&own_lines).await.join("\n")
        }
    };
    let request = server
        .request(Method::POST, "/api/v1/reports")
        .query(&[
            ("project", report["project"].as_str()),
            ("release", report["crashes"][0]["release"].as_str()),
        ])
        .header("prefer", "return=minimal");
    json_of(request.body(body).send().await.unwrap(), 201).await
}

async fn assert_crashes_keep_their_clusters(installation: &Installation) {
    let (_fake, server) = installation.serve().await;
    let mut known = 0;
    for report in reports().iter().filter(|it| !placed(it).is_empty()) {
        let path = format!("/api/v1/reports/{}", text(&report["id"]));
        let (stored, again) = (
            server.get_json(&path).await,
            send_again(&server, report).await,
        );
        let trace = report["text"].as_str().unwrap_or(&path);
        assert_eq!(clusters(&stored), clusters(report), "stored:\n{trace}");
        assert_eq!(clusters(&again), clusters(report), "sent again:\n{trace}");
        for crash in placed(&again) {
            assert_eq!(crash["verdict"], "known", "{trace}");
            known += 1;
        }
    }
    assert_eq!(known, 61);
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn known_crashes_land_in_their_old_clusters() {
    assert_crashes_keep_their_clusters(&Installation::from_dump().await).await;
}

#[tokio::test]
async fn known_crashes_land_in_their_old_clusters_after_regrouping() {
    let installation = Installation::from_backup().await;
    // The first run only finishes the one that was interrupted.
    installation.run(&["regroup"]).await;
    installation.run(&["regroup"]).await;
    assert_crashes_keep_their_clusters(&installation).await;
}

#[tokio::test]
async fn known_crashes_land_in_their_old_clusters_when_every_fingerprint_changes() {
    let installation = Installation::from_dump().await;
    let mut sql = Sql::connect(&installation.database_url).await;
    sql.execute(OLDER_RULES).await;
    assert_crashes_keep_their_clusters(&installation).await;
}

#[tokio::test]
async fn stored_merges_and_splits_can_be_undone() {
    let installation = Installation::from_dump().await;
    let latest_first = "SELECT public_id FROM events WHERE reversal IS NOT NULL AND NOT undone
                        GROUP BY 1 ORDER BY max(id) DESC";
    let mut sql = Sql::connect(&installation.database_url).await;
    let decisions = sql.texts(latest_first).await;
    let (_fake, server) = installation.serve().await;
    let cluster_counts = async || {
        let mut counts = Vec::new();
        for functions in ["'Ship', 'Label'", "'Total'", "'Tax'"] {
            let query = format!(
                "SELECT count(DISTINCT cluster_id) FROM groups
                 WHERE substring(culprit_function FROM '\\w+$') IN ({functions})
                   AND culprit_module = 'example.com/shop'"
            );
            let mut sql = Sql::connect(&server.database_url).await;
            counts.push(sql.number(&query).await);
        }
        counts
    };
    // A merge, a split by site, and a split of a group.
    assert_eq!(cluster_counts().await, [1, 2, 2]);
    for decision in decisions {
        undo(&server.admin(), &json!({"event_id": decision}), 200).await;
    }
    assert_eq!(cluster_counts().await, [2, 1, 1]);
    let kept_apart = "SELECT decision FROM separations GROUP BY 1 HAVING count(DISTINCT side) = 2";
    assert_eq!(sql.texts(kept_apart).await, [""; 0]);
    assert_counts_equal_a_recount(&server).await;
}
