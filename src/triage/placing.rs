//! Gives a crash its group, and a new group its cluster.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::moving::move_groups;
use super::neighbours::{self, Neighbours, profile_of};
use crate::crash::{self, Crash, RULES_VERSION, ReleaseOrigin};
use crate::grouping::Profile;
use crate::store::crashes::{Arrival, CrashColumns};
use crate::store::groups::{self, Face, Group, NewGroup, Site};
use crate::store::projects::Project;
use crate::store::stacks::Packed;
use crate::store::{self, ProjectSet, clusters};

/// A crash of a known project, with all that can be worked out before taking the lock.
pub struct Incoming {
    /// Under the project's rules.
    pub seen: Crash,
    pub columns: CrashColumns,
}

impl Incoming {
    pub(super) fn new(
        project: &Project,
        mut crash: Crash,
        submitted_release: Option<&str>,
    ) -> Self {
        let packed = Packed::new(&mut crash);
        let culprit_line = crash
            .culprit
            .as_ref()
            .and_then(|frame| frame.line?.try_into().ok());
        let caller = crash
            .culprit_index
            .and_then(|index| crash.frames.get(index + 1)?.function.clone());
        let goroutines = (!crash.goroutines.is_empty()).then(|| store::to_json(&crash.goroutines));
        let seen = project.view(crash);
        let submitted = submitted_release.map(|release| (release, ReleaseOrigin::Submitter));
        let release = submitted.or(seen
            .release_hint
            .as_ref()
            .map(|hint| (hint.version.as_str(), hint.origin)));
        let columns = CrashColumns {
            release: release.map(|(version, _)| indexable(version)),
            release_origin: release.map(|(_, origin)| origin.into()),
            go_version: seen.go_version.as_deref().map(indexable),
            module_version: seen
                .culprit
                .as_ref()
                .and_then(|frame| frame.module_version.as_deref())
                .map(indexable),
            culprit_line,
            caller,
            packed,
            goroutines,
            source_text: None,
        };
        Self { seen, columns }
    }

    /// Its group among `groups`, which are newest first: a site that holds it, else the main one.
    pub(super) fn own_group<'a>(&self, project: i64, groups: &'a [Group]) -> Option<&'a Group> {
        let mut twins = groups.iter().filter(|group| {
            group.project_id == project && group.fingerprint == self.seen.fingerprint
        });
        let at_site = twins
            .clone()
            .find(|group| group.site.as_ref().is_some_and(|site| self.is_at(site)));
        at_site.or_else(|| twins.find(|group| group.site.is_none()))
    }

    pub(super) fn is_at(&self, site: &Site) -> bool {
        site.holds(
            self.columns.release.as_deref(),
            self.columns.culprit_line,
            self.columns.caller.as_deref(),
        )
    }

    pub(super) fn face(&self, profile: &Profile) -> sqlx::Result<Face<'_>> {
        Ok(Face {
            sample: store::to_json(&self.columns.packed.unpack()?),
            seen: &self.seen,
            keys: profile.keys(),
        })
    }
}

/// Versions are parts of keys, whose size PostgreSQL limits.
fn indexable(version: &str) -> String {
    version.chars().take(100).collect()
}

/// Where a crash went.
#[derive(Clone, Default)]
pub struct Placed {
    /// None where there is too little evidence.
    pub group: Option<Group>,
    pub arrival: Arrival,
    /// Whether it is its project's first crash in its cluster.
    pub is_first_in_project: bool,
}

impl Placed {
    pub(super) fn known(group: &Group) -> Self {
        let arrival = Arrival {
            known_in: vec![group.project_id],
            similar_in: Vec::new(),
        };
        Self {
            group: Some(group.clone()),
            arrival,
            is_first_in_project: false,
        }
    }
}

/// Places a crash that has no group yet. `own_report` holds the groups that its report made, which
/// do not count as having been seen before. Needs the lock.
pub(super) async fn place(
    db: &mut PgConnection,
    project: &Project,
    crash: &Incoming,
    occurred_at: DateTime<Utc>,
    own_report: &[i64],
) -> sqlx::Result<Placed> {
    let profile = profile_of(project, &crash.seen);
    if !profile.is_placeable() {
        return Ok(Placed::default());
    }
    let mut found =
        neighbours::search(db, &profile, Some(project.id), &ProjectSet::ALL, None).await?;
    let outdated = outdated_twins(&found, project.id, &crash.seen);
    for twin in &outdated {
        groups::set_fingerprint(db, twin.id, &twin.fingerprint).await?;
    }
    if let Some(group) = crash.own_group(project.id, &outdated) {
        return Ok(Placed::known(group));
    }
    let similar_in = found.projects_alike(&profile, own_report);
    found.leave_out(&clusters_of_other_sites(&found, project.id, &crash.seen));
    let homes = found.homes();
    let (cluster_id, known_in, is_first_in_project) = match homes.split_first() {
        Some((&home, others)) => {
            absorb(db, home, others).await?;
            let is_first = store::states::get(db, home, project.id).await?.is_none();
            (
                home,
                clusters::projects(db, home, own_report).await?,
                is_first,
            )
        }
        None => (clusters::create(db).await?.id, Vec::new(), true),
    };
    let new = NewGroup {
        project_id: project.id,
        cluster_id,
        site: None,
        pinned: false,
        first_seen: occurred_at,
        face: crash.face(&profile)?,
    };
    let group = groups::create(db, &new).await?;
    Ok(Placed {
        group: Some(group),
        arrival: Arrival {
            known_in,
            similar_in,
        },
        is_first_in_project,
    })
}

pub(super) fn is_outdated(group: &Group) -> bool {
    group.fingerprint.split(['-', ':']).next() != Some(RULES_VERSION)
}

/// The project's groups from older rules that today's rules give this crash's fingerprint, with
/// that fingerprint, newest first. They carry on, so an upgrade needs no regrouping first.
pub(super) fn outdated_twins(found: &Neighbours, project: i64, crash: &Crash) -> Vec<Group> {
    let mut twins: Vec<Group> = (found.by_group.values())
        .filter(|old| old.group.project_id == project && is_outdated(&old.group))
        .filter(|old| crate::crash::fingerprint(&old.sample) == crash.fingerprint)
        .map(|old| Group {
            fingerprint: crash.fingerprint.clone(),
            ..old.group.clone()
        })
        .collect();
    twins.sort_by_key(|group| std::cmp::Reverse(group.id));
    let main = twins
        .iter()
        .rev()
        .find(|group| group.site.is_none())
        .map(|group| group.id);
    twins.retain(|group| group.site.is_some() || Some(group.id) == main);
    twins
}

/// A person split these off from this very fingerprint, so likeness says nothing about them.
pub(super) fn clusters_of_other_sites(found: &Neighbours, project: i64, crash: &Crash) -> Vec<i64> {
    let groups = found.by_group.values().map(|neighbour| &neighbour.group);
    let twins = groups
        .filter(|group| group.project_id == project && group.fingerprint == crash.fingerprint);
    twins
        .filter(|group| group.site.is_some())
        .map(|group| group.cluster_id)
        .collect()
}

/// Merges the clusters that a new crash shows to be one bug, but none that a person has worked on.
async fn absorb(db: &mut PgConnection, home: i64, others: &[i64]) -> sqlx::Result<()> {
    for &other in others {
        let kept_apart = clusters::kept_apart_from(db, home, &ProjectSet::ALL).await?;
        if !kept_apart.contains(&other)
            && !clusters::is_touched(db, other).await?
            && !clusters::is_touched(db, home).await?
        {
            let moved = groups::of_cluster(db, other, &ProjectSet::ALL).await?;
            move_groups(db, &moved, home).await?;
        }
    }
    Ok(())
}
