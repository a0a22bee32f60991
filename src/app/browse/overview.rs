//! What is new, what is growing, what came back, and which dependency hurts.

use std::cmp::Reverse;

use chrono::{Days, NaiveDate, NaiveTime, Utc};
use serde::Serialize;
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use super::cluster_list::{self, ClusterSummary, daily_counts, scope_of};
use super::cluster_view::latest_first;
use crate::app::{App, Caller, Error, Result};
use crate::go::Class;
use crate::model::{Action, ClusterId, Status};
use crate::store::Db;
use crate::store::browse::cluster_search::{self, Search, Sort};
use crate::store::browse::filter::Filter;
use crate::store::browse::totals::{self, DependencyTotals};

pub use crate::store::browse::totals::Dependency;

pub const DEFAULT_DAYS: u32 = 14;
/// Counting clusters stops here.
pub const MOST_COUNTED: i64 = 100;
pub const MOST_UNPLACED: i64 = 10_000;
const MOST_DAYS: u32 = 365;
pub const LISTED: usize = 5;
const MOST_DEPENDENCIES: i64 = 200;

#[derive(Serialize, ToSchema)]
pub struct Overview {
    /// The period runs from this day (UTC) to today.
    pub first_day: NaiveDate,
    pub crash_count: i64,
    /// In as many days before the period.
    pub previous_crash_count: i64,
    /// The crashes of the period that show too little to be in a cluster, and so are in no other
    /// figure. Counted up to 10,000.
    pub unplaced_count: i64,
    /// Largest first.
    pub classes: Vec<ClassCounts>,
    /// First seen in the period.
    pub new: Shortlist,
    pub regressed: Shortlist,
    pub needs_look: Shortlist,
    /// Unresolved, with more crashes in the last 7 days than in the 7 before.
    pub growing: Shortlist,
    /// The largest unresolved clusters that were seen in the period.
    pub top: Shortlist,
    /// Unresolved, and in several projects.
    pub shared: Shortlist,
    /// Within the 100 largest unresolved clusters of the period.
    pub dependencies: Vec<DependencyTotals>,
}

#[derive(Serialize, ToSchema)]
pub struct ClassCounts {
    pub class: Class,
    /// One for each day of the period.
    pub daily_counts: Vec<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Shortlist {
    /// How many there are, counted up to 100.
    pub count: usize,
    /// The first five.
    pub clusters: Vec<ClusterSummary>,
    #[serde(skip)]
    ids: Vec<ClusterId>,
}

#[derive(Serialize, ToSchema)]
pub struct Dependencies {
    /// The 200 that crash the most projects, and then clusters. Versions are latest first.
    pub dependencies: Vec<Dependency>,
}

/// An empty `project` is all that the caller may see.
pub async fn overview(app: &App, caller: &Caller, project: &str, days: u32) -> Result<Overview> {
    caller.require_scope(Action::Read)?;
    if !(1..=MOST_DAYS).contains(&days) {
        return Err(Error::invalid(format!(
            "The period is from 1 to {MOST_DAYS} days."
        )));
    }
    let (days, today) = (u64::from(days), Utc::now().date_naive());
    let first_day = today - Days::new(days - 1);
    let start = Some(first_day.and_time(NaiveTime::MIN).and_utc());
    let scope = &scope_of(&mut app.db().await?, caller, &[project]).await?;
    let visible = &caller.visible();

    let any = Filter::default;
    let with = |statuses: &[Status]| Filter {
        statuses: statuses.to_vec(),
        ..any()
    };
    let unresolved = || with(&[Status::Open, Status::Regressed]);
    let list = |sort, filter: Filter| async move {
        let search = Search {
            visible,
            scope,
            filter: &filter,
            sort,
            after: None,
            limit: MOST_COUNTED,
            today,
        };
        shortlist(&mut app.db().await?, caller, search).await
    };
    let top = async {
        let top = list(
            Sort::Count,
            Filter {
                since: start,
                ..unresolved()
            },
        )
        .await?;
        Ok::<_, Error>((
            totals::dependencies_among(&app.pool, &top.ids, scope, LISTED as i64).await?,
            top,
        ))
    };
    let rows = async {
        Ok::<_, Error>(
            totals::by_day_and_class(&app.pool, scope, first_day - Days::new(days)).await?,
        )
    };
    let quick = async {
        Ok((
            list(
                Sort::New,
                Filter {
                    new_since: start,
                    ..any()
                },
            )
            .await?,
            list(Sort::Recent, with(&[Status::Regressed])).await?,
            list(
                Sort::Recent,
                Filter {
                    needs_look: true,
                    ..any()
                },
            )
            .await?,
            list(
                Sort::Spread,
                Filter {
                    is_shared: true,
                    ..unresolved()
                },
            )
            .await?,
        ))
    };
    // Each part holds one connection at a time, and waits for no other part.
    let (growing, (dependencies, top), rows, (new, regressed, needs_look, shared)) =
        tokio::try_join!(list(Sort::Trend, unresolved()), top, rows, quick)?;

    let total = |is_in_period: bool| {
        let rows = rows
            .iter()
            .filter(|row| (row.0 >= first_day) == is_in_period);
        rows.map(|row| row.2).sum()
    };
    Ok(Overview {
        first_day,
        crash_count: total(true),
        previous_crash_count: total(false),
        unplaced_count: totals::unplaced(&app.pool, scope, first_day, MOST_UNPLACED).await?,
        classes: by_class(&rows, first_day, days),
        new,
        regressed,
        needs_look,
        growing,
        top,
        shared,
        dependencies,
    })
}

pub async fn dependencies(app: &App, caller: &Caller, project: &str) -> Result<Dependencies> {
    caller.require_scope(Action::Read)?;
    let scope = scope_of(&mut app.db().await?, caller, &[project]).await?;
    let mut dependencies = totals::dependencies(&app.pool, &scope, MOST_DEPENDENCIES).await?;
    for dependency in &mut dependencies {
        dependency.versions.sort_by(|a, b| latest_first(a, b));
    }
    Ok(Dependencies { dependencies })
}

fn by_class(rows: &[(NaiveDate, Class, i64)], first_day: NaiveDate, days: u64) -> Vec<ClassCounts> {
    let counts_of = |class: Class| {
        let own = rows.iter().filter(|row| row.1 == class);
        ClassCounts {
            class,
            daily_counts: daily_counts(own.map(|row| (row.0, row.2)), first_day, days),
        }
    };
    let total = |counts: &ClassCounts| counts.daily_counts.iter().sum::<i64>();
    let mut classes: Vec<_> = Class::iter().map(counts_of).collect();
    classes.retain(|counts| total(counts) > 0);
    classes.sort_by_key(|counts| Reverse(total(counts)));
    classes
}

async fn shortlist(db: &mut Db, caller: &Caller, search: Search<'_>) -> Result<Shortlist> {
    let mut found = cluster_search::find(db, search).await?;
    found.retain(|found| search.sort != Sort::Trend || found.position.key > 0);
    let ids: Vec<_> = found.iter().map(|found| found.cluster_id).collect();
    let first = &ids[..ids.len().min(LISTED)];
    Ok(Shortlist {
        count: ids.len(),
        clusters: cluster_list::summaries(db, caller, search.scope, first).await?,
        ids,
    })
}
