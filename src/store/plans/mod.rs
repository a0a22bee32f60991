//! Plan tests: each case calls the store on skewed data, and may read only so much of it.
//!
//! The data is such that a case fails when a planner hint is taken out of its query. Reads are rows
//! plus pages, since a scan of a whole index for a later column of it shows only in the pages.

mod cases;

use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor};

use super::{Db, Lock, Locked, Pool};
use crate::postgres::database::{Database, DatabaseSettings};

/// After five runs of a statement, PostgreSQL may settle on one plan for all arguments.
const RUNS_TO_SETTLE: usize = 6;

/// `random_page_cost` in the embedded server, and PostgreSQL's default, which outside ones may have.
const PAGE_COSTS: [f32; 2] = [1.1, 4.0];

/// What the planner knows of the tables.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    /// They are nearly empty. This stage only makes the plans for the next.
    Small,
    /// They have grown, and the connection has kept its plans.
    PlansKept,
    NeverAnalysed,
    /// Analysed, but for one project that has come since.
    Analysed,
}

struct Meter {
    /// Has one connection, so that all cases share its plans and its counters.
    pool: Pool,
    /// An index into [`PAGE_COSTS`].
    costs: usize,
    stage: Stage,
    faults: Vec<String>,
}

impl Meter {
    /// Measures work under the lock, and rolls it back.
    async fn locked<T>(
        &mut self,
        name: &str,
        bounds: &[i64],
        work: impl AsyncFn(&mut Locked) -> sqlx::Result<T>,
    ) {
        let mut db = Lock::new(self.pool.clone()).begin().await.unwrap();
        let before = reads(&mut db).await;
        work(&mut db).await.expect(name);
        self.judge(name, bounds, reads(&mut db).await - before);
    }

    /// Measures a reader's query, often enough for its plan to settle.
    async fn reading<T>(
        &mut self,
        name: &str,
        bounds: &[i64],
        work: impl AsyncFn(&mut Db) -> sqlx::Result<T>,
    ) {
        let mut db = self.pool.begin().await.unwrap();
        let mut most = 0;
        for _ in 0..RUNS_TO_SETTLE {
            let before = reads(&mut db).await;
            work(&mut db).await.expect(name);
            most = most.max(reads(&mut db).await - before);
        }
        self.judge(name, bounds, most);
    }

    /// The same for a query that begins and ends a transaction of its own. The counters may be
    /// reset at that end, and such a run is repeated.
    async fn pooled<T>(
        &mut self,
        name: &str,
        bounds: &[i64],
        work: impl AsyncFn(&Pool) -> sqlx::Result<T>,
    ) {
        let mut runs = Vec::new();
        for _ in 0..RUNS_TO_SETTLE * 10 {
            // The pool does not know of this transaction, so the query finds it open.
            let mut db = self.pool.acquire().await.unwrap();
            db.execute("BEGIN").await.unwrap();
            let before = reads(&mut db).await;
            drop(db);
            work(&self.pool).await.expect(name);
            let after = reads(&mut self.pool.acquire().await.unwrap()).await;
            runs.extend((after > before).then_some(after - before));
            if runs.len() == RUNS_TO_SETTLE {
                break;
            }
        }
        self.judge(name, bounds, runs.into_iter().max().expect(name));
    }

    fn judge(&mut self, name: &str, bounds: &[i64], reads: i64) {
        let (stage, bound) = (self.stage, *bounds.get(self.costs).unwrap_or(&bounds[0]));
        if stage != Stage::Small && !(1..=bound).contains(&reads) {
            let cost = PAGE_COSTS[self.costs];
            let fault = format!("{name} ({stage:?}, page cost {cost}): {reads}, not 1 to {bound}");
            self.faults.push(fault);
        }
    }

    async fn enter(&mut self, stage: Stage) {
        let mut statements = format!("SET random_page_cost = {}", PAGE_COSTS[self.costs]);
        if stage == Stage::NeverAnalysed {
            statements += "; DISCARD PLANS";
        }
        let mut db = self.pool.acquire().await.unwrap();
        db.execute(AssertSqlSafe(statements)).await.unwrap();
        self.stage = stage;
    }
}

/// Brings the tables to a stage. Not on a meter's connection, where seeding would discard the plans.
async fn grow(pool: &Pool, stage: Stage) {
    let seed = |batch| {
        format!(
            "SET LOCAL seed.batch = {batch}; {}",
            include_str!("seed.sql")
        )
    };
    let statements = match stage {
        Stage::Small => vec![TABLE_SETTINGS.into(), seed(1)],
        Stage::PlansKept => vec![seed(2)],
        Stage::NeverAnalysed => vec![],
        Stage::Analysed => vec!["ANALYZE".into(), seed(3), "VACUUM".into()],
    };
    let mut db = pool.acquire().await.unwrap();
    for statement in statements {
        db.execute(AssertSqlSafe(statement)).await.unwrap();
    }
}

/// Nothing is analysed unasked. The average group seems to have several crashes, as in real use.
const TABLE_SETTINGS: &str = "
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
            EXECUTE format('ALTER TABLE %I SET (autovacuum_enabled = off)', name);
        END LOOP;
    END $$;
    ALTER TABLE crashes ALTER group_id SET (n_distinct = 3000)";

/// The rows and pages that the connection has read. Only between transactions is this reset.
async fn reads(db: &mut Db) -> i64 {
    sqlx::query_scalar(
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_blocks_fetched(oid))::bigint
         FROM pg_class WHERE relnamespace = 'public'::regnamespace",
    )
    .fetch_one(db)
    .await
    .unwrap()
}

#[tokio::test]
async fn queries_read_little_of_large_tables_whatever_the_planner_knows() {
    crate::remote::tls::install_provider();
    let dir = tempfile::tempdir().unwrap();
    let settings = DatabaseSettings {
        data_dir: dir.path().join("data"),
        url: None,
    };
    let database = Database::start(&settings).await.unwrap();
    let pool = Pool::new(database.connections(), Duration::from_secs(300));
    let mut meters = [0, 1].map(|costs| Meter {
        pool: pool.with_own_connection(),
        costs,
        stage: Stage::Small,
        faults: Vec::new(),
    });
    for stage in [
        Stage::Small,
        Stage::PlansKept,
        Stage::NeverAnalysed,
        Stage::Analysed,
    ] {
        grow(&pool, stage).await;
        for meter in &mut meters {
            meter.enter(stage).await;
            cases::writers(meter).await;
            cases::readers(meter).await;
        }
    }
    database.stop().await;
    let faults = meters.map(|meter| meter.faults).concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
