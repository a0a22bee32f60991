//! Gathers crashes into the clusters that the command prints. These types are its JSON.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::crash::{Frame, ProjectRules};
use crate::formats::read_redacted;
use crate::formats::redact::redact;
use crate::go::Class;
use crate::grouping::{LibraryFault, MemoryIndex, Profile, Rarity, compare};
use crate::model::{ClusterId, GroupId};

const RELATED_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Outcome {
    /// How many files were read.
    pub files: usize,
    /// The most frequent first.
    pub clusters: Vec<Cluster>,
    /// Crashes with too little evidence to place.
    pub unplaced: Vec<Group>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Cluster {
    /// Its place in this output, from 1.
    pub id: usize,
    /// How many times the files print one of its crashes.
    pub count: u64,
    pub groups: Vec<Group>,
}

/// The crashes of one project with one fingerprint.
#[derive(Serialize)]
pub struct Group {
    pub project: String,
    pub fingerprint: String,
    pub class: Class,
    pub message: Option<String>,
    pub culprit: Option<Frame>,
    pub library: Option<LibraryFault>,
    /// Why it is one bug with the closest of the groups before it.
    pub reasons: Vec<String>,
    pub related: Vec<Related>,
    pub crashes: Vec<Sighting>,
    #[serde(skip)]
    profile: Profile,
    #[serde(skip)]
    number: Option<GroupId>,
}

#[derive(Serialize)]
pub struct Sighting {
    pub file: String,
    pub line: Option<u32>,
    pub copies: u32,
}

#[derive(Serialize)]
pub struct Related {
    pub cluster_id: usize,
    pub score: f64,
    pub reasons: Vec<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub file: String,
    pub error: String,
}

#[derive(Default)]
pub struct Collector {
    index: MemoryIndex,
    /// By their numbers in the index.
    groups: BTreeMap<GroupId, Group>,
    /// By project and fingerprint.
    unplaced: BTreeMap<(String, String), Group>,
    files: usize,
    skipped: Vec<Skipped>,
}

impl Collector {
    pub fn add(&mut self, project: &str, file: &str, text: &str) {
        self.files += 1;
        let rules = ProjectRules::default();
        for mut crash in read_redacted(&redact(text).text).crashes {
            rules.apply(project, &mut crash);
            let profile = Profile::new(&crash, project, &rules);
            let number = self.index.add(&profile);
            let sighting = Sighting {
                file: file.to_owned(),
                line: crash.source_lines.first().map(|span| span.first),
                copies: crash.copies,
            };
            let identity = (project.to_owned(), crash.fingerprint.clone());
            let new_group = || Group {
                project: project.to_owned(),
                fingerprint: crash.fingerprint,
                class: crash.class,
                message: crash.message,
                culprit: crash.culprit,
                library: profile.library_fault(),
                reasons: Vec::new(),
                related: Vec::new(),
                crashes: Vec::new(),
                profile,
                number,
            };
            let group = match number {
                Some(number) => self.groups.entry(number).or_insert_with(new_group),
                None => self.unplaced.entry(identity).or_insert_with(new_group),
            };
            group.crashes.push(sighting);
        }
    }

    pub fn skip(&mut self, file: &str, error: String) {
        self.skipped.push(Skipped {
            file: file.to_owned(),
            error,
        });
    }

    pub fn finish(self) -> Outcome {
        let index = self.index;
        let mut members: BTreeMap<ClusterId, Vec<Group>> = BTreeMap::new();
        for (number, group) in self.groups {
            members
                .entry(index.cluster_of(number))
                .or_default()
                .push(group);
        }
        let mut members: Vec<_> = members.into_iter().collect();
        members.sort_by_cached_key(|(_, groups)| Reverse(count(groups)));
        let ids: HashMap<_, _> = members.iter().map(|(number, _)| *number).zip(1..).collect();
        let relate = |groups: &mut [Group]| {
            for group in groups {
                let ranked = index
                    .related(&group.profile, group.number)
                    .into_iter()
                    .take(RELATED_SHOWN);
                group.related.extend(ranked.map(|other| Related {
                    cluster_id: ids[&other.cluster],
                    score: other.comparison.score,
                    reasons: other.comparison.reasons,
                }));
            }
        };

        let mut clusters = Vec::new();
        for (number, mut groups) in members {
            relate(&mut groups);
            explain(&mut groups);
            clusters.push(Cluster {
                id: ids[&number],
                count: count(&groups),
                groups,
            });
        }
        let mut unplaced: Vec<_> = self.unplaced.into_values().collect();
        relate(&mut unplaced);
        Outcome {
            files: self.files,
            clusters,
            unplaced,
            skipped: self.skipped,
        }
    }
}

fn count(groups: &[Group]) -> u64 {
    groups
        .iter()
        .flat_map(|group| &group.crashes)
        .map(|crash| u64::from(crash.copies))
        .sum()
}

fn explain(groups: &mut [Group]) {
    for place in 1..groups.len() {
        let earlier = groups[..place]
            .iter()
            .take(crate::grouping::MEMBERS_PER_CLUSTER);
        let closest = earlier
            .map(|other| compare(&groups[place].profile, &other.profile, &Rarity::default()))
            .max_by(|a, b| a.score.total_cmp(&b.score));
        groups[place].reasons = closest.map(|closest| closest.reasons).unwrap_or_default();
    }
}
