//! Groups and clusters held in memory, searched the way the server searches its database.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::clusters::{Candidate, ClusterMatch, MEMBERS_PER_CLUSTER};
use super::neighbours::Neighbours;
use super::placement::{Placement, Subject, place};
use super::profile::Profile;
use super::search::{GROUPS_PER_KEY, KeyHit, Rarity, shortlist};
use crate::model::{ClusterId, CulpritLocation, GroupId, ProjectId};

/// Groups are numbered from 0 as they arrive; a cluster has the number of one of its groups.
#[derive(Default)]
pub struct MemoryIndex {
    groups: Vec<Group>,
    projects: HashMap<String, ProjectId>,
    by_fingerprint: HashMap<(ProjectId, String), GroupId>,
    /// Oldest first. Without a project, those of all projects.
    by_key: HashMap<(i64, Option<ProjectId>), Vec<GroupId>>,
    members: HashMap<ClusterId, BTreeSet<GroupId>>,
}

struct Group {
    project: ProjectId,
    cluster: ClusterId,
    profile: Arc<Profile>,
}

impl MemoryIndex {
    /// Adds a crash and gives its group, or None where it is not placeable.
    pub fn add(&mut self, profile: &Profile) -> Option<GroupId> {
        let project = self.project_of(profile);
        self.projects.insert(profile.project.clone(), project);
        let identity = (project, profile.fingerprint.clone());
        if let Some(&group) = self.by_fingerprint.get(&identity) {
            return Some(group);
        }
        let group = GroupId(self.groups.len() as i64);
        let neighbours = self.search(profile);
        let (cluster, absorbed) = match place(
            Subject::Crash(&CulpritLocation::default()),
            &neighbours,
            &[],
        ) {
            Placement::Nowhere => return None,
            Placement::Group(known) => return Some(known),
            Placement::Cluster { home, absorbed } => (home, absorbed),
            Placement::NewCluster => (ClusterId(group.0), Vec::new()),
        };
        self.groups.push(Group {
            project,
            cluster,
            profile: neighbours.profile,
        });
        let moved: Vec<_> = (absorbed.iter())
            .flat_map(|other| self.members.remove(other))
            .flatten()
            .collect();
        for member in moved.into_iter().chain([group]) {
            self.groups[member.0 as usize].cluster = cluster;
            self.members.entry(cluster).or_default().insert(member);
        }
        for key in profile.keys() {
            for scope in [None, Some(project)] {
                self.by_key.entry((key, scope)).or_default().push(group);
            }
        }
        self.by_fingerprint.insert(identity, group);
        Some(group)
    }

    pub fn cluster_of(&self, group: GroupId) -> ClusterId {
        self.groups[group.0 as usize].cluster
    }

    /// The clusters worth a look beside a crash's own, best first.
    pub fn related(&self, profile: &Profile, own_cluster: Option<ClusterId>) -> Vec<ClusterMatch> {
        let mut ranked = self.search(profile).ranked;
        ranked.retain(|found| Some(found.cluster) != own_cluster);
        ranked
    }

    fn project_of(&self, profile: &Profile) -> ProjectId {
        let unused = ProjectId(self.projects.len() as i64);
        self.projects
            .get(&profile.project)
            .copied()
            .unwrap_or(unused)
    }

    /// Leaves out the crash's own group.
    fn search(&self, profile: &Profile) -> Neighbours {
        let project = self.project_of(profile);
        let own = self
            .by_fingerprint
            .get(&(project, profile.fingerprint.clone()))
            .copied();
        let mut hits = Vec::new();
        for key in profile.keys() {
            let lists = [None, Some(project)]
                .into_iter()
                .filter_map(|scope| self.by_key.get(&(key, scope)));
            let newest = lists.flat_map(|groups| groups.iter().rev().take(GROUPS_PER_KEY));
            hits.extend(newest.map(|&group| KeyHit { key, group }));
        }
        hits.retain(|hit| Some(hit.group) != own);
        let rarity = Rarity::count(&hits);
        let mut found = BTreeSet::new();
        for group in shortlist(profile, &hits, &rarity) {
            found.insert(group);
            found.extend(
                self.members[&self.cluster_of(group)]
                    .iter()
                    .take(MEMBERS_PER_CLUSTER),
            );
        }
        found.retain(|&group| Some(group) != own);
        let candidates = found
            .into_iter()
            .map(|group| self.candidate(group))
            .collect();
        Neighbours::new(Arc::new(profile.clone()), project, candidates, rarity)
    }

    fn candidate(&self, group: GroupId) -> Candidate {
        let Group {
            project,
            cluster,
            profile,
        } = &self.groups[group.0 as usize];
        Candidate {
            group,
            project: *project,
            cluster: *cluster,
            fingerprint: profile.fingerprint.clone(),
            is_outdated: false,
            site: None,
            profile: profile.clone(),
        }
    }
}
