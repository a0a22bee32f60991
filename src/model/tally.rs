//! What one stored crash adds to the counts. It is kept with the crash, so that moving or deleting
//! the crash can take all of it back.

use std::collections::BTreeMap;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::labels::{ENVIRONMENT, Labels, PROCESS};
use crate::crash::occurrences::Ending;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// What it adds to `crash_count`: one, and one more for each report that was folded into it.
    pub crashes: i64,
    pub first: DateTime<Utc>,
    pub last: DateTime<Utc>,
    /// Occurrences by hour, and then by environment. An unknown environment is empty.
    pub hours: BTreeMap<DateTime<Utc>, BTreeMap<String, i64>>,
    /// Occurrences by a label's key, and then by its value.
    pub facets: BTreeMap<String, BTreeMap<String, i64>>,
}

impl Tally {
    /// A group counts this many keys, and this many values of each.
    pub const MOST_KEYS: usize = 30;
    pub const MOST_VALUES: usize = 100;
    /// Stands for the values of a key beyond those.
    pub const OTHER: &str = "(other)";

    /// A crash whose occurrences are still to be added, or were all counted before.
    pub fn empty(at: DateTime<Utc>) -> Self {
        Self {
            crashes: 1,
            first: at,
            last: at,
            ..Self::default()
        }
    }

    /// A crash that happened once, nobody knows where.
    pub fn once(at: DateTime<Utc>) -> Self {
        let mut tally = Self::empty(at);
        tally.add(at, &Labels::default(), None, 1);
        tally
    }

    pub fn hour_of(moment: DateTime<Utc>) -> DateTime<Utc> {
        moment.duration_trunc(TimeDelta::hours(1)).unwrap_or(moment)
    }

    pub fn occurrences(&self) -> i64 {
        self.hours.values().flat_map(BTreeMap::values).sum()
    }

    /// The last occurrence, unless it is also the first.
    pub fn later(&self) -> Option<DateTime<Utc>> {
        Some(self.last).filter(|&last| last != self.first)
    }

    pub fn add(&mut self, at: DateTime<Utc>, labels: &Labels, ending: Option<Ending>, count: i64) {
        if self.hours.is_empty() {
            (self.first, self.last) = (at, at);
        }
        (self.first, self.last) = (self.first.min(at), self.last.max(at));
        let process = ending.map(|ending| (PROCESS.to_owned(), <&str>::from(ending)));
        let mut environment = "";
        for (key, value) in process.into_iter().chain(labels.facets()) {
            let is_environment = key == ENVIRONMENT;
            let counted_as = self.add_facet(key, value, count);
            if is_environment {
                environment = counted_as;
            }
        }
        add_to(
            self.hours.entry(Self::hour_of(at)).or_default(),
            environment,
            count,
        );
    }

    /// Gives the value that it was counted under.
    fn add_facet<'a>(&mut self, key: String, value: &'a str, count: i64) -> &'a str {
        if self.facets.len() >= Self::MOST_KEYS
            && Self::is_optional(&key)
            && !self.facets.contains_key(&key)
        {
            return Self::OTHER;
        }
        let values = self.facets.entry(key).or_default();
        let has_room = values.len() < Self::MOST_VALUES || values.contains_key(value);
        let value = if has_room { value } else { Self::OTHER };
        add_to(values, value, count);
        value
    }

    /// Whether a key is left out once there are too many. Only tags are.
    pub fn is_optional(key: &str) -> bool {
        key.starts_with(super::labels::TAG)
    }

    /// Adds a tally whose labels are within the limits of this one's group.
    pub fn absorb(&mut self, other: &Self) {
        self.crashes += other.crashes;
        if !other.hours.is_empty() {
            (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        }
        add_all(&mut self.hours, &other.hours);
        add_all(&mut self.facets, &other.facets);
    }

    /// Counts a key's `value` as `replacement`.
    pub fn rename(&mut self, key: &str, value: &str, replacement: &str) {
        let hours = self.hours.values_mut().filter(|_| key == ENVIRONMENT);
        for counts in self.facets.get_mut(key).into_iter().chain(hours) {
            if let Some(count) = counts.remove(value) {
                add_to(counts, replacement, count);
            }
        }
    }

    /// Each label's key and value, with its occurrences.
    pub fn each_facet(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.facets.iter().flat_map(|(key, values)| {
            (values.iter()).map(move |(value, &count)| (key.as_str(), value.as_str(), count))
        })
    }

    /// The value of a key that most occurrences have.
    pub fn commonest(&self, key: &str) -> Option<&str> {
        let values = self.facets.get(key)?.iter();
        values
            .max_by_key(|(_, count)| **count)
            .map(|(value, _)| value.as_str())
    }
}

fn add_to(counts: &mut BTreeMap<String, i64>, value: &str, count: i64) {
    match counts.get_mut(value) {
        Some(sum) => *sum += count,
        None => drop(counts.insert(value.to_owned(), count)),
    }
}

fn add_all<Key: Ord + Clone>(
    sums: &mut BTreeMap<Key, BTreeMap<String, i64>>,
    more: &BTreeMap<Key, BTreeMap<String, i64>>,
) {
    for (key, counts) in more {
        let sums = sums.entry(key.clone()).or_default();
        for (value, &count) in counts {
            add_to(sums, value, count);
        }
    }
}
