//! Groups and clusters held in memory, searched the way the server searches its database.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::clusters::{Candidate, ClusterMatch, MEMBERS_PER_CLUSTER, Neighbours};
use super::placement::{Placement, Subject, place};
use super::profile::Profile;
use super::search::{GROUPS_PER_KEY, KeyHit, Rarity, shortlist};
use super::twins::choose_twin;
use crate::model::{ClusterId, CulpritLine, GroupId, ProjectId};

/// Groups are numbered from 0 as they arrive; a cluster has the number of one of its groups.
#[derive(Default)]
pub struct MemoryIndex {
    groups: Vec<Group>,
    projects: HashMap<String, ProjectId>,
    twins: HashMap<(ProjectId, String), Vec<usize>>,
    /// Oldest first. Without a project, those of all projects.
    by_key: HashMap<(i64, Option<ProjectId>), Vec<GroupId>>,
    members: HashMap<ClusterId, BTreeSet<GroupId>>,
}

struct Group {
    project: ProjectId,
    cluster: ClusterId,
    profile: Arc<Profile>,
    lines: Vec<CulpritLine>,
}

impl MemoryIndex {
    /// Adds a crash and gives its group, or None where it is not placeable.
    pub fn add(&mut self, profile: &Profile) -> Option<GroupId> {
        let unused = ProjectId(self.projects.len() as i64);
        let project = *self
            .projects
            .entry(profile.project.clone())
            .or_insert(unused);
        let identity = (project, profile.fingerprint.clone());
        if let Some(twins) = self.twins.get(&identity) {
            let lines: Vec<_> = twins.iter().map(|&at| &self.groups[at].lines[..]).collect();
            if let Ok(at) = choose_twin(profile, &lines).map(|place| twins[place]) {
                if !self.groups[at].lines.contains(&profile.line) {
                    self.groups[at].lines.push(profile.line.clone());
                }
                return Some(GroupId(at as i64));
            }
        }
        let group = GroupId(self.groups.len() as i64);
        let neighbours = self.search(profile, None);
        let (cluster, absorbed) = match place(Subject::Crash, &neighbours, &[]) {
            Placement::Cluster { home, absorbed } => (home, absorbed),
            Placement::NewCluster => (ClusterId(group.0), Vec::new()),
            Placement::Nowhere => return None,
        };
        self.twins
            .entry(identity)
            .or_default()
            .push(self.groups.len());
        self.groups.push(Group {
            project,
            cluster,
            profile: neighbours.profile,
            lines: vec![profile.line.clone()],
        });
        let moved = absorbed.iter().flat_map(|other| self.members.remove(other));
        for member in moved.flatten().chain([group]).collect::<Vec<_>>() {
            self.groups[member.0 as usize].cluster = cluster;
            self.members.entry(cluster).or_default().insert(member);
        }
        for key in profile.keys() {
            for scope in [None, Some(project)] {
                self.by_key.entry((key, scope)).or_default().push(group);
            }
        }
        Some(group)
    }

    pub fn cluster_of(&self, group: GroupId) -> ClusterId {
        self.groups[group.0 as usize].cluster
    }

    /// The clusters worth a look beside that of a crash's own group, best first.
    pub fn related(&self, profile: &Profile, own: Option<GroupId>) -> Vec<ClusterMatch> {
        let mut ranked = self.search(profile, own).ranked;
        ranked.retain(|found| Some(found.cluster) != own.map(|group| self.cluster_of(group)));
        ranked
    }

    fn search(&self, profile: &Profile, own: Option<GroupId>) -> Neighbours {
        let project = (self.projects.get(&profile.project)).map_or(ProjectId(-1), |&id| id);
        let mut hits = Vec::new();
        for key in profile.keys() {
            let lists = [None, Some(project)].map(|scope| self.by_key.get(&(key, scope)));
            let newest =
                (lists.iter().flatten()).flat_map(|all| all.iter().rev().take(GROUPS_PER_KEY));
            hits.extend(newest.map(|&group| KeyHit { key, group }));
        }
        hits.retain(|hit| Some(hit.group) != own);
        let rarity = Rarity::count(&hits);
        let mut found = BTreeSet::from_iter(shortlist(profile, &hits, &rarity));
        for cluster in Vec::from_iter(found.iter().map(|&group| self.cluster_of(group))) {
            found.extend(self.members[&cluster].iter().take(MEMBERS_PER_CLUSTER));
        }
        found.retain(|&group| Some(group) != own);
        let candidate = |group: GroupId| {
            let stored = &self.groups[group.0 as usize];
            let lines = if stored.project == project {
                &stored.lines[..]
            } else {
                &[]
            };
            Candidate {
                group,
                project: stored.project,
                cluster: stored.cluster,
                fingerprint: stored.profile.fingerprint.clone(),
                is_outdated: false,
                awaits_review: false,
                site: None,
                profile: stored.profile.beside(&profile.line, lines),
            }
        };
        let candidates = found.into_iter().map(candidate).collect();
        Neighbours::new(profile.clone(), project, candidates, rarity)
    }
}
