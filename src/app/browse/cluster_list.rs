//! Lists of clusters.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, Days, NaiveDate, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::query::{self, ClusterQuery};
use crate::app::{App, Caller, Error, Result};
use crate::crash::Crash;
use crate::go::Class;
use crate::model::alert::IgnoreUntil;
use crate::model::{Action, ClusterId, GroupId, Headline, ProjectId, ProjectSet, Share, Status};
use crate::store::browse::cluster_facts::{self, DayTotals, Heading, ShareFacts};
use crate::store::browse::cluster_search::{self, Search, TREND_DAYS};
use crate::store::browse::row_facts;
use crate::store::source::readings;
use crate::store::{Db, projects};

pub const LARGEST_PAGE: u32 = 500;
const RECENT_DAYS: u64 = 2 * TREND_DAYS;

#[derive(Default, Serialize, ToSchema)]
pub struct ClusterList {
    pub clusters: Vec<ClusterSummary>,
    /// The next page's `cursor`.
    pub next: Option<String>,
}

/// A cluster, told by the members that the caller may see.
#[derive(Serialize, ToSchema)]
pub struct ClusterSummary {
    pub id: String,
    pub class: Class,
    /// At most 500 characters of it.
    pub message: Option<String>,
    pub culprit_function: Option<String>,
    pub culprit_file: Option<String>,
    /// In the latest crash of the first variant.
    pub culprit_line: Option<u32>,
    /// The function that called the culprit in that crash.
    pub caller: Option<String>,
    /// That crash's failing line, where the caller may read its source.
    pub statement: Option<String>,
    /// Whether any of the projects that are counted is likely fixed, by its source.
    pub is_likely_fixed: bool,
    pub culprit_module: Option<String>,
    pub culprit_in_dependency: bool,
    /// A report adds one for each distinct crash in it, however often that happened.
    pub crash_count: i64,
    /// How many times programs failed.
    pub occurrence_count: i64,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    /// That of the latest crash. If it has none, that of one shortly before it in its variant.
    pub last_release: Option<String>,
    /// The most pressing of its projects' statuses.
    pub status: Status,
    pub needs_look: bool,
    /// Those of the projects that are counted.
    pub assignees: Vec<String>,
    /// The crashes of each of the last 14 days (UTC), oldest first.
    pub daily_counts: Vec<i64>,
    /// The occurrences of the same days.
    pub daily_occurrences: Vec<i64>,
    /// The crashes of the last 7 days, less those of the 7 before.
    pub trend: i64,
    pub projects: Vec<ProjectState>,
}

/// One project's share of a cluster.
#[derive(Serialize, ToSchema)]
pub struct ProjectState {
    pub name: String,
    pub crash_count: i64,
    pub occurrence_count: i64,
    pub first_seen: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    pub status: Status,
    pub fixed_in: Vec<String>,
    pub fixed_in_next_release: bool,
    /// A crash came whose release cannot be set against the fix, or whose dependency should be fixed.
    pub needs_look: bool,
    /// Whether the source shows a likely fix for each of its stacks whose statement is known.
    pub is_likely_fixed: bool,
    pub assignee: Option<String>,
    /// What is still to happen before it is reopened. Given for one cluster, and not in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored_until: Option<IgnoreUntil>,
    pub may_triage: bool,
    #[serde(skip)]
    pub(super) id: ProjectId,
    #[serde(skip)]
    pub(super) lead_group_id: GroupId,
}

pub async fn clusters(
    app: &App,
    caller: &Caller,
    query: &ClusterQuery,
    limit: u32,
) -> Result<ClusterList> {
    caller.require_scope(Action::Read)?;
    check_limit(limit)?;
    let now = Utc::now();
    let mut parsed = query.parse(caller.name(), now)?;
    if let Some(projects) = &mut parsed.filter.likely_fixed_in {
        *projects = caller.source_visible();
    }
    if parsed.is_contradictory {
        return Ok(ClusterList::default());
    }
    let db = &mut app.db().await?;
    let named = scope_of(db, caller, &parsed.projects).await?;
    let chosen = scope_of(db, caller, &[query.project.trim()]).await?;
    let scope = match chosen.listed() {
        Some(ids) => ProjectSet::of(ids.iter().copied().filter(|&id| named.contains(id))),
        None => named,
    };
    let search = Search {
        visible: &caller.visible(),
        scope: &scope,
        filter: &parsed.filter,
        sort: parsed.sort,
        after: parsed.after.as_ref(),
        limit: i64::from(limit) + 1,
        today: now.date_naive(),
    };
    let mut found = cluster_search::find(db, search).await?;
    let has_more = found.len() > limit as usize;
    found.truncate(limit as usize);
    let ids: Vec<_> = found.iter().map(|found| found.cluster_id).collect();
    Ok(ClusterList {
        clusters: summaries(db, caller, &scope, &ids).await?,
        next: (found.last().filter(|_| has_more))
            .map(|last| query::cursor(last.position.key, &last.position.id)),
    })
}

/// The names of the projects in which the caller may do `action`.
pub async fn project_names(app: &App, caller: &Caller, action: Action) -> Result<Vec<String>> {
    let projects = projects::list(&mut app.db().await?, &caller.projects_for(action)).await?;
    Ok(projects.into_iter().map(|project| project.name).collect())
}

pub(super) fn check_limit(limit: u32) -> Result<()> {
    if (1..=LARGEST_PAGE).contains(&limit) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "The limit is from 1 to {LARGEST_PAGE}."
    )))
}

/// The visible projects with these names, or all visible ones if none is named.
pub(super) async fn scope_of(
    db: &mut Db,
    caller: &Caller,
    names: &[impl AsRef<str>],
) -> Result<ProjectSet> {
    let visible = caller.visible();
    if names.iter().all(|name| name.as_ref().is_empty()) {
        return Ok(visible);
    }
    let mut named = Vec::new();
    for name in names {
        let project = projects::by_name(db, name.as_ref()).await?;
        named.extend(project.map(|project| project.id));
    }
    named.retain(|&project| visible.contains(project));
    Ok(ProjectSet::of(named))
}

/// Figures are those of `scope`, and `projects` lists all that are visible.
pub(super) async fn summaries(
    db: &mut Db,
    caller: &Caller,
    scope: &ProjectSet,
    clusters: &[ClusterId],
) -> Result<Vec<ClusterSummary>> {
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let mut shares = cluster_facts::shares(db, clusters, &caller.visible()).await?;
    // In each cluster, the first project in scope leads.
    shares.sort_unstable_by_key(|share| {
        (
            share.cluster_id,
            !scope.contains(share.project_id),
            share.lead_group_id,
        )
    });
    let by_cluster: Vec<_> = (shares.chunk_by(|a, b| a.cluster_id == b.cluster_id)).collect();
    let leads: Vec<_> = by_cluster.iter().map(|own| own[0].lead_group_id).collect();
    let mut headings = cluster_facts::headings(db, &leads).await?;
    let latest = latest_headlines(db, &by_cluster).await?;
    let releases = last_releases(db, scope, &by_cluster).await?;
    let with_source = caller.source_visible();
    let statements = readings::latest_statements(db, &leads, &with_source).await?;
    let readable = shares
        .iter()
        .filter(|it| with_source.contains(it.project_id));
    let likely_fixed =
        readings::likely_fixed(db, &Vec::from_iter(readable.map(ShareFacts::share))).await?;
    let first_day = Utc::now().date_naive() - Days::new(RECENT_DAYS - 1);
    let days = cluster_facts::days(db, clusters, scope, first_day).await?;
    // A cluster that was merged away meanwhile is left out.
    let summaries = clusters.iter().filter_map(|&cluster| {
        let place = (by_cluster.iter()).position(|own| own[0].cluster_id == cluster)?;
        let heading = headings.iter().position(|own| own.cluster_id == cluster)?;
        let daily = |count: fn(&DayTotals) -> i64| {
            let own = days.iter().filter(|it| it.cluster_id == cluster);
            daily_counts(own.map(|it| (it.day, count(it))), first_day, RECENT_DAYS)
        };
        let daily = [daily(|it| it.crash_count), daily(|it| it.occurrence_count)];
        let latest = Latest {
            headline: latest[place].clone(),
            release: releases[place].clone(),
            statement: statements[place].clone(),
            likely_fixed: &likely_fixed,
        };
        let heading = headings.swap_remove(heading);
        summarise(caller, scope, heading, latest, by_cluster[place], daily)
    });
    Ok(summaries.collect())
}

/// What a cluster's latest crashes add to its heading.
struct Latest<'a> {
    statement: Option<String>,
    likely_fixed: &'a [Share],
    headline: Headline,
    release: Option<String>,
}

/// For each cluster, the latest crash of the group that leads it.
async fn latest_headlines(db: &mut Db, clusters: &[&[ShareFacts]]) -> Result<Vec<Headline>> {
    let leads = clusters.iter().map(|shares| &shares[0]);
    let (groups, owners): (Vec<_>, Vec<_>) = (leads.clone())
        .map(|lead| (lead.lead_group_id, lead.project_id))
        .unzip();
    let owners = projects::by_ids(db, &owners).await?;
    let mut crashes: HashMap<GroupId, Crash> =
        HashMap::from_iter(row_facts::latest_crashes(db, &groups).await?);
    let headlines = leads.map(|lead| {
        let owner = owners.iter().find(|owner| owner.id == lead.project_id)?;
        Some(Headline::of(
            &owner.view(crashes.remove(&lead.lead_group_id)?),
        ))
    });
    Ok(headlines.map(Option::unwrap_or_default).collect())
}

async fn last_releases(
    db: &mut Db,
    scope: &ProjectSet,
    clusters: &[&[ShareFacts]],
) -> Result<Vec<Option<String>>> {
    let latest = clusters.iter().filter_map(|shares| {
        let facts =
            (shares.iter()).max_by_key(|it| (scope.contains(it.project_id), it.last_seen))?;
        Some((facts.share(), facts.last_seen))
    });
    Ok(row_facts::releases_at(db, &Vec::from_iter(latest)).await?)
}

/// A count for each of `length` days. A date ahead of our clock counts on the last.
pub(super) fn daily_counts(
    days: impl Iterator<Item = (NaiveDate, i64)>,
    first_day: NaiveDate,
    length: u64,
) -> Vec<i64> {
    let mut counts = vec![0; length as usize];
    for (day, count) in days {
        if let Ok(place) = u64::try_from((day - first_day).num_days()) {
            counts[place.min(length - 1) as usize] += count;
        }
    }
    counts
}

fn summarise(
    caller: &Caller,
    scope: &ProjectSet,
    heading: Heading,
    latest: Latest<'_>,
    shares: &[ShareFacts],
    [daily_counts, daily_occurrences]: [Vec<i64>; 2],
) -> Option<ClusterSummary> {
    let counted = || shares.iter().filter(|own| scope.contains(own.project_id));
    let is_likely_fixed = |facts: &ShareFacts| latest.likely_fixed.contains(&facts.share());
    let by_urgency = [
        Status::Regressed,
        Status::Open,
        Status::Resolved,
        Status::Ignored,
    ];
    let assignees: BTreeSet<_> = counted().filter_map(|it| it.assignee.clone()).collect();
    let (last_week, this_week) = daily_counts.split_at(TREND_DAYS as usize);
    Some(ClusterSummary {
        id: heading.cluster_public_id,
        class: heading.class,
        message: heading.message,
        culprit_function: heading.culprit_function,
        culprit_file: heading.culprit_file,
        culprit_line: latest.headline.culprit_line,
        caller: latest.headline.caller,
        statement: latest.statement,
        is_likely_fixed: counted().any(is_likely_fixed),
        culprit_module: heading.culprit_module,
        culprit_in_dependency: heading.culprit_in_dependency,
        crash_count: counted().map(|share| share.crash_count).sum(),
        occurrence_count: counted().map(|share| share.occurrence_count).sum(),
        first_seen: counted().map(|share| share.first_seen).min()?,
        last_seen: counted().map(|share| share.last_seen).max()?,
        last_release: latest.release,
        status: (by_urgency.into_iter())
            .find(|&status| counted().any(|share| share.status == status))?,
        needs_look: counted().any(|share| share.needs_look),
        assignees: Vec::from_iter(assignees),
        trend: this_week.iter().sum::<i64>() - last_week.iter().sum::<i64>(),
        daily_counts,
        daily_occurrences,
        projects: shares
            .iter()
            .map(|share| state_of(caller, share, is_likely_fixed(share)))
            .collect(),
    })
}

fn state_of(caller: &Caller, share: &ShareFacts, is_likely_fixed: bool) -> ProjectState {
    ProjectState {
        is_likely_fixed,
        name: share.project_name.clone(),
        crash_count: share.crash_count,
        occurrence_count: share.occurrence_count,
        first_seen: share.first_seen,
        last_seen: share.last_seen,
        status: share.status,
        fixed_in: share.fixed_in.clone(),
        fixed_in_next_release: share.is_fixed_in_next_release,
        needs_look: share.needs_look,
        assignee: share.assignee.clone(),
        ignored_until: None,
        may_triage: caller.may(Action::Triage, share.project_id),
        id: share.project_id,
        lead_group_id: share.lead_group_id,
    }
}
