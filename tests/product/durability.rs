//! No acknowledged report is lost and no count drifts, whatever is killed.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill};
use reqwest::Method;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{nil_dereference, nil_dereference_via};
use crate::harness::{Server, eventually, postmaster_pid};

const CLIENTS: usize = 8;
const REPORTS_BETWEEN_KILLS: usize = 60;

/// Clients that submit without pause, and note each report that the server acknowledged.
#[derive(Default)]
struct Load {
    clients: JoinSet<()>,
    acknowledged: Arc<Mutex<Vec<Value>>>,
    refusals: Arc<Mutex<HashSet<u16>>>,
}

impl Load {
    fn aim_at(&mut self, server: &Server) {
        self.clients.abort_all();
        for client in 0..CLIENTS {
            let path = format!(
                "/api/v1/reports?project=shop{}&release=v1.{client}.0",
                client % 2
            );
            let request = server.request(Method::POST, &path);
            let (acknowledged, refusals) = (self.acknowledged.clone(), self.refusals.clone());
            self.clients.spawn(async move {
                for round in 0.. {
                    // Some crashes are known, and some keep making new groups.
                    let bug = if round % 3 == 0 {
                        client * 1000 + round
                    } else {
                        round % 5
                    };
                    let text = nil_dereference(&format!("price{bug}Of"));
                    let Ok(response) = request.try_clone().unwrap().body(text).send().await else {
                        return;
                    };
                    if response.status() != 201 {
                        refusals.lock().unwrap().insert(response.status().as_u16());
                    } else if let Ok(report) = response.json().await {
                        acknowledged.lock().unwrap().push(report);
                    }
                }
            });
        }
    }

    async fn make_progress(&self) {
        let so_far = || self.acknowledged.lock().unwrap().len();
        let goal = so_far() + REPORTS_BETWEEN_KILLS;
        eventually("more reports are acknowledged", async || so_far() >= goal).await;
    }

    async fn assert_nothing_lost(mut self, server: &Server) {
        self.clients.shutdown().await;
        let acknowledged = self.acknowledged.lock().unwrap().clone();
        for report in acknowledged {
            let path = format!("/api/v1/reports/{}", report["id"].as_str().unwrap());
            let stored = server.get_json(&path).await;
            assert_eq!(stored["text"], report["text"]);
            assert_eq!(stored["crashes"][0]["id"], report["crashes"][0]["id"]);
            assert!(stored["crashes"][0]["cluster_id"].is_string(), "{stored}");
        }
        assert_counts_equal_a_recount(server).await;
        let refusals = self.refusals.lock().unwrap();
        assert!(refusals.iter().all(|&status| status == 503), "{refusals:?}");
    }
}

#[tokio::test]
async fn killing_the_server_under_load_loses_nothing() {
    let mut server = Server::builder().embedded().start().await;
    let mut load = Load::default();
    for also_postgres in [false, true, false] {
        load.aim_at(&server);
        load.make_progress().await;
        server.signal(Signal::SIGKILL);
        if also_postgres {
            kill(postmaster_pid(&server.data_dir).unwrap(), Signal::SIGKILL).unwrap();
        }
        server.restart().await;
    }
    load.assert_nothing_lost(&server).await;
}

#[tokio::test]
async fn killing_postgres_under_load_loses_nothing() {
    let server = Server::builder().embedded().start().await;
    let mut load = Load::default();
    load.aim_at(&server);
    // SIGQUIT ends every worker at once, mid-transaction and with no checkpoint.
    for (round, signal) in [Signal::SIGKILL, Signal::SIGQUIT, Signal::SIGKILL]
        .into_iter()
        .enumerate()
    {
        load.make_progress().await;
        kill(postmaster_pid(&server.data_dir).unwrap(), signal).unwrap();
        eventually("PostgreSQL is started again", async || {
            server.log().matches("PostgreSQL is running again").count() > round
        })
        .await;
    }
    load.make_progress().await;
    load.assert_nothing_lost(&server).await;
}

#[tokio::test]
async fn answers_503_while_the_database_is_down_and_then_recovers() {
    let mut database = Server::builder().embedded().start().await;
    let server = database.start_another().await;
    let text = nil_dereference("total");
    server.submit("shop", &text).await;

    database.terminate().await;
    let request = server.request(Method::POST, "/api/v1/reports?project=shop");
    let refused = request.body(text.clone()).send().await.unwrap();
    assert_eq!(refused.status(), 503);
    assert!(refused.headers().contains_key("retry-after"));
    assert!(refused.text().await.unwrap().contains("database"));
    assert_eq!(server.get("/readyz").await.status(), 503);
    assert_eq!(server.get("/healthz").await.status(), 200);

    database.restart().await;
    server.wait_until_ready().await;
    let report = server.submit("shop", &text).await;
    assert_eq!(report["crashes"][0]["verdict"], "known");
}

#[tokio::test]
async fn connections_that_break_together_cost_one_request_at_most() {
    let server = Server::start().await;
    let text = nil_dereference("total");
    let own = server.pool().await;
    join_all((0..CLIENTS).map(|_| server.submit("shop", &text))).await;

    let end_all = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name LIKE 'panicle%'";
    let ended = sqlx::query(end_all).execute(&own).await.unwrap();
    assert!(ended.rows_affected() > 1);
    let mut statuses = Vec::new();
    for _ in 0..CLIENTS {
        let request = server.request(Method::POST, "/api/v1/reports?project=shop");
        statuses.push(request.body(text.clone()).send().await.unwrap().status());
    }
    statuses.retain(|&status| status != 201);
    assert!(statuses.is_empty() || statuses == [503], "{statuses:?}");
}

#[tokio::test]
async fn sigterm_finishes_a_request_in_flight() {
    let mut server = Server::builder().embedded().start().await;
    let address = server.url.trim_start_matches("http://").to_owned();
    let text = nil_dereference("total");
    let head = format!(
        "POST /api/v1/reports?project=shop HTTP/1.1\r\nHost: {address}\r\n\
         Authorization: Bearer {}\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        server.admin_token,
        text.len()
    );
    let mut connection = TcpStream::connect(&address).await.unwrap();
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut go_on = [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()];
    connection.read_exact(&mut go_on).await.unwrap();

    server.signal(Signal::SIGTERM);
    eventually("the server stops listening", async || {
        TcpStream::connect(&address).await.is_err()
    })
    .await;
    connection.write_all(text.as_bytes()).await.unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    assert!(server.exited().await.success());
    assert_eq!(postmaster_pid(&server.data_dir), None);

    server.restart().await;
    assert_eq!(count(&server, "SELECT FROM reports").await, 1);
}

/// Submits 64 texts at once, half to each of two servers, and returns their crashes.
async fn race(text_of: impl Fn(usize) -> String) -> Vec<Value> {
    let first = Server::start().await;
    let second = first.start_another().await;
    let servers = [&first, &second];
    let texts: Vec<String> = (0..64).map(text_of).collect();
    let submissions =
        (texts.iter().enumerate()).map(|(n, text)| servers[n % 2].submit("shop", text));
    let reports = join_all(submissions).await;

    assert_eq!(count(&first, "SELECT FROM clusters").await, 1);
    let full = "SELECT FROM cluster_projects WHERE crash_count = 64";
    assert_eq!(count(&first, full).await, 1);
    assert_counts_equal_a_recount(&first).await;
    let crashes: Vec<Value> = reports.iter().map(|r| r["crashes"][0].clone()).collect();
    assert_eq!(distinct(&crashes, "cluster_id"), 1);
    let new = crashes.iter().filter(|crash| crash["verdict"] == "new");
    assert_eq!(new.count(), 1);
    crashes
}

fn distinct(crashes: &[Value], field: &str) -> usize {
    let values = crashes.iter().map(|crash| crash[field].as_str().unwrap());
    values.collect::<HashSet<_>>().len()
}

#[tokio::test]
async fn one_new_crash_sent_to_two_servers_at_once_makes_one_cluster() {
    let crashes = race(|_| nil_dereference("total")).await;
    assert_eq!(distinct(&crashes, "fingerprint"), 1);
}

#[tokio::test]
async fn two_variants_of_one_bug_sent_at_once_make_one_cluster() {
    let crashes = race(|n| nil_dereference_via("total", ["serve", "replay"][n / 2 % 2])).await;
    assert_eq!(distinct(&crashes, "fingerprint"), 2);
}

#[tokio::test]
async fn a_stalled_client_cannot_hold_up_the_shutdown() {
    let builder = Server::builder().env("PANICLE_REQUEST_TIMEOUT", "2");
    let mut server = builder.start().await;
    let address = server.url.trim_start_matches("http://");
    let mut stalled = TcpStream::connect(address).await.unwrap();
    stalled.write_all(b"GET /hea").await.unwrap();
    // By the time this is answered, the server has taken up the earlier connection.
    server.get("/readyz").await;
    assert!(server.terminate().await.success());
}
