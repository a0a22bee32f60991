//! Groups and clusters held in memory, searched the way the server searches its database.

use std::collections::{BTreeSet, HashMap};

use super::clusters::{Candidate, ClusterMatch, MEMBERS_PER_CLUSTER, homes, rank};
use super::profile::Profile;
use super::search::{GROUPS_PER_KEY, KeyHit, Rarity, shortlist};

/// Groups are numbered from 0 as they arrive; a cluster has the number of one of its groups.
#[derive(Default)]
pub struct MemoryIndex {
    groups: Vec<Group>,
    by_fingerprint: HashMap<(String, String), usize>,
    by_key: HashMap<i64, Vec<usize>>,
    by_project_and_key: HashMap<(String, i64), Vec<usize>>,
    members: HashMap<usize, Vec<usize>>,
}

struct Group {
    profile: Profile,
    cluster: usize,
}

impl MemoryIndex {
    /// Files a crash and gives its group, or None where it is not placeable.
    pub fn add(&mut self, profile: &Profile) -> Option<usize> {
        if !profile.is_placeable() {
            return None;
        }
        let identity = (profile.project.clone(), profile.fingerprint.clone());
        if let Some(&group) = self.by_fingerprint.get(&identity) {
            return Some(group);
        }
        let group = self.groups.len();
        let (candidates, rarity) = self.search(profile, None);
        let homes = homes(&rank(profile, &candidates, &rarity), &candidates, &rarity);
        let cluster = homes.first().map_or(group, |&home| home as usize);
        for &merged in homes.iter().skip(1) {
            for member in self.members.remove(&(merged as usize)).unwrap_or_default() {
                self.groups[member].cluster = cluster;
                self.members.entry(cluster).or_default().push(member);
            }
        }
        self.members.entry(cluster).or_default().push(group);
        for key in profile.keys() {
            self.by_key.entry(key).or_default().push(group);
            self.by_project_and_key
                .entry((profile.project.clone(), key))
                .or_default()
                .push(group);
        }
        self.by_fingerprint.insert(identity, group);
        self.groups.push(Group {
            profile: profile.clone(),
            cluster,
        });
        Some(group)
    }

    pub fn cluster_of(&self, group: usize) -> usize {
        self.groups[group].cluster
    }

    /// The clusters worth a look beside a crash's own, best first.
    pub fn related(&self, profile: &Profile, own_cluster: Option<usize>) -> Vec<ClusterMatch> {
        let (candidates, rarity) = self.search(profile, own_cluster);
        rank(profile, &candidates, &rarity)
    }

    fn search(&self, profile: &Profile, left_out: Option<usize>) -> (Vec<Candidate>, Rarity) {
        let mut hits = Vec::new();
        for key in profile.keys() {
            let lists = [
                self.by_key.get(&key),
                self.by_project_and_key.get(&(profile.project.clone(), key)),
            ];
            let groups = lists
                .into_iter()
                .flatten()
                .flat_map(|groups| groups.iter().rev().take(GROUPS_PER_KEY));
            hits.extend(groups.map(|&group| KeyHit {
                key,
                group: group as i64,
            }));
        }
        let rarity = Rarity::count(&hits);
        hits.retain(|hit| Some(self.cluster_of(hit.group as usize)) != left_out);
        let mut groups = BTreeSet::new();
        for group in shortlist(profile, &hits, &rarity) {
            let members = &self.members[&self.cluster_of(group as usize)];
            groups.insert(group as usize);
            groups.extend(members.iter().take(MEMBERS_PER_CLUSTER));
        }
        let candidate = |group: usize| Candidate {
            group: group as i64,
            cluster: self.cluster_of(group) as i64,
            profile: self.groups[group].profile.clone(),
        };
        (groups.into_iter().map(candidate).collect(), rarity)
    }
}
