//! What is new, what is growing, what came back, and which dependency hurts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate, NaiveTime, Utc};
use serde::Serialize;
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use super::cluster_list::{self, ClusterSummary, daily_counts, scope_of};
use super::cluster_view::latest_first;
use crate::app::{App, Caller, Error, Result};
use crate::go::Class;
use crate::model::{Action, ClusterId, ProjectSet, Status};
use crate::store::Db;
use crate::store::browse::cluster_search::{self, Search, Sort};
use crate::store::browse::filter::Filter;
use crate::store::browse::totals::{self, DayTotals, DependencyTotals};

pub use crate::store::browse::totals::Dependency;

pub const DEFAULT_DAYS: u32 = 14;
/// Counting clusters stops here.
pub const MOST_COUNTED: i64 = 100;
pub const MOST_UNPLACED: i64 = 10_000;
const MOST_DAYS: u32 = 365;
const LISTED: usize = 5;
const MOST_DEPENDENCIES: i64 = 200;

#[derive(Serialize, ToSchema)]
pub struct Overview {
    /// The period runs from this day (UTC) to today.
    pub first_day: NaiveDate,
    pub crash_count: i64,
    /// In as many days before the period.
    pub previous_crash_count: i64,
    pub occurrence_count: i64,
    pub previous_occurrence_count: i64,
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
    pub daily_occurrences: Vec<i64>,
}

pub struct ProjectCounts {
    pub name: String,
    /// One for each day of the period.
    pub daily_occurrences: Vec<i64>,
}

/// Whether a cluster may be on several of the overview's lists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    Allowed,
    /// It is only on the most pressing.
    None,
}

#[derive(Serialize, ToSchema)]
pub struct Shortlist {
    /// How many there are, counted up to 100.
    pub count: usize,
    /// The first five.
    pub clusters: Vec<ClusterSummary>,
}

#[derive(Serialize, ToSchema)]
pub struct Dependencies {
    /// The 200 that crash the most projects, and then clusters. Versions are latest first.
    pub dependencies: Vec<Dependency>,
}

/// An empty `project` is all that the caller may see.
pub async fn overview(
    app: &App,
    caller: &Caller,
    project: &str,
    days: u32,
    repeats: Repeats,
) -> Result<Overview> {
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
        find(&mut app.db().await?, search).await
    };
    let top = async {
        let top = list(
            Sort::Occurrences,
            Filter {
                since: start,
                ..unresolved()
            },
        )
        .await?;
        Ok::<_, Error>((
            totals::dependencies_among(&app.pool, &top, scope, LISTED as i64).await?,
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

    let lists = [regressed, needs_look, new, growing, top, shared];
    let [regressed, needs_look, new, growing, top, shared] =
        shortlists(&mut app.db().await?, caller, scope, lists, repeats).await?;
    let (now, before): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.day >= first_day);
    Ok(Overview {
        first_day,
        crash_count: now.iter().map(|row| row.crashes).sum(),
        previous_crash_count: before.iter().map(|row| row.crashes).sum(),
        occurrence_count: now.iter().map(|row| row.occurrences).sum(),
        previous_occurrence_count: before.iter().map(|row| row.occurrences).sum(),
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

/// The projects that crashed from `first_day` on, those with the most occurrences first.
pub async fn by_project(
    app: &App,
    caller: &Caller,
    project: &str,
    first_day: NaiveDate,
    days: u32,
) -> Result<Vec<ProjectCounts>> {
    caller.require_scope(Action::Read)?;
    let scope = scope_of(&mut app.db().await?, caller, &[project]).await?;
    let mut counts = BTreeMap::<_, Vec<_>>::new();
    for row in totals::by_day_and_project(&app.pool, &scope, first_day).await? {
        counts
            .entry(row.of)
            .or_default()
            .push((row.day, row.occurrences));
    }
    let mut projects = Vec::from_iter(counts.into_iter().map(|(name, counts)| ProjectCounts {
        name,
        daily_occurrences: daily_counts(counts.into_iter(), first_day, days.into()),
    }));
    projects.sort_by_key(|it| Reverse(it.daily_occurrences.iter().sum::<i64>()));
    Ok(projects)
}

/// Whether any project that the caller may triage has an unresolved cluster.
pub async fn has_work(app: &App, caller: &Caller) -> Result<bool> {
    let search = Search {
        visible: &caller.visible(),
        scope: &caller.projects_for(Action::Triage),
        filter: &Filter {
            statuses: vec![Status::Open, Status::Regressed],
            ..Filter::default()
        },
        sort: Sort::Recent,
        after: None,
        limit: 1,
        today: Utc::now().date_naive(),
    };
    Ok(!find(&mut app.db().await?, search).await?.is_empty())
}

fn by_class(rows: &[DayTotals<Class>], first_day: NaiveDate, days: u64) -> Vec<ClassCounts> {
    let counts_of = |class: Class| {
        let own = || rows.iter().filter(|row| row.of == class);
        ClassCounts {
            class,
            daily_counts: daily_counts(own().map(|row| (row.day, row.crashes)), first_day, days),
            daily_occurrences: daily_counts(
                own().map(|row| (row.day, row.occurrences)),
                first_day,
                days,
            ),
        }
    };
    let total = |it: &ClassCounts| {
        (
            it.daily_occurrences.iter().sum::<i64>(),
            it.daily_counts.iter().sum::<i64>(),
        )
    };
    let mut classes: Vec<_> = Class::iter().map(counts_of).collect();
    classes.retain(|counts| total(counts) > (0, 0));
    classes.sort_by_key(|counts| Reverse(total(counts)));
    classes
}

async fn find(db: &mut Db, search: Search<'_>) -> Result<Vec<ClusterId>> {
    let mut found = cluster_search::find(db, search).await?;
    found.retain(|found| search.sort != Sort::Trend || found.position.key > 0);
    Ok(found.iter().map(|found| found.cluster_id).collect())
}

/// The first few of each list. The most pressing list comes first.
async fn shortlists<const COUNT: usize>(
    db: &mut Db,
    caller: &Caller,
    scope: &ProjectSet,
    lists: [Vec<ClusterId>; COUNT],
    repeats: Repeats,
) -> Result<[Shortlist; COUNT]> {
    let mut shortlists = std::array::from_fn(|at| Shortlist {
        count: lists[at].len(),
        clusters: Vec::new(),
    });
    let mut listed = BTreeSet::new();
    for (ids, shortlist) in lists.into_iter().zip(&mut shortlists) {
        let fresh = ids
            .into_iter()
            .filter(|&id| repeats == Repeats::Allowed || listed.insert(id));
        let first = Vec::from_iter(fresh.take(LISTED));
        shortlist.clusters = cluster_list::summaries(db, caller, scope, &first).await?;
    }
    Ok(shortlists)
}
