//! Looks at a test's database, and changes it, behind the server's back.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::eventually;

/// Makes the stored fingerprints look as if an earlier version of the rules had made them.
pub const OLDER_RULES: &str = r#"
    UPDATE groups SET fingerprint = 'v0-' || md5(fingerprint);
    UPDATE crashes SET detail = replace(detail, '"fingerprint":"v', '"fingerprint":"old')"#;

/// Counts the jobs that are under way or will be soon.
pub const DUE_JOBS: &str = "SELECT count(*) FROM jobs WHERE failed_at IS NULL
    AND (leased_until IS NOT NULL OR run_at < now() + interval '30 seconds')";

/// A connection of the test's own.
pub struct Sql(PgConnection);

impl Sql {
    pub async fn connect(database_url: &str) -> Self {
        Self(PgConnection::connect(database_url).await.unwrap())
    }

    pub async fn execute(&mut self, statements: &str) {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements));
        statements.execute(&mut self.0).await.unwrap();
    }

    /// The one `bigint` that a query gives.
    pub async fn number(&mut self, query: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(query));
        query.fetch_one(&mut self.0).await.unwrap()
    }

    /// The one `text` column that a query gives.
    pub async fn texts(&mut self, query: &str) -> Vec<String> {
        let query = sqlx::query_scalar(AssertSqlSafe(query));
        query.fetch_all(&mut self.0).await.unwrap()
    }

    /// Waits until the queue holds only failed jobs and those that are far from due.
    pub async fn wait_for_jobs(&mut self) {
        eventually("the jobs are done", async || {
            self.number(DUE_JOBS).await == 0
        })
        .await;
    }
}
