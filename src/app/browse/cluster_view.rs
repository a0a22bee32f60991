//! One cluster as one caller may see it.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use super::cluster_list::{self, ClusterSummary};
use super::history::{self, HistoryEntry};
use super::related::{Related, related};
use super::spread::{self, HourCount, LabelCounts};
use crate::app::ingest::search::{Search, profile_of};
use crate::app::source::view::{self as source, SourceView};
use crate::app::source::website;
use crate::app::{App, Caller, Error, Result};
use crate::crash::explain::Explanation;
use crate::crash::{Crash, Frame, ReleaseOrigin, Role};
use crate::go::{Class, release};
use crate::grouping::{self, Likeness, Profile, Rarity};
use crate::model::{ClusterId, GroupId, Project, ProjectId, ProjectSet, Share, Site, Status};
use crate::render::code::explanation;
use crate::source::links::Sources;
use crate::store::browse::cluster_facts::{self, Member, Versions};
use crate::store::browse::report_search::{self, ReportSummary};
use crate::store::ingest::{groups, lines};
use crate::store::triage::{ignores, separations, states};
use crate::store::{self, Db, projects};

const MOST_VARIANTS: i64 = 30;
const LATEST_REPORTS: i64 = 6;

#[derive(Serialize, ToSchema)]
#[schema(as = Cluster)]
pub struct ClusterView {
    #[serde(flatten)]
    pub summary: ClusterSummary,
    /// The latest crash of the first variant.
    pub example: Example,
    pub explanation: Explanation,
    /// The chosen group, or else one with a whole stack, and then the largest; at most 30.
    pub variants: Vec<Variant>,
    pub variant_count: i64,
    /// The days (UTC) that had crashes, oldest first.
    pub timeline: Vec<DayCount>,
    /// The hours of the last two days that had occurrences, oldest first.
    pub hours: Vec<HourCount>,
    /// Where it happens, and whether the process died.
    pub labels: Vec<LabelCounts>,
    pub releases: Vec<VersionCount>,
    /// Of the dependency that the culprit is in.
    pub module_versions: Vec<VersionCount>,
    pub go_versions: Vec<VersionCount>,
    pub dependency_fixes: Vec<DependencyFix>,
    /// The dependencies that its stacks name, innermost first.
    pub modules: Vec<String>,
    pub related: Vec<Related>,
    /// The clusters that people have said are not the same.
    pub kept_apart: Vec<NamedCluster>,
    pub latest_reports: Vec<ReportSummary>,
    /// Notes and history, latest first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Serialize, ToSchema)]
pub struct Example {
    pub report_id: String,
    pub project: String,
    pub release: Option<String>,
    pub release_origin: Option<ReleaseOrigin>,
    pub crash: Crash,
    #[serde(flatten)]
    pub source: SourceView,
    /// For each frame, where its source can be read.
    pub source_urls: Vec<Option<String>>,
    #[serde(skip)]
    pub sources: Sources,
}

/// One group of a cluster.
#[derive(Serialize, ToSchema)]
pub struct Variant {
    pub group_id: String,
    pub project: String,
    pub fingerprint: String,
    pub class: Class,
    pub message: Option<String>,
    pub culprit: Option<Frame>,
    /// The function that called the culprit, or that called into its dependency.
    pub caller: Option<String>,
    pub crash_count: i64,
    pub occurrence_count: i64,
    pub site: Option<Site>,
    /// Why it is with the other variants. The first has none.
    pub reasons: Vec<String>,
    pub may_triage: bool,
}

#[derive(Serialize, ToSchema)]
pub struct DayCount {
    pub day: NaiveDate,
    pub crash_count: i64,
    pub occurrence_count: i64,
}

#[derive(Serialize, ToSchema)]
pub struct VersionCount {
    /// The project or module that it is a version of, or `go`.
    pub of: String,
    pub version: String,
    pub crash_count: i64,
    pub occurrence_count: i64,
}

#[derive(Serialize, ToSchema)]
pub struct DependencyFix {
    pub module: String,
    pub versions: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct NamedCluster {
    pub id: String,
    /// Its class and culprit.
    pub name: String,
}

/// A group with its sample under its project's rules.
struct Seen {
    member: Member,
    crash: Crash,
    profile: Profile,
}

/// `variant` is the id of the group to show first.
pub async fn cluster(
    app: &App,
    caller: &Caller,
    id: &str,
    variant: Option<&str>,
) -> Result<ClusterView> {
    let gone = || Error::NotFound("cluster");
    let visible = caller.visible();
    let db = &mut app.db().await?;
    let cluster = caller.cluster(db, id).await?.id;
    let summaries = cluster_list::summaries(db, caller, &visible, &[cluster]).await?;
    let mut summary = summaries.into_iter().next().ok_or_else(gone)?;
    for project in summary
        .projects
        .iter_mut()
        .filter(|it| it.status == Status::Ignored)
    {
        let share = Share {
            cluster_id: cluster,
            project_id: project.id,
        };
        project.ignored_until = ignores::of_share(db, share).await?.map(|(_, until)| until);
    }
    let own = ProjectSet::of(summary.projects.iter().map(|project| project.id));
    let projects: HashMap<_, _> = (projects::list(db, &own).await?.into_iter())
        .map(|project| (project.id, project))
        .collect();

    let mut first = summary.projects[0].lead_group_id;
    if let Some(variant) = variant
        && let Some(chosen) = groups::by_public_id(db, variant, &visible).await?
        && chosen.cluster_id == cluster
    {
        first = chosen.id;
    }
    let mut seen = Vec::new();
    let members = cluster_facts::members(db, cluster, &own, first, MOST_VARIANTS).await?;
    let lines = lines::firsts(db, &Vec::from_iter(members.iter().map(|it| it.id))).await?;
    for member in members {
        let project = projects.get(&member.project_id).ok_or_else(gone)?;
        let crash = project.view(store::from_json(&member.sample)?);
        let profile = lines
            .get(&member.id)
            .into_iter()
            .fold(profile_of(project, &crash), Profile::at);
        seen.push(Seen {
            member,
            crash,
            profile,
        });
    }
    if variant.is_none()
        && let Some(whole) = seen.iter().position(|it| !it.crash.cut)
    {
        seen[..=whole].rotate_right(1);
    }
    let lead = seen.first().ok_or_else(gone)?;
    let (project, group) = (&projects[&lead.member.project_id], lead.member.id);
    let mut search = Search::within(&visible);
    let found = search
        .neighbours_of_group(db, project, &lead.crash, group)
        .await?;
    let variants = (0..seen.len())
        .map(|place| variant_of(caller, &projects, &seen, place, &found.rarity))
        .collect();
    let example = example_of(db, caller, project, group)
        .await?
        .ok_or_else(gone)?;
    let versions = cluster_facts::versions(db, cluster, &own).await?;
    let days = cluster_facts::days(db, &[cluster], &own, NaiveDate::default()).await?;
    let reports = report_search::Search {
        scope: &visible,
        text: "",
        cluster: Some(cluster),
        only_without_crash: false,
        only_unplaced: false,
        after: None,
        limit: LATEST_REPORTS,
    };
    let apart = separations::kept_apart_from(db, cluster, &visible).await?;
    let apart = cluster_facts::cluster_headings(db, &apart, &visible)
        .await?
        .into_iter()
        .filter(|it| it.cluster_id != cluster);
    Ok(ClusterView {
        kept_apart: apart
            .map(|it| NamedCluster {
                name: it.name(),
                id: it.cluster_public_id,
            })
            .collect(),
        explanation: explanation(&example.crash, &example.source.reading),
        example,
        variants,
        variant_count: lead.member.group_count,
        timeline: (days.into_iter())
            .map(|it| DayCount {
                day: it.day,
                crash_count: it.crash_count,
                occurrence_count: it.occurrence_count,
            })
            .collect(),
        hours: spread::hours(db, cluster, &own).await?,
        labels: spread::labels(db, cluster, &own).await?,
        releases: tally(&versions, |row| {
            Some((&projects.get(&row.project_id)?.name, &row.release))
        }),
        module_versions: tally(&versions, |row| {
            Some((row.module.as_ref()?, &row.module_version))
        }),
        go_versions: tally(&versions, |row| Some(("go", &row.go_version))),
        dependency_fixes: dependency_fixes(db, cluster, &seen).await?,
        modules: dependencies_of(&seen),
        related: related(db, &search, &found, Some(cluster)).await?,
        latest_reports: report_search::find(db, &reports).await?,
        history: history::of_cluster(db, caller, cluster).await?,
        summary,
    })
}

/// The cluster that a group is in, with that group as its first variant.
pub async fn cluster_of_group(app: &App, caller: &Caller, id: &str) -> Result<ClusterView> {
    let stored = groups::by_public_id(&mut app.db().await?, id, &caller.visible()).await?;
    let group = stored.ok_or(Error::NotFound("group"))?;
    cluster(app, caller, &group.cluster_public_id, Some(id)).await
}

/// For each project of the cluster that the caller may triage, whom it can be assigned to there:
/// the caller, if an administrator, and the project's members.
pub async fn assignees(
    app: &App,
    caller: &Caller,
    cluster: &ClusterSummary,
) -> Result<Vec<(String, Vec<String>)>> {
    let own: Vec<_> = cluster
        .projects
        .iter()
        .filter(|project| project.may_triage)
        .collect();
    let ids: Vec<_> = own.iter().map(|project| project.id).collect();
    let members = cluster_facts::member_names(&mut app.db().await?, &ids).await?;
    let administrator = caller
        .user()
        .filter(|user| user.is_admin)
        .map(|user| &user.name);
    let names_in = |project| {
        let names = members
            .iter()
            .filter(|(own, name)| *own == project && Some(name) != administrator);
        administrator
            .into_iter()
            .chain(names.map(|(_, name)| name))
            .cloned()
            .collect()
    };
    Ok(own
        .iter()
        .map(|project| (project.name.clone(), names_in(project.id)))
        .collect())
}

async fn example_of(
    db: &mut Db,
    caller: &Caller,
    project: &Project,
    group: GroupId,
) -> Result<Option<Example>> {
    let Some(latest) = cluster_facts::latest_crash(db, group).await? else {
        return Ok(None);
    };
    let crash = project.view(latest.crash);
    let source = (source::stored(db, caller, project.id, &latest.key).await?).unwrap_or_default();
    let (release, release_origin) =
        source.release_or_inferred(latest.release, latest.release_origin);
    let sources = Sources::new(
        &crash,
        website::of_project(db, project).await?.as_ref(),
        (release.as_deref(), release_origin),
        source.reading.code.as_ref(),
    );
    Ok(Some(Example {
        report_id: latest.report_public_id,
        project: project.name.clone(),
        release,
        source,
        release_origin,
        source_urls: (crash.frames.iter())
            .map(|frame| sources.link(frame).map(|link| link.url))
            .collect(),
        sources,
        crash,
    }))
}

fn variant_of(
    caller: &Caller,
    projects: &HashMap<ProjectId, Project>,
    all: &[Seen],
    place: usize,
    rarity: &Rarity,
) -> Variant {
    let Seen { member, crash, .. } = &all[place];
    Variant {
        group_id: member.public_id.clone(),
        project: projects[&member.project_id].name.clone(),
        fingerprint: member.fingerprint.clone(),
        class: crash.class,
        message: crash.message.clone(),
        culprit: crash.culprit.clone(),
        caller: caller_in(crash),
        crash_count: member.crash_count,
        occurrence_count: member.occurrence_count,
        site: member.site.as_ref().map(|site| site.0.clone()),
        reasons: match place {
            0 => Vec::new(),
            _ => reasons_for(&all[place], &all[0], rarity),
        },
        may_triage: caller.may(crate::model::Action::Triage, member.project_id),
    }
}

fn caller_in(crash: &Crash) -> Option<String> {
    let (culprit, below) = crash.frames.get(crash.culprit_index?..)?.split_first()?;
    let is_outside = |frame: &&Frame| {
        culprit.role == Role::Dependency
            && matches!(frame.role, Role::Own | Role::Dependency)
            && frame.module != culprit.module
    };
    let caller = below.iter().find(is_outside).or(below.first());
    caller?.function.clone()
}

fn reasons_for(variant: &Seen, first: &Seen, rarity: &Rarity) -> Vec<String> {
    let comparison = grouping::compare(&variant.profile, &first.profile, rarity);
    let mut reasons = comparison.reasons;
    if comparison.likeness != Likeness::Same {
        let how = if variant.member.pinned || first.member.pinned {
            "A person put them together."
        } else {
            "Not a close match to the first variant by itself."
        };
        reasons.insert(0, how.to_owned());
    }
    reasons
}

async fn dependency_fixes(
    db: &mut Db,
    cluster: ClusterId,
    seen: &[Seen],
) -> Result<Vec<DependencyFix>> {
    let frames = || seen.iter().flat_map(|variant| &variant.crash.frames);
    let fixes = states::dependency_fixes(db, cluster).await?.into_iter();
    Ok(fixes
        .filter(|(module, _)| frames().any(|frame| frame.module.as_ref() == Some(module)))
        .map(|(module, versions)| DependencyFix { module, versions })
        .collect())
}

fn dependencies_of(seen: &[Seen]) -> Vec<String> {
    let mut modules = Vec::new();
    for Seen { crash, .. } in seen {
        let frames = crash.culprit.iter().chain(&crash.frames);
        let theirs = frames.filter(|frame| frame.role == Role::Dependency);
        for module in theirs.filter_map(|frame| frame.module.as_ref()) {
            if !modules.contains(module) {
                modules.push(module.clone());
            }
        }
    }
    modules
}

/// Adds up the known versions, each owner's latest first.
fn tally<'a>(
    rows: &'a [Versions],
    version_of: impl Fn(&'a Versions) -> Option<(&'a str, &'a str)>,
) -> Vec<VersionCount> {
    let mut counts = BTreeMap::new();
    for row in rows {
        if let Some(key) = version_of(row).filter(|(_, version)| !version.is_empty()) {
            let (crashes, occurrences) = counts.entry(key).or_insert((0, 0));
            *crashes += row.crash_count;
            *occurrences += row.occurrence_count;
        }
    }
    let mut tally: Vec<_> = (counts.into_iter())
        .map(
            |((of, version), (crash_count, occurrence_count))| VersionCount {
                of: of.to_owned(),
                version: version.to_owned(),
                crash_count,
                occurrence_count,
            },
        )
        .collect();
    tally.sort_by(|a, b| (a.of.cmp(&b.of)).then_with(|| latest_first(&a.version, &b.version)));
    tally
}

/// Names that are no versions come last.
pub(super) fn latest_first(a: &str, b: &str) -> std::cmp::Ordering {
    release::compare(b, a)
        .unwrap_or_else(|| (!release::is_version(a), a).cmp(&(!release::is_version(b), b)))
}
