//! PostgreSQL's work grows in step with the number of crashes, however they come.

use super::store;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::{OLDER_RULES, Sql};
use crate::harness::traces::nil_dereference_via;
use crate::harness::{Server, eventually, run};

const CLUSTERS: &str = "SELECT count(DISTINCT cluster_id) FROM groups";

/// Counts the rows and index entries that PostgreSQL reads for one server.
struct Meter {
    server: Server,
    sql: Sql,
}

impl Meter {
    async fn start() -> Self {
        let mut server = Server::start().await;
        server.terminate().await;
        let mut sql = Sql::connect(&server.database_url).await;
        // Scanning these small tables would be a good plan, but not for large ones. And plans must
        // not change because autovacuum happened to come by.
        let queries = "
            SELECT format('ALTER DATABASE %I SET enable_seqscan = off', current_database())
            UNION ALL
            SELECT format('ALTER TABLE %I SET (autovacuum_enabled = false)', relname) FROM pg_stat_user_tables";
        let statements = sql.texts(queries).await.join(";");
        sql.execute(&statements).await;
        server.restart().await;
        Self { server, sql }
    }

    /// Stops the server, since a connection may hold back its counts until it ends.
    async fn total(&mut self) -> i64 {
        self.server.terminate().await;
        let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                      AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
        eventually("the other connections have ended", async || {
            self.sql.number(others).await == 0
        })
        .await;
        let total = "SELECT ((SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
                     + (SELECT sum(idx_scan + idx_tup_read) FROM pg_stat_user_indexes))::bigint";
        self.sql.number(total).await
    }

    /// Asks on a connection that ends at once, so that no later measurement gets its counts.
    async fn number(&self, query: &str) -> i64 {
        let mut sql = Sql::connect(&self.server.database_url).await;
        sql.number(query).await
    }

    async fn rows_read_by(&mut self, work: impl AsyncFnOnce(&Server)) -> i64 {
        let before = self.total().await;
        self.server.restart().await;
        work(&self.server).await;
        let rows = self.total().await - before;
        assert!(rows > 0, "PostgreSQL keeps no statistics");
        rows
    }
}

/// Variants of one bug.
fn variants(count: i64) -> Vec<String> {
    let variant = |number| nil_dereference_via("total", &format!("route{number}"));
    (0..count).map(variant).collect()
}

/// Crashes that have nothing in common, so that placing one reads next to nothing.
fn unrelated_crashes(count: i64) -> Vec<String> {
    let crash = |number| {
        format!(
            "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\n\
             example.com/shop/part{number}.Step{number}()\n\t/src/shop/part{number}/step{number}.go:9 +0x1d\n"
        )
    };
    (0..count).map(crash).collect()
}

async fn store_singly(server: &Server, traces: &[String]) {
    for trace in traces {
        store(server, trace).await;
    }
}

async fn assert_one_report_costs_like_single_ones(traces: Vec<String>, clusters: i64) {
    let mut rows = Vec::new();
    for reports in [traces.clone(), vec![traces.join("\n")]] {
        let mut meter = Meter::start().await;
        let storing = async |server: &Server| store_singly(server, &reports).await;
        rows.push(meter.rows_read_by(storing).await);
        let groups = meter.number("SELECT count(*) FROM groups").await;
        assert_eq!(groups, traces.len() as i64);
        assert_eq!(meter.number(CLUSTERS).await, clusters);
        assert_counts_equal_a_recount(&meter.server).await;
    }
    let (singly, together) = (rows[0], rows[1]);
    assert!(
        2 * together <= 3 * singly,
        "{together} rows for one report, and {singly} for single ones"
    );
}

#[tokio::test]
async fn a_report_of_many_unrelated_crashes_costs_like_single_ones() {
    assert_one_report_costs_like_single_ones(unrelated_crashes(100), 100).await;
}

#[tokio::test]
async fn a_report_of_many_variants_costs_like_single_ones() {
    assert_one_report_costs_like_single_ones(variants(40), 1).await;
}

async fn one_cluster_of(count: i64) -> Meter {
    let meter = Meter::start().await;
    store_singly(&meter.server, &variants(count)).await;
    meter
}

#[track_caller]
fn assert_grows_in_step(counts: [i64; 2], rows: &[i64]) {
    assert!(
        2 * rows[1] * counts[0] <= 3 * rows[0] * counts[1],
        "{rows:?} rows for {counts:?} variants"
    );
}

#[tokio::test]
async fn deleting_a_project_grows_in_step_with_its_variants() {
    let (counts, mut rows) = ([20, 80], Vec::new());
    for count in counts {
        let mut meter = one_cluster_of(count).await;
        let deleting = async |server: &Server| {
            let path = server.project_path("shop").await;
            assert!((200..300).contains(&server.admin().delete(&path).await));
            let mut sql = Sql::connect(&server.database_url).await;
            sql.wait_for_jobs().await;
        };
        assert_eq!(meter.number(CLUSTERS).await, 1);
        rows.push(meter.rows_read_by(deleting).await);
        assert_eq!(meter.number("SELECT count(*) FROM projects").await, 0);
    }
    assert_grows_in_step(counts, &rows);
}

#[tokio::test]
async fn regrouping_grows_in_step_with_the_variants() {
    // A search takes at most 64 groups for a key. Below that, its cost rightly grows with them.
    let (counts, mut rows) = ([70, 210], Vec::new());
    for count in counts {
        let mut meter = one_cluster_of(count).await;
        let mut sql = Sql::connect(&meter.server.database_url).await;
        sql.execute(OLDER_RULES).await;
        drop(sql);
        let regrouping = async |server: &Server| {
            let finished = run(server.command().arg("regroup")).await;
            assert_eq!(finished.code, Some(0), "{finished:?}");
        };
        rows.push(meter.rows_read_by(regrouping).await);
        let renewed = "SELECT count(*) FROM groups WHERE fingerprint NOT LIKE 'v0-%'";
        assert_eq!(meter.number(renewed).await, count);
        assert_eq!(meter.number(CLUSTERS).await, 1);
        assert_counts_equal_a_recount(&meter.server).await;
    }
    assert_grows_in_step(counts, &rows);
}
