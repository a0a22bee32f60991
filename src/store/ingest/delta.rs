//! A change to the counts.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use sqlx::types::Json;

use crate::model::{ClusterId, GroupId, Tally};

/// Crashes and occurrences of one group and day that begin to count, or cease to.
#[derive(Clone)]
pub(super) struct Delta {
    pub group_id: GroupId,
    /// The cluster that they count in, if that is not the one that the group is in now.
    pub former_cluster_id: Option<ClusterId>,
    /// Negative for crashes that cease to count. A crash counts on the day of its first occurrence.
    pub crashes: i64,
    pub occurrences: i64,
    pub day: NaiveDate,
    /// The span of the crashes, which may go beyond the day.
    pub earliest: DateTime<Utc>,
    pub latest: DateTime<Utc>,
    pub release: Option<String>,
    pub module_version: Option<String>,
    pub go_version: Option<String>,
}

/// What the counts know of one crash.
#[derive(Clone)]
pub(super) struct Countable {
    pub group_id: Option<GroupId>,
    pub counted: bool,
    pub occurred_at: DateTime<Utc>,
    pub tally: Option<Json<Tally>>,
    pub release: Option<String>,
    pub module_version: Option<String>,
    pub go_version: Option<String>,
}

/// The tally of a stored crash. Those from before occurrences were counted have none.
pub(super) fn tally_of(stored: Option<Json<Tally>>, occurred_at: DateTime<Utc>) -> Tally {
    stored.map_or_else(|| Tally::once(occurred_at), |tally| tally.0)
}

/// All that one step changes in the counts.
#[derive(Default)]
pub(super) struct Changes {
    pub deltas: Vec<Delta>,
    /// Occurrences by hour and environment.
    pub hours: BTreeMap<(GroupId, DateTime<Utc>, String), i64>,
    /// Occurrences by a label's key and value.
    pub facets: BTreeMap<(GroupId, String, String), i64>,
}

impl Changes {
    /// Counts a crash with a `sign` of 1, and takes it back with -1. One that has no group, or only
    /// quotes another, changes nothing.
    pub fn count(&mut self, crash: Countable, sign: i64) {
        let Some(group_id) = crash.group_id.filter(|_| crash.counted) else {
            return;
        };
        let tally = tally_of(crash.tally, crash.occurred_at);
        let first_day = tally.first.date_naive();
        let mut days = BTreeMap::from([(first_day, 0)]);
        for (hour, environments) in tally.hours {
            for (environment, count) in environments {
                *days.entry(hour.date_naive()).or_default() += count;
                *self.hours.entry((group_id, hour, environment)).or_default() += sign * count;
            }
        }
        for (key, values) in tally.facets {
            for (value, count) in values {
                *self
                    .facets
                    .entry((group_id, key.clone(), value))
                    .or_default() += sign * count;
            }
        }
        self.deltas
            .extend(days.into_iter().map(|(day, count)| Delta {
                group_id,
                former_cluster_id: None,
                crashes: if day == first_day {
                    sign * tally.crashes
                } else {
                    0
                },
                occurrences: sign * count,
                day,
                earliest: tally.first,
                latest: tally.last,
                release: crash.release.clone(),
                module_version: crash.module_version.clone(),
                go_version: crash.go_version.clone(),
            }));
    }
}
