//! The groups that a search found for one crash, compared with it cluster by cluster.

use std::sync::Arc;

use super::clusters::{Candidate, ClusterMatch, rank};
use super::compare::{Likeness, compare};
use super::profile::Profile;
use super::search::Rarity;
use crate::model::{GroupId, ProjectId};

pub struct Neighbours {
    /// The crash that was searched for.
    pub profile: Arc<Profile>,
    pub project: ProjectId,
    /// Oldest first.
    pub candidates: Vec<Candidate>,
    pub rarity: Rarity,
    /// The clusters that are the same bug or related to it, best first.
    pub ranked: Vec<ClusterMatch>,
}

impl Neighbours {
    pub fn new(
        profile: Arc<Profile>,
        project: ProjectId,
        candidates: Vec<Candidate>,
        rarity: Rarity,
    ) -> Self {
        Self {
            ranked: rank(&profile, &candidates, &rarity),
            profile,
            project,
            candidates,
            rarity,
        }
    }

    pub(super) fn likeness_to(&self, candidate: &Candidate) -> Likeness {
        compare(&self.profile, &candidate.profile, &self.rarity).likeness
    }

    /// The project's groups with the crash's fingerprint, oldest first.
    pub(super) fn twins(&self) -> impl Iterator<Item = &Candidate> + Clone {
        let is_twin = |it: &&Candidate| {
            it.project == self.project && it.fingerprint == self.profile.fingerprint
        };
        self.candidates.iter().filter(is_twin)
    }

    /// The twins to store under today's fingerprint, so that an upgrade needs no regrouping first.
    /// Where today's rules join several main groups, the oldest carries on.
    pub fn outdated_twins(&self) -> Vec<GroupId> {
        let main = self
            .twins()
            .find(|twin| twin.site.is_none())
            .map(|twin| twin.group);
        let carries_on = |twin: &&Candidate| {
            twin.is_outdated && (twin.site.is_some() || Some(twin.group) == main)
        };
        self.twins()
            .filter(carries_on)
            .map(|twin| twin.group)
            .collect()
    }

    /// The projects with a group that is like the crash, not counting `except_groups`.
    pub fn projects_alike(&self, except_groups: &[GroupId]) -> Vec<ProjectId> {
        let mut projects = Vec::new();
        for candidate in &self.candidates {
            if !projects.contains(&candidate.project)
                && !except_groups.contains(&candidate.group)
                && self
                    .ranked
                    .iter()
                    .any(|found| found.cluster == candidate.cluster)
                && self.likeness_to(candidate) != Likeness::Unrelated
            {
                projects.push(candidate.project);
            }
        }
        projects
    }
}
