//! The server recovers by itself when its connections go silent, as after a failover.

use reqwest::Method;
use serde_json::json;

use super::proxy::Proxy;
use super::{report, status, store, wait_for_a_lock_waiter};
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::{index_fault, nil_dereference};
use crate::harness::{Server, eventually, new_database};
use crate::trackers::fake::{Fake, Flavour};

/// A server behind a proxy. Each new cluster makes a job that calls `receiver`.
struct Setup {
    server: Server,
    proxy: Proxy,
    receiver: Fake,
    /// Not through the proxy.
    sql: Sql,
}

impl Setup {
    async fn start() -> Self {
        let database_url = new_database().await;
        let proxy = Proxy::start(&database_url).await;
        let receiver = Fake::start(Flavour::Github).await;
        let server = Server::builder()
            .database_url(&proxy.database_url)
            .env("PANICLE_REQUEST_TIMEOUT", "8")
            .start()
            .await;
        store(&server, &nil_dereference("total")).await;
        let path = server.project_path("shop").await + "/webhook";
        let webhook = json!({"url": format!("{}/receiver", receiver.url)});
        server.admin().send(Method::PUT, &path, webhook, 200).await;
        Self {
            server,
            proxy,
            receiver,
            sql: Sql::connect(&database_url).await,
        }
    }

    async fn assert_recovers(&self) {
        eventually("a report is stored again", async || {
            let status = status(report(&self.server, &index_fault("afterwards"))).await;
            assert!([201, 503].contains(&status), "{status}");
            status == 201
        })
        .await;
        eventually("a job runs again", async || {
            let world = self.receiver.world();
            (world.requests.iter())
                .any(|request| String::from_utf8_lossy(&request.body).contains("afterwards"))
        })
        .await;
        self.server.wait_until_ready().await;
        assert_counts_equal_a_recount(&self.server).await;
    }
}

#[tokio::test]
async fn connections_go_silent_between_writes() {
    let setup = Setup::start().await;
    // Just used, so that the server has no cause to doubt them.
    store(&setup.server, &nil_dereference("total")).await;
    setup.proxy.silence_open_connections();
    setup.assert_recovers().await;
}

#[tokio::test]
async fn connections_go_silent_in_the_middle_of_a_write() {
    let mut setup = Setup::start().await;
    let sql = &mut setup.sql;
    let mut observer = Sql::connect(&setup.server.database_url).await;
    sql.execute("BEGIN; LOCK crashes IN EXCLUSIVE MODE").await;
    let interrupted = tokio::spawn(status(report(&setup.server, &nil_dereference("refund"))));
    wait_for_a_lock_waiter(&mut observer).await;
    setup.proxy.silence_open_connections();
    // PostgreSQL's end of the lost connection is left inside a transaction, with the write lock.
    sql.execute("COMMIT").await;

    assert!([201, 503].contains(&interrupted.await.unwrap()));
    setup.assert_recovers().await;
}
