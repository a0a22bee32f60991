//! A change to the counts.

use chrono::{DateTime, NaiveDate, Utc};

use crate::model::{ClusterId, GroupId};

/// Crashes of one group and day that begin to count, or cease to.
#[derive(Clone)]
pub(super) struct Delta {
    pub group_id: GroupId,
    /// The cluster that they count in, if that is not the one that the group is in now.
    pub former_cluster_id: Option<ClusterId>,
    /// Negative for crashes that cease to count.
    pub crashes: i64,
    pub day: NaiveDate,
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
    pub release: Option<String>,
    pub module_version: Option<String>,
    pub go_version: Option<String>,
}

impl Countable {
    /// None for a crash that has no group, or only quotes another.
    pub fn times(self, crashes: i64) -> Option<Delta> {
        Some(Delta {
            group_id: self.group_id.filter(|_| self.counted)?,
            former_cluster_id: None,
            crashes,
            day: self.occurred_at.date_naive(),
            earliest: self.occurred_at,
            latest: self.occurred_at,
            release: self.release,
            module_version: self.module_version,
            go_version: self.go_version,
        })
    }
}
