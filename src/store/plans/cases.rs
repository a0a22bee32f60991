//! The cases, each with its name and the most that it may read. A second bound, after `or`, is for
//! the higher page cost. `seed.sql` describes the data.

use chrono::{Days, NaiveDate, Utc};

use super::{Meter, Stage};
use crate::crash::Crash;
use crate::go::Class;
use crate::model::{
    Arrival, ClusterId, CrashId, CulpritLine, CulpritLocation, Decided, GroupId, IssueId, Labels,
    ProjectId, ProjectSet, ReportId, Share, Status, Tally,
};
use crate::store::browse::cluster_search::{self, Position, Sort};
use crate::store::browse::filter::Filter;
use crate::store::browse::{cluster_facts, report_search, row_facts, totals};
use crate::store::ingest::crashes::{self, CrashColumns, CrashRow};
use crate::store::ingest::groups::{self, NewGroup, Sample};
use crate::store::ingest::marks::Mark;
use crate::store::ingest::messages::Message;
use crate::store::ingest::stacks::Packed;
use crate::store::ingest::{
    candidates, counts, facets, lines, marks, reports, samples, search_index,
};
use crate::store::issues::issue_links;
use crate::store::source::{queue, readings};
use crate::store::triage::decisions::{self, NewDecision};
use crate::store::triage::settle::settle;
use crate::store::triage::{clusters, events, separations, sightings, states};
use crate::store::{Db, Locked};

const ALL: &ProjectSet = &ProjectSet::ALL;
const HUGE_PROJECT: ProjectId = ProjectId(1);
const SMALL_PROJECT: ProjectId = ProjectId(2);
const HUGE_CLUSTER: ClusterId = ClusterId(4);
const HUGE_GROUP: GroupId = GroupId(4);
const HUGE_SHARE: Share = Share {
    cluster_id: HUGE_CLUSTER,
    project_id: HUGE_PROJECT,
};
/// Has one group, among the newest.
const LATE_CLUSTER: ClusterId = ClusterId(19_999);
const LATE_GROUP: GroupId = GroupId(19_999);
const LATE_SHARE: Share = Share {
    cluster_id: LATE_CLUSTER,
    project_id: HUGE_PROJECT,
};
const COMMON_KEY: i64 = 0;

macro_rules! cases {
    ($meter:ident.$how:ident, |$db:ident| $($name:literal, $($bound:literal)or+: $work:expr;)*) => {
        $(Box::pin($meter.$how($name, &[$($bound),+], async |$db| $work.await)).await;)*
    };
}

pub async fn writers(meter: &mut Meter) {
    let huge = &ProjectSet::of([HUGE_PROJECT]);
    cases! { meter.locked, |db|
        "find a fingerprint", 100: groups::with_fingerprints(db, &[(HUGE_PROJECT, "8")]);
        "find a common key", 100: candidates::with_keys(db, &[COMMON_KEY], HUGE_PROJECT, ALL, 10);
        "find a common key for a small project", 90: candidates::with_keys(db, &[COMMON_KEY], SMALL_PROJECT, ALL, 10);
        "list candidates", 120: candidates::with_oldest_members(db, &[GroupId(8), LATE_GROUP], huge, 5);
        "find the lines of a huge group", 60: lines::beside(db, &[(HUGE_GROUP, &CulpritLine::default())]);
        "find first lines", 80: lines::firsts(db, &[HUGE_GROUP, LATE_GROUP]);
        "find stacks to read", 200: queue::next(db, HUGE_PROJECT, 5);
        "count stacks to read", 100: queue::count(db, HUGE_PROJECT);
        "find a group to review", 100: queue::take_to_review(db, HUGE_PROJECT);
        "find statements", 100: readings::latest_statements(db, &[HUGE_GROUP, LATE_GROUP], huge);
        "find a likely fix", 100: readings::likely_fixed(db, &[LATE_SHARE]);
        "find the oldest of a huge cluster", 70: groups::oldest_of_cluster(db, HUGE_CLUSTER, huge, 2);
        "find the oldest of a late cluster", 50: groups::oldest_of_cluster(db, LATE_CLUSTER, ALL, 2);
        "read decisions", 370: clusters::decisions(db, &[HUGE_CLUSTER, ClusterId(1)], Some(HUGE_SHARE));
        "look for a pinned group", 40: clusters::has_pinned_group(db, HUGE_CLUSTER);
        "read a state", 50: states::get(db, LATE_CLUSTER, HUGE_PROJECT);
        "read states", 50: states::of_cluster(db, LATE_CLUSTER, huge);
        "resolve an id", 70: clusters::resolve(db, "19999", huge);
        "claim an idempotency key", 90: reports::claim_key(db, ReportId(1), "new");
        "resolve", 400: resolve(db);
        "retract an issue", 100: decisions::retract_issue(db, LATE_SHARE, IssueId(1), None);
        "recognise an occurrence", 20: marks::near(db, &[Mark::new(4, Utc::now() - Days::new(20), 1)]);
        "find a sample", 40: samples::newest(db, &[2100]);
        "find a sample's idempotency key", 15: samples::taken_keys(db, &[(HUGE_PROJECT, "new")]);
        "count a repeat on a sample", 350: fold_repeat(db);
        "store a known crash", 350: store_crash(db, HUGE_GROUP, "a new order");
        "store a long message", 1130: store_crash(db, HUGE_GROUP, &many_words());
        "store a new crash", 490: store_new_crash(db);
        "move a group", 1400: move_out(db, GroupId(16));
        "move the newest group", 3900: move_out(db, GroupId(19_996));
        "move the huge group", 15_000: move_out(db, HUGE_GROUP);
        "find the releases of a crash loop", 15_000: releases_of_loop(db);
        "cascade to a group's days", 15: find_days_as_a_cascade_does(db);
        "delete a report", 2100: delete_report(db, ReportId(20_001), &[]);
        "delete the oldest report", 2500: delete_report(db, ReportId(4), &[]);
        "delete a group's last report", 1100: delete_report(db, ReportId(16), &[GroupId(16)]);
        "delete a cluster's last report", 850: delete_report(db, ReportId(19_999), &[LATE_GROUP]);
        "delete a report with a common message", 2000: delete_report(db, ReportId(20_002), &[]);
        "delete a release's first report", 2200: delete_report(db, ReportId(20_010), &[]);
        "move a crash", 2100: crashes::move_between(db, &[CrashId(20_003)], HUGE_GROUP, GroupId(8));
        "index older groups", 40: search_index::unindexed_groups(db, 5);
        "index older crashes", 400: search_index::index_next_crashes(db, 5);
        "index older reports", 320: search_index::index_next_reports(db, 5);
        "find a first crash", 50: crashes::first_of_group(db, HUGE_GROUP);
        "copy decisions", 100: groups::copy_decisions(db, GroupId(8), LATE_GROUP);
        "separate two groups", 110: separations::add(db, "new", &[HUGE_GROUP], &[LATE_GROUP]);
        "advance trends", 3100: counts::advance_trends(db, HUGE_CLUSTER, 20);
        "advance trends where none is due", 420: counts::advance_trends(db, ClusterId(5), 20);
        "step through groups", 60: groups::ids_in_project_after(db, HUGE_PROJECT, GroupId(0), 10);
        "step through a small project", 60: groups::ids_in_project_after(db, SMALL_PROJECT, GroupId(0), 10);
        "step through reports", 60: reports::oldest_in_project(db, HUGE_PROJECT, 10);
        "find an event", 50: events::by_public_id(db, "1", huge);
        "find a report", 50: reports::by_public_id(db, "1", huge);
        "find a group", 60: groups::by_public_id(db, "1", huge);
        "find the first showable crash", 70: issue_links::first_showable_crash(db, LATE_CLUSTER, huge);
    }
}

pub async fn readers(meter: &mut Meter) {
    let huge = &ProjectSet::of([HUGE_PROJECT]);
    let small = &ProjectSet::of([SMALL_PROJECT, ProjectId(3)]);
    let most = &ProjectSet::of((1..45).map(ProjectId));
    // Small projects whose crashes are all old.
    let quiet = &ProjectSet::of((2..20).map(ProjectId));
    let long_page = &Vec::from_iter((0..50).map(|n| ClusterId(n * 10 + 3)));
    let open = || Filter {
        statuses: vec![Status::Open],
        ..words("")
    };
    let shared = || Filter {
        is_shared: true,
        ..words("")
    };
    let to_do = || Filter {
        is_to_do: true,
        ..words("")
    };
    let narrow = || Filter {
        classes: vec![Class::Custom],
        modules: vec!["module1".into()],
        ..words("comm")
    };
    let released = || Filter {
        releases: vec!["v1".into()],
        ..words("")
    };
    let today = Utc::now().date_naive();
    let page = &[3, 13, 19_993, 19_997, 19_999].map(ClusterId);
    cases! { meter.reading, |db|
        "match a fingerprint", 60: groups::with_fingerprints(db, &[(HUGE_PROJECT, "8")]);
        "match a fingerprint anywhere", 60: groups::with_fingerprint_in(db, "8", huge);
        "match a common key", 90: candidates::with_keys(db, &[COMMON_KEY], SMALL_PROJECT, ALL, 10);
        "match candidates", 120: candidates::with_oldest_members(db, &[GroupId(8), LATE_GROUP], huge, 5);
        "show the oldest group", 60: groups::oldest_of_cluster(db, HUGE_CLUSTER, huge, 1);
        "list clusters of quiet projects", 5800: list_clusters(db, quiet, words(""), None);
        "list clusters of quiet projects by a common word", 34_000: list_clusters(db, quiet, words("common"), None);
        "list clusters by word and module", 11_000: list_clusters(db, ALL, narrow(), None);
        "list clusters of small projects by release", 2500 or 25_000: list_clusters(db, small, released(), None);
        "list reports of a crash loop", 2700 or 32_000: list_reports(db, ALL, "loop", None, None);
        "show separations", 50: separations::kept_apart_from(db, LATE_CLUSTER, ALL);
        "show states", 50: states::of_cluster(db, LATE_CLUSTER, huge);
        "show shares", 210: cluster_facts::shares(db, page, huge);
        "show days", 90: cluster_facts::days(db, page, ALL, NaiveDate::default());
        "show the huge cluster's days", 500: cluster_facts::days(db, &[HUGE_CLUSTER], ALL, today - Days::new(1));
        "show hours", 20: cluster_facts::hours(db, LATE_CLUSTER, huge, Utc::now() - Days::new(2));
        "show the huge cluster's hours", 250: cluster_facts::hours(db, HUGE_CLUSTER, ALL, Utc::now() - Days::new(2));
        "show labels", 30: cluster_facts::facets(db, LATE_CLUSTER, huge, 10);
        "show versions", 50: cluster_facts::versions(db, LATE_CLUSTER, huge);
        "show the huge cluster's versions", 8800: cluster_facts::versions(db, HUGE_CLUSTER, small);
        "show members", 80: cluster_facts::members(db, LATE_CLUSTER, huge, LATE_GROUP, 10);
        "show the latest crash", 60: cluster_facts::latest_crash(db, HUGE_GROUP);
        "show a first crash", 70: issue_links::first_showable_crash(db, LATE_CLUSTER, huge);
        "list clusters", 160: list_clusters(db, ALL, words(""), None);
        "list clusters of small projects", 980: list_clusters(db, small, words(""), None);
        "list clusters by a common word", 9600: list_clusters(db, ALL, words("common"), None);
        "list clusters by a word that the first and last groups lack", 9600: list_clusters(db, ALL, words("usual"), None);
        "list clusters by a rare word", 1900 or 35_000: list_clusters(db, ALL, words("rare"), None);
        "list clusters to do", 200: list_clusters(db, ALL, to_do(), None);
        "list clusters by a later message", 1400: list_clusters(db, ALL, words("common order 20003"), None);
        "list clusters by a word of all later messages", 1400: list_clusters(db, ALL, words("order"), None);
        "list reports by a later message", 1400: list_reports(db, ALL, "common order 20003", None, None);
        "list reports by a word of all later messages", 2000: list_reports(db, ALL, "order", None, None);
        "show the latest crashes", 50: row_facts::latest_crashes(db, &[HUGE_GROUP, LATE_GROUP]);
        "show the first crashes", 60: row_facts::first_crashes(db, &["4", "19999"]);
        "show the last release", 480: last_release(db);
        "look for rows to index", 30: search_index::has_backlog(db);
        "list reports", 1200: list_reports(db, ALL, "", None, None);
        "list reports by a common word", 6000 or 36_000: list_reports(db, ALL, "common", None, None);
        "list reports by a rare word", 3000 or 32_000: list_reports(db, ALL, "rare", None, None);
        "list reports by an early word", 8300 or 35_000: list_reports(db, ALL, "early", None, None);
        "list reports of small projects by a common word", 5400: list_reports(db, small, "common", None, None);
    }
    cases! { meter.pooled, |pool|
        "total days", 400: totals::by_day_and_class(pool, ALL, today - Days::new(7));
        "total some dependencies", 170: totals::dependencies_among(pool, &[HUGE_CLUSTER, ClusterId(3)], huge, 5);
        "total dependencies of small projects", 1200 or 31_000: totals::dependencies(pool, small, 5);
        "total some dependencies of a long page", 940: totals::dependencies_among(pool, long_page, ALL, 5);
    }
    // Without statistics these may read a whole project, until autovacuum has analysed the tables.
    if meter.stage != Stage::Analysed {
        return;
    }
    let new = &ProjectSet::of([ProjectId(51)]);
    let new_page = &[27_003, 29_003, 29_500].map(ClusterId);
    cases! { meter.reading, |db|
        "list reports of a crash loop, with statistics", 2700: list_reports(db, ALL, "loop", None, None);
        "show history", 170: events::of_cluster(db, LATE_CLUSTER, huge);
        "list clusters that are open", 9900: list_clusters(db, most, open(), None);
        "list clusters that most projects share", 9900: list_clusters(db, most, shared(), None);
        "list clusters of most projects", 9800: list_clusters(db, most, words(""), None);
        "list clusters on a later page", 7300: list_clusters(db, huge, words(""), Some("19999"));
        "list clusters of most projects by a common word", 16_000: list_clusters(db, most, words("common"), None);
        "list reports on a later page", 1300: list_reports(db, huge, "", None, Some("19999"));
        "list reports of the huge cluster", 26_000: list_reports(db, huge, "", Some(HUGE_CLUSTER), None);
        "new project: show states", 40: states::of_cluster(db, new_page[1], new);
        "new project: show shares", 170: cluster_facts::shares(db, new_page, new);
        "new project: show days", 60: cluster_facts::days(db, new_page, new, NaiveDate::default());
        "new project: show versions", 50: cluster_facts::versions(db, new_page[1], new);
        "new project: show members", 80: cluster_facts::members(db, new_page[1], new, LATE_GROUP, 10);
        "new project: show a first crash", 60: issue_links::first_showable_crash(db, new_page[1], new);
        "new project: list clusters on a later page", 7000: list_clusters(db, new, words(""), Some("29000"));
        "new project: list clusters by a common word", 31_000: list_clusters(db, new, words("common"), None);
        "new project: list reports on a later page", 4700: list_reports(db, new, "", None, Some("29000"));
    }
    cases! { meter.pooled, |pool|
        "new project: total some dependencies", 80: totals::dependencies_among(pool, new_page, new, 5);
    }
}

async fn resolve(db: &mut Locked) -> sqlx::Result<()> {
    let decided = Decided::Status {
        claimed_at: None,
        status: Status::Resolved,
        fixed_in: vec!["v1".into()],
        is_in_next_release: false,
    };
    let new = NewDecision {
        decided: &decided,
        at: Utc::now(),
        issue: None,
    };
    decisions::append(db, LATE_SHARE, &new).await?;
    settle(db).await.map(drop)
}

async fn store_crash(db: &mut Locked, group: GroupId, message: &str) -> sqlx::Result<()> {
    let row = CrashRow {
        report_id: ReportId(1),
        position: 1,
        group_id: Some(group),
        counted: true,
        tally: &Tally::once(Utc::now()),
        sample_key: None,
        arrival: &Arrival::default(),
        columns: &CrashColumns {
            location: CulpritLocation::default(),
            release_origin: None,
            go_version: None,
            module_version: None,
            packed: Packed::new(&mut Crash::default()),
            message: Message::of(&Crash {
                message: Some(message.into()),
                ..Crash::default()
            }),
            goroutines: None,
            source_text: None,
        },
    };
    crashes::insert(db, &[row]).await
}

async fn fold_repeat(db: &mut Locked) -> sqlx::Result<()> {
    let labels = Labels {
        environment: Some("production".into()),
        host: Some("new".into()),
        ..Labels::default()
    };
    let mut tally = Tally::empty(Utc::now());
    tally.add(Utc::now(), &labels, None, 1);
    facets::limit(db, &mut [(HUGE_GROUP, &mut tally)]).await?;
    let samples = samples::newest(db, &[2000]).await?;
    samples::fold(db, &[(&samples[&2000], tally)]).await
}

fn many_words() -> String {
    (0..60).map(|n| format!("word{n} ")).collect()
}

async fn store_new_crash(db: &mut Locked) -> sqlx::Result<()> {
    let new = NewGroup {
        share: HUGE_SHARE,
        site: None,
        pinned: false,
        origin: None,
        first_seen: Utc::now(),
        sample: Sample {
            json: "{}".into(),
            seen: &Crash::default(),
            keys: vec![COMMON_KEY],
        },
    };
    let group = groups::create(db, &new).await?;
    groups::set_sample(db, group.id, &new.sample).await?;
    store_crash(db, group.id, "a new order").await
}

/// Moves a group from the huge cluster to a new one.
async fn move_out(db: &mut Locked, group: GroupId) -> sqlx::Result<Vec<Share>> {
    let (moved, cluster) = (
        groups::by_ids(db, &[group]).await?,
        clusters::create(db).await?,
    );
    clusters::copy_share(db, HUGE_SHARE, cluster.id).await?;
    groups::move_to(db, &moved, cluster.id).await
}

/// The loop gets a cluster of its own, since the groups beside it would take more reads.
async fn releases_of_loop(db: &mut Locked) -> sqlx::Result<()> {
    move_out(db, HUGE_GROUP).await?;
    let share = Share {
        cluster_id: groups::by_ids(db, &[HUGE_GROUP]).await?[0].cluster_id,
        ..HUGE_SHARE
    };
    assert!(!sightings::of_share(db, share, &[]).await?.all.is_empty());
    Ok(())
}

/// In a whole move, the pages of the wrong index would be lost among the other reads.
async fn find_days_as_a_cascade_does(db: &mut Locked) -> sqlx::Result<NaiveDate> {
    sqlx::query_scalar(
        "SELECT day FROM group_days WHERE cluster_id = $1 AND project_id = $2 AND group_id = $3",
    )
    .bind(HUGE_CLUSTER)
    .bind(HUGE_PROJECT)
    .bind(GroupId(19_996))
    .fetch_one(&mut **db)
    .await
}

async fn delete_report(db: &mut Locked, report: ReportId, emptied: &[GroupId]) -> sqlx::Result<()> {
    let its_crashes = crashes::ids_of_reports(db, &[report]).await?;
    crashes::delete(db, &its_crashes).await?;
    for share in groups::delete(db, emptied).await? {
        events::delete_of_share(db, share).await?;
    }
    reports::delete(db, &[report]).await
}

async fn last_release(db: &mut Db) -> sqlx::Result<()> {
    let shares =
        cluster_facts::shares(db, &[HUGE_CLUSTER], &ProjectSet::of([HUGE_PROJECT])).await?;
    let releases = row_facts::releases_at(db, &[(HUGE_SHARE, shares[0].last_seen)]).await?;
    assert!(releases[0].is_some());
    Ok(())
}

fn words(text: &str) -> Filter {
    Filter {
        words: text.split_whitespace().map(String::from).collect(),
        ..Filter::default()
    }
}

async fn list_clusters(
    db: &mut Db,
    scope: &ProjectSet,
    filter: Filter,
    after: Option<&str>,
) -> sqlx::Result<()> {
    let after = after.map(|id| Position {
        key: Utc::now().timestamp_micros(),
        id: id.into(),
    });
    let search = cluster_search::Search {
        visible: scope,
        scope,
        filter: &filter,
        sort: Sort::Recent,
        after: after.as_ref(),
        limit: 10,
        today: Utc::now().date_naive(),
    };
    assert!(!cluster_search::find(db, search).await?.is_empty());
    Ok(())
}

async fn list_reports(
    db: &mut Db,
    scope: &ProjectSet,
    text: &str,
    cluster: Option<ClusterId>,
    after: Option<&str>,
) -> sqlx::Result<()> {
    let search = report_search::Search {
        scope,
        text,
        cluster,
        only_without_crash: false,
        only_unplaced: false,
        after: after.map(|id| (Utc::now(), id)),
        limit: 10,
    };
    assert!(!report_search::find(db, &search).await?.is_empty());
    Ok(())
}
