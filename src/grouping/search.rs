//! Finds the few stored groups that are worth comparing with a crash.

use std::collections::HashMap;

use super::blame::{Blame, Flaw, misuser};
use super::call::{Call, words};
use super::profile::Profile;
use crate::model::GroupId;

/// For each key, a search reads this many of the newest groups, and as many of its own project's.
/// So rarity stops counting here too.
pub const GROUPS_PER_KEY: usize = 64;
/// How many calls, from the culprit down, are indexed and scored.
pub const SCORED_CALLS: usize = 6;
const SHORTLIST_LENGTH: usize = 40;
/// A group whose keys weigh less shares only distant or common callers.
const LEAST_WEIGHT: f64 = 0.5;

/// A stored group that shares a key with the crash in hand.
#[derive(Debug, Clone, Copy)]
pub struct KeyHit {
    pub key: i64,
    pub group: GroupId,
}

/// How many groups hold each of a profile's keys.
#[derive(Default)]
pub struct Rarity {
    groups_by_key: HashMap<i64, usize>,
}

impl Rarity {
    pub fn count(hits: &[KeyHit]) -> Self {
        let mut groups_by_key = HashMap::new();
        for (key, _) in distinct(hits) {
            *groups_by_key.entry(key).or_default() += 1;
        }
        Self { groups_by_key }
    }

    /// From 1, for a key of a few groups, down to about a quarter.
    fn of_key(&self, key: i64) -> f64 {
        let groups = self.groups_by_key.get(&key).copied().unwrap_or(0);
        (2.0 / (groups.clamp(1, GROUPS_PER_KEY) as f64).sqrt()).min(1.0)
    }

    pub(super) fn of_call(&self, call: &Call) -> f64 {
        self.of_key(call_key(call))
    }

    /// Whether few of the project's culprits have this one's name.
    pub(super) fn has_rare_culprit(&self, profile: &Profile) -> bool {
        let function = profile.calls[0].words().concat();
        self.of_key(hash(&["own function", &profile.project, &function])) > 0.5
    }

    pub(super) fn is_common_message(&self, profile: &Profile) -> bool {
        let key = hash(&["message", &profile.wording.whole()]);
        self.groups_by_key.get(&key) >= Some(&GROUPS_PER_KEY)
    }
}

impl Profile {
    /// The keys (at most 24) under which a group is indexed and searched for. They are stored, so
    /// the way they are hashed never changes.
    pub fn keys(&self) -> Vec<i64> {
        self.weighted_keys().iter().map(|&(key, _)| key).collect()
    }

    /// The specific keys stay rare among any number of groups; the loose ones survive renames.
    fn weighted_keys(&self) -> Vec<(i64, f64)> {
        let mut keys: Vec<(i64, f64)> = Vec::new();
        let mut add = |weight: f64, parts: &[&str]| keys.push((hash(parts), weight));
        let class: &str = self.wording.class.into();
        if self.wording.is_distinctive {
            add(3.0, &["message", &self.wording.whole()]);
            if !self.wording.lead().is_empty() {
                add(2.0, &["lead", &self.wording.lead().join(" ")]);
            }
        }
        if let Some(statement) = &self.line.statement {
            add(8.0, &["statement", &statement.statement_id]);
        }
        if let Some(function) = &self.toolchain_fault {
            add(4.0, &["toolchain", function]);
        } else if let [first, second, third, ..] = self.inner.as_slice() {
            let names = [first, second, third].map(|call| call.name.to_string());
            add(2.0, &["standard", &names[0], &names[1], &names[2]]);
        }
        if let Some(culprit) = self.calls.first() {
            let (name, file) = (&culprit.name, culprit.file.as_str());
            let function = culprit.words().concat();
            add(8.0, &["fingerprint", &self.fingerprint]);
            add(4.0, &["site", class, &name.package, &function]);
            add(2.0, &["function", &function, file]);
            add(2.0, &["own function", &self.project, &function]);
            let callers = [self.calls.get(1), self.client(), misuser(&self.calls)];
            for Call { name, .. } in callers.into_iter().flatten().filter(|it| it.is_named()) {
                add(
                    4.0,
                    &["path", class, &function, &name.receiver, &name.function],
                );
            }
            if let Some(line) = culprit.line {
                add(3.0, &["line", file, &line.to_string()]);
            }
            if !file.is_empty() {
                add(1.0, &["file", class, name.package_name(), file]);
            }
            if self.blame == Blame::Library(Flaw::UnsafeCode) {
                add(2.0, &["unsafe", name.package_name(), file]);
            }
            if name.is_closure() {
                add(2.0, &["maker", name.maker(), file]);
            }
            if !name.receiver.is_empty() {
                add(1.0, &["receiver", class, &name.package, &name.receiver]);
            }
            if let [first, .., last] = words(&name.function).as_slice() {
                add(1.0, &["ends", &self.project, class, first, last]);
            }
        }
        let mut weight = 2.0;
        for call in self.calls.iter().take(SCORED_CALLS) {
            keys.push((call_key(call), weight));
            weight *= if self.is_cycle { 1.0 } else { 0.6 };
        }
        keys.extend(self.other_access.iter().map(|call| (call_key(call), 2.0)));
        keys.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        keys.dedup_by_key(|(key, _)| *key);
        keys
    }
}

/// The few groups (at most 40) that are worth loading and comparing, best first.
pub fn shortlist(profile: &Profile, hits: &[KeyHit], rarity: &Rarity) -> Vec<GroupId> {
    let weights: HashMap<_, _> = profile.weighted_keys().into_iter().collect();
    let mut totals: HashMap<GroupId, f64> = HashMap::new();
    for (key, group) in distinct(hits) {
        *totals.entry(group).or_default() += weights.get(&key).unwrap_or(&0.0) * rarity.of_key(key);
    }
    let mut groups = Vec::from_iter(totals);
    groups.retain(|&(_, total)| total >= LEAST_WEIGHT);
    groups.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    groups.truncate(SHORTLIST_LENGTH);
    groups.into_iter().map(|(group, _)| group).collect()
}

/// A group can be found twice: among all groups, and among its project's.
fn distinct(hits: &[KeyHit]) -> Vec<(i64, GroupId)> {
    let mut pairs: Vec<_> = hits.iter().map(|hit| (hit.key, hit.group)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

fn call_key(Call { name, .. }: &Call) -> i64 {
    hash(&["call", name.package_name(), &name.receiver, &name.function])
}

/// FNV-1a, which unlike the standard hasher is the same in every build. A collision only adds a
/// candidate.
fn hash(parts: &[&str]) -> i64 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0]));
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.fold(0xcbf2_9ce4_8422_2325, step).cast_signed()
}
