//! Where and when a cluster happens, as its page shows it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;

use super::charts::{Chart, Series};
use super::respond::link;
use super::words::{CountWords, TextWords};
use crate::app::browse::cluster_view::ClusterView;
use crate::app::browse::query::ClusterQuery;
use crate::app::browse::spread::{LabelCounts, RECENT_HOURS, ValueCount, first_hour};
use crate::model::labels::{ENVIRONMENT, HOST, PROCESS, TAG};

/// Further environments share the last colour.
const MOST_SERIES: usize = 4;

#[derive(Template)]
#[template(path = "parts/spread.html")]
pub struct Spread<'a>(pub &'a ClusterView);

impl Spread<'_> {
    /// By environment. None if the last two days had no occurrence.
    pub fn hourly(&self) -> Option<Chart> {
        let start = first_hour();
        let mut by_environment = BTreeMap::new();
        for it in &self.0.hours {
            let counts = (by_environment.entry(it.environment.as_deref()))
                .or_insert([0; RECENT_HOURS as usize]);
            counts[(it.hour - start).num_hours().clamp(0, RECENT_HOURS - 1) as usize] +=
                it.occurrence_count;
        }
        let mut series = Vec::from_iter(by_environment.into_iter().map(|(name, counts)| Series {
            name: name.unwrap_or("no environment").clip(60).into_owned(),
            link: name.map(|name| search_link(ENVIRONMENT, name)),
            counts: counts.to_vec(),
        }));
        series.sort_by_key(|it| Reverse(it.counts.iter().sum::<i64>()));
        if series.len() > MOST_SERIES {
            let others = series.split_off(MOST_SERIES - 1);
            let in_hour = |hour| others.iter().map(|it| it.counts[hour]).sum();
            series.push(Series {
                name: "others".to_owned(),
                link: None,
                counts: (0..RECENT_HOURS as usize).map(in_hour).collect(),
            });
        }
        (!series.is_empty()).then(|| Chart::hourly(start, series).of_occurrences())
    }

    fn labels(&self) -> &[LabelCounts] {
        &self.0.labels
    }

    fn title<'b>(&self, label: &'b LabelCounts) -> &'b str {
        match label.key.as_str() {
            ENVIRONMENT => "Environment",
            HOST => "Host",
            PROCESS => "The process",
            tag => tag.strip_prefix(TAG).unwrap_or(tag),
        }
    }

    /// Of all the cluster's occurrences, so that a label which few of them have shows as such.
    fn percent(&self, value: &ValueCount) -> i64 {
        (value.occurrence_count * 100 / self.0.summary.occurrence_count.max(1)).max(3)
    }
}

/// To the clusters that have this label.
fn search_link(key: &str, value: &str) -> String {
    let q = match value.contains(char::is_whitespace) {
        true => format!("{key}:\"{value}\""),
        false => format!("{key}:{value}"),
    };
    link(
        "/clusters",
        &ClusterQuery {
            q,
            ..ClusterQuery::default()
        },
    )
}
