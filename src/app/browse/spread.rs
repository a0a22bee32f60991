//! How a cluster's occurrences spread over hours, environments, hosts and tags.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::Result;
use crate::model::labels::{ENVIRONMENT, HOST, PROCESS};
use crate::model::{ClusterId, ProjectSet, Tally};
use crate::store::Db;
use crate::store::browse::cluster_facts;

pub const RECENT_HOURS: i64 = 48;
const MOST_VALUES: i64 = Tally::MOST_VALUES as i64 + 1;

#[derive(Serialize, ToSchema)]
pub struct HourCount {
    /// Its start.
    pub hour: DateTime<Utc>,
    pub environment: Option<String>,
    pub occurrence_count: i64,
}

#[derive(Serialize, ToSchema)]
pub struct LabelCounts {
    /// `environment`, `host`, `process` or `tag.NAME`. It is also a qualifier in searches.
    pub key: String,
    /// Commonest first. `(other)` stands for those beyond a variant's 100.
    pub values: Vec<ValueCount>,
}

#[derive(Serialize, ToSchema)]
pub struct ValueCount {
    pub value: String,
    pub occurrence_count: i64,
}

/// The start of the oldest hour that [`hours`] gives.
pub fn first_hour() -> DateTime<Utc> {
    Tally::hour_of(Utc::now()) - TimeDelta::hours(RECENT_HOURS - 1)
}

pub(super) async fn hours(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> Result<Vec<HourCount>> {
    let rows = cluster_facts::hours(db, cluster, projects, first_hour()).await?;
    let count = |(hour, environment, occurrence_count): (_, String, _)| HourCount {
        hour,
        environment: Some(environment).filter(|name| !name.is_empty()),
        occurrence_count,
    };
    Ok(rows.into_iter().map(count).collect())
}

pub(super) async fn labels(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> Result<Vec<LabelCounts>> {
    let mut labels: Vec<LabelCounts> = Vec::new();
    for (key, value, occurrence_count) in
        cluster_facts::facets(db, cluster, projects, MOST_VALUES).await?
    {
        let count = ValueCount {
            value,
            occurrence_count,
        };
        match labels.last_mut().filter(|last| last.key == key) {
            Some(last) => last.values.push(count),
            None => labels.push(LabelCounts {
                key,
                values: vec![count],
            }),
        }
    }
    labels.sort_by_key(|it| [ENVIRONMENT, PROCESS, HOST].map(|key| it.key != key));
    labels.truncate(Tally::MOST_KEYS + 3);
    Ok(labels)
}
