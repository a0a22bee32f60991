//! Finds the stored groups that are like a crash, through indexes and in bounded number.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::crash::{Crash, Frame};
use crate::go::Class;
use crate::grouping::{self, Candidate, ClusterMatch, Likeness, Profile, Rarity};
use crate::store::groups::{self, Group};
use crate::store::projects::{self, Project};
use crate::store::{ProjectSet, clusters};

const MOST_RELATED: usize = 5;

/// Another cluster that may be the same bug, shown by its closest member that the caller may see.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Related {
    pub cluster_id: String,
    /// From 0 to 1.
    pub score: f64,
    pub reasons: Vec<String>,
    pub group_id: String,
    pub project: String,
    pub class: Class,
    pub message: Option<String>,
    pub culprit: Option<Frame>,
}

pub(super) struct Neighbour {
    pub group: Group,
    /// By built-in rules alone.
    pub sample: Crash,
}

pub(super) struct Neighbours {
    /// Best first.
    pub ranked: Vec<ClusterMatch>,
    pub by_group: HashMap<i64, Neighbour>,
    candidates: Vec<Candidate>,
    projects: HashMap<i64, Project>,
    pub rarity: Rarity,
}

/// `seen` already has the project's rules applied.
pub(super) fn profile_of(project: &Project, seen: &Crash) -> Profile {
    Profile::new(seen, &project.name, &project.rules)
}

/// Searches `within` for groups like `profile`, which is of `project`, leaving out `own_group`.
pub(super) async fn search(
    db: &mut PgConnection,
    profile: &Profile,
    project: Option<i64>,
    within: &ProjectSet,
    own_group: Option<i64>,
) -> sqlx::Result<Neighbours> {
    let mut hits = groups::key_hits(db, &profile.keys(), project, within).await?;
    hits.retain(|hit| Some(hit.group) != own_group);
    let rarity = Rarity::count(&hits);
    let shortlist = grouping::shortlist(profile, &hits, &rarity);
    let mut found = Neighbours {
        ranked: Vec::new(),
        by_group: HashMap::new(),
        candidates: Vec::new(),
        projects: HashMap::new(),
        rarity,
    };
    if shortlist.is_empty() {
        return Ok(found);
    }
    let stored = groups::with_fellows(db, &shortlist, within).await?;
    let owners: Vec<_> = stored
        .iter()
        .map(|stored| stored.group.project_id)
        .collect();
    found.projects = projects::by_ids(db, &owners)
        .await?
        .into_iter()
        .map(|project| (project.id, project))
        .collect();
    for stored in stored
        .into_iter()
        .filter(|stored| Some(stored.group.id) != own_group)
    {
        let Some(owner) = found.projects.get(&stored.group.project_id) else {
            continue;
        };
        let (sample, group) = (stored.sample()?, stored.group);
        let profile = profile_of(owner, &owner.view(sample.clone()));
        found.candidates.push(Candidate {
            group: group.id,
            cluster: group.cluster_id,
            profile,
        });
        found.by_group.insert(group.id, Neighbour { group, sample });
    }
    found.ranked = grouping::rank(profile, &found.candidates, &found.rarity);
    Ok(found)
}

impl Neighbours {
    /// The clusters that the crash belongs in, best first.
    pub fn homes(&self) -> Vec<i64> {
        grouping::homes(&self.ranked, &self.candidates, &self.rarity)
    }

    pub fn leave_out(&mut self, clusters: &[i64]) {
        self.ranked
            .retain(|found| !clusters.contains(&found.cluster));
    }

    pub fn members_of(&self, cluster: i64) -> impl Iterator<Item = &Group> {
        self.by_group
            .values()
            .map(|neighbour| &neighbour.group)
            .filter(move |group| group.cluster_id == cluster)
    }

    /// Whether the crash is the same bug as `cluster` as a whole, or as a member older than `group`.
    pub fn still_holds(&self, profile: &Profile, cluster: i64, group: i64) -> bool {
        let is_same = |comparison: &grouping::Comparison| comparison.likeness == Likeness::Same;
        let mut older = self
            .candidates
            .iter()
            .filter(|other| other.cluster == cluster && other.group < group);
        self.ranked
            .iter()
            .any(|found| found.cluster == cluster && is_same(&found.comparison))
            || older.any(|other| is_same(&grouping::compare(profile, &other.profile, &self.rarity)))
    }

    /// The projects with a group that is like the crash, not counting `except_groups`.
    pub fn projects_alike(&self, profile: &Profile, except_groups: &[i64]) -> Vec<i64> {
        let mut projects = Vec::new();
        for candidate in &self.candidates {
            let project = self.by_group[&candidate.group].group.project_id;
            if !projects.contains(&project)
                && !except_groups.contains(&candidate.group)
                && self
                    .ranked
                    .iter()
                    .any(|found| found.cluster == candidate.cluster)
                && grouping::compare(profile, &candidate.profile, &self.rarity).likeness
                    != Likeness::Unrelated
            {
                projects.push(project);
            }
        }
        projects
    }

    /// The best clusters other than `own_cluster` and those that people keep apart from it.
    pub async fn related(
        mut self,
        db: &mut PgConnection,
        own_cluster: Option<i64>,
        visible: &ProjectSet,
    ) -> sqlx::Result<Vec<Related>> {
        if let Some(own) = own_cluster {
            self.leave_out(&[own]);
            if !self.ranked.is_empty() {
                self.leave_out(&clusters::kept_apart_from(db, own, visible).await?);
            }
        }
        Ok(self
            .ranked
            .iter()
            .take(MOST_RELATED)
            .map(|found| self.describe(found))
            .collect())
    }

    fn describe(&self, found: &ClusterMatch) -> Related {
        let Neighbour { group, sample } = &self.by_group[&found.closest_group];
        let project = &self.projects[&group.project_id];
        let seen = project.view(sample.clone());
        Related {
            cluster_id: group.cluster_public_id.clone(),
            score: (found.comparison.score * 1000.0).round() / 1000.0,
            reasons: found.comparison.reasons.clone(),
            group_id: group.public_id.clone(),
            project: project.name.clone(),
            class: seen.class,
            message: seen.message,
            culprit: seen.culprit,
        }
    }
}
