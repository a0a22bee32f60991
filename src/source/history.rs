//! The graph of commits, and the tags on it.

use std::cmp::Ordering;

use foldhash::HashMap;

use super::repository::{ObjectId, Repository, Result};
use crate::go::release;

/// How much younger than a crash a revision may seem, since clocks and time zones are often wrong.
pub const CLOCK_SLACK_SECONDS: i64 = 24 * 3600;

/// A commit's place in `History`. Parents have lower places.
pub type Place = usize;

pub struct History {
    commits: Vec<Node>,
    places: HashMap<ObjectId, Place>,
    pub head: Place,
    /// Those with a digit in their name, oldest first. Others, such as `latest`, move.
    pub tags: Vec<Tag>,
    /// When each commit reached the default branch, if it did.
    merged_at: Vec<Option<i64>>,
}

struct Node {
    id: ObjectId,
    time: i64,
    parents: Vec<Place>,
}

#[derive(Debug, Clone)]
pub struct Tag {
    pub name: String,
    pub place: Place,
}

impl Tag {
    /// The name without a module's folder: `v1.2.0` of `sdk/v1.2.0`.
    pub fn version(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

impl History {
    pub fn read(repository: &dyn Repository) -> Result<Self> {
        let tips = repository.tips()?;
        let mut starts = vec![tips.default_branch];
        starts.extend(&tips.branches);
        starts.extend(tips.tags.iter().map(|(_, id)| id));
        let (mut commits, mut places) = (Vec::new(), HashMap::default());
        for line in repository.commits(&starts)? {
            let parents = line.parents.iter().filter_map(|id| places.get(id).copied());
            commits.push(Node {
                id: line.id,
                time: line.time,
                parents: parents.collect(),
            });
            places.insert(line.id, commits.len() - 1);
        }
        let mut tags: Vec<_> = (tips.tags.into_iter())
            .filter(|(name, _)| name.contains(|letter: char| letter.is_ascii_digit()))
            .filter_map(|(name, id)| Some((name, *places.get(&id)?)))
            .map(|(name, place)| Tag { name, place })
            .collect();
        tags.sort_by_cached_key(|tag| {
            let version = release::Version::parse(tag.version());
            (commits[tag.place].time, version, tag.place)
        });
        let mut history = Self {
            head: places.get(&tips.default_branch).copied().unwrap_or(0),
            commits,
            places,
            tags,
            merged_at: Vec::new(),
        };
        history.merged_at = history.merge_times();
        Ok(history)
    }

    pub fn id(&self, place: Place) -> ObjectId {
        self.commits[place].id
    }

    pub fn time(&self, place: Place) -> i64 {
        self.commits[place].time
    }

    pub fn first_parent(&self, place: Place) -> Option<Place> {
        self.commits[place].parents.first().copied()
    }

    pub fn place(&self, id: ObjectId) -> Option<Place> {
        self.places.get(&id).copied()
    }

    /// The places of these commits, oldest first.
    pub fn places(&self, ids: Vec<ObjectId>) -> Vec<Place> {
        let mut places: Vec<_> = ids.into_iter().filter_map(|id| self.place(id)).collect();
        places.sort_by_key(|&place| self.order(place));
        places
    }

    pub fn is_on_default_branch(&self, place: Place) -> bool {
        self.merged_at[place].is_some()
    }

    /// When a commit was accepted. A pull request can wait for months after its last commit.
    pub fn landed_at(&self, place: Place) -> i64 {
        self.merged_at[place].unwrap_or(self.time(place))
    }

    /// Sorts commits as they landed.
    pub fn order(&self, place: Place) -> (i64, Place) {
        (self.landed_at(place), place)
    }

    /// Where fixes are looked for. Other branches may hold work that was never accepted.
    pub fn accepted_tips(&self) -> Vec<ObjectId> {
        let tags = self.tags.iter().map(|tag| tag.place);
        tags.chain([self.head]).map(|at| self.id(at)).collect()
    }

    fn merge_times(&self) -> Vec<Option<i64>> {
        let mut merged_at = vec![None; self.commits.len()];
        let mut on_branch = Some(self.head);
        for at in (0..=self.head).rev() {
            if on_branch == Some(at) {
                merged_at[at] = Some(self.time(at));
                on_branch = self.first_parent(at);
            }
            let Some(time) = merged_at[at] else { continue };
            for &parent in &self.commits[at].parents {
                merged_at[parent] = Some(merged_at[parent].map_or(time, |it: i64| it.min(time)));
            }
        }
        merged_at
    }

    /// For each commit, whether it has one of `places`.
    pub fn descendants(&self, places: &[Place]) -> Vec<bool> {
        let mut reached = vec![false; self.commits.len()];
        places.iter().for_each(|&place| reached[place] = true);
        for (at, commit) in self.commits.iter().enumerate() {
            reached[at] |= commit.parents.iter().any(|&parent| reached[parent]);
        }
        reached
    }

    /// The commit that a release names: by its tag, however the version is spelled, or by its hash.
    pub fn resolve(&self, tags: &[Tag], name: &str) -> Option<Place> {
        if let Some(tag) = self.tags.iter().find(|tag| tag.name == name) {
            return Some(tag.place);
        }
        let version = name.rsplit('@').next().unwrap_or(name);
        let is_same =
            |tag: &&Tag| release::compare(tag.version(), version) == Some(Ordering::Equal);
        let tagged = tags.iter().find(is_same).map(|tag| tag.place);
        tagged.or_else(|| self.abbreviated(release::commit_in(version)?))
    }

    fn abbreviated(&self, hash: &str) -> Option<Place> {
        let hash = hash.to_ascii_lowercase();
        let whole_bytes = hex::decode(&hash[..hash.len() / 2 * 2]).ok()?;
        let mut matching = (0..self.commits.len()).filter(|&place| {
            let id = self.id(place);
            id.as_bytes().starts_with(&whole_bytes) && id.to_string().starts_with(&hash)
        });
        matching.next().filter(|_| matching.next().is_none())
    }
}
