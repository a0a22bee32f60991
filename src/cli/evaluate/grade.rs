//! Clusters labelled reports in memory, and sets the result against their labels.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::grouping::{MemoryIndex, Profile};
use crate::model::ClusterId;

/// A twin counts as found among this many related clusters.
const RELATED_SEEN: usize = 3;

/// One report. Its first crash is the one that is graded.
pub struct Case {
    pub name: String,
    pub bug: String,
    pub crashes: Vec<Profile>,
}

/// Two cases, by their places.
pub type Pair = (usize, usize);

pub struct Grade {
    /// The pairs that ended in one cluster.
    pub joined: BTreeSet<Pair>,
    /// Those of them that are one bug.
    pub right: usize,
    /// The reports with a twin in their cluster or their first related ones.
    pub found: usize,
    /// The bugs that are exactly one cluster.
    pub exact: usize,
    /// The related clusters that were offered to reports with no twin.
    pub offered: usize,
}

/// The pairs that the labels call one bug.
pub fn twins(cases: &[Case]) -> BTreeSet<Pair> {
    pairs(cases.iter().map(|case| Some(&case.bug)))
}

/// The reports arrive in the order that `seed` gives.
pub fn grade(cases: &[Case], seed: u64, without_rule: Option<&'static str>) -> Grade {
    let prepare = |crash: &Profile| {
        let mut crash = crash.clone();
        crash.without_rule = without_rule;
        crash
    };
    let mut order = Vec::from_iter(0..cases.len());
    order.shuffle(&mut StdRng::seed_from_u64(seed));
    let (mut index, mut groups) = (MemoryIndex::default(), vec![None; cases.len()]);
    for place in order {
        let crashes = cases[place].crashes.iter();
        let all: Vec<_> = crashes.map(|crash| index.add(&prepare(crash))).collect();
        groups[place] = all.first().copied().flatten();
    }
    let clusters: Vec<_> = (groups.iter())
        .map(|group| group.map(|group| index.cluster_of(group)))
        .collect();
    let (joined, twins) = (pairs(clusters.iter().copied()), twins(cases));

    let (mut found, mut offered, mut inexact) = (0, 0, BTreeSet::new());
    for (place, case) in cases.iter().enumerate() {
        let related = (case.crashes.first()).map(|it| index.related(&prepare(it), groups[place]));
        let related = related.iter().flatten().take(RELATED_SEEN);
        let seen: Vec<ClusterId> = related.map(|it| it.cluster).collect();
        let others = (0..cases.len()).filter(|&it| it != place && cases[it].bug == case.bug);
        let homes: Vec<_> = others.map(|other| clusters[other]).collect();
        let is_seen = |home: &ClusterId| seen.contains(home) || Some(*home) == clusters[place];
        found += usize::from(homes.iter().flatten().any(is_seen));
        offered += if homes.is_empty() { seen.len() } else { 0 };
    }
    for &(a, b) in joined.symmetric_difference(&twins) {
        inexact.extend([&cases[a].bug, &cases[b].bug]);
    }
    Grade {
        right: joined.intersection(&twins).count(),
        exact: bug_count(cases) - inexact.len(),
        joined,
        found,
        offered,
    }
}

pub fn bug_count(cases: &[Case]) -> usize {
    BTreeSet::from_iter(cases.iter().map(|case| &case.bug)).len()
}

/// The pairs of places that have one key.
fn pairs<K: Ord>(keys: impl Iterator<Item = Option<K>>) -> BTreeSet<Pair> {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    let mut pairs = BTreeSet::new();
    for (place, key) in keys.enumerate() {
        if let Some(key) = key {
            let earlier = places.entry(key).or_default();
            pairs.extend(earlier.iter().map(|&other| (other, place)));
            earlier.push(place);
        }
    }
    pairs
}
