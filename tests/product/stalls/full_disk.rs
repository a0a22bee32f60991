//! A full disk shows in the log and in `/readyz`, until there is space again.

use super::{report, status, store};
use crate::harness::Server;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;

const FILL_THE_DISK: &str = "
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE 'could not extend file: No space left on device' USING ERRCODE = '53100'; END
    $$;
    CREATE TRIGGER fail BEFORE INSERT ON reports FOR EACH ROW EXECUTE FUNCTION fail()";

#[tokio::test]
async fn a_full_disk_is_named_and_readiness_returns_by_itself() {
    let server = Server::start().await;
    store(&server, &nil_dereference("total")).await;
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute(FILL_THE_DISK).await;

    // A known crash and a new one.
    for trace in ["total", "refund"].map(nil_dereference) {
        assert_eq!(status(report(&server, &trace)).await, 503);
    }
    let is_warning = |line: &str| line.contains("WARN") && line.contains("disk");
    let is_logged = server.log().lines().any(is_warning);
    let readiness = server.get("/readyz").await;
    assert_eq!((is_logged, readiness.status().as_u16()), (true, 503));
    assert!(readiness.text().await.unwrap().contains("disk"));

    sql.execute("DROP FUNCTION fail CASCADE").await;
    server.wait_until_ready().await;
    assert_eq!(sql.number("SELECT count(*) FROM reports").await, 1);
    store(&server, &nil_dereference("refund")).await;
    assert_counts_equal_a_recount(&server).await;
}
