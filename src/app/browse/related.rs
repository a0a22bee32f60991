//! The other clusters that may be the same bug as a crash.

use serde::Serialize;
use utoipa::ToSchema;

use crate::app::ingest::search::Search;
use crate::crash::Frame;
use crate::go::Class;
use crate::grouping::Neighbours;
use crate::model::ClusterId;
use crate::store::Db;
use crate::store::ingest::groups;
use crate::store::triage::separations;

const MOST_RELATED: usize = 5;

/// Another cluster that may be the same bug, shown by its closest member that the caller may see.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Related {
    pub cluster_id: String,
    /// From 0 to 1.
    pub score: f64,
    pub reasons: Vec<String>,
    pub group_id: String,
    pub project: String,
    pub class: Class,
    pub message: Option<String>,
    pub culprit: Option<Frame>,
}

/// The best of the `neighbours` that `search` has just found, other than `own_cluster` and those
/// that people keep apart from it.
pub async fn related(
    db: &mut Db,
    search: &Search<'_>,
    neighbours: &Neighbours,
    own_cluster: Option<ClusterId>,
) -> sqlx::Result<Vec<Related>> {
    let mut best: Vec<_> = neighbours
        .ranked
        .iter()
        .filter(|found| Some(found.cluster) != own_cluster)
        .collect();
    if best.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(own) = own_cluster {
        let kept_apart = separations::kept_apart_from(db, own, search.scope()).await?;
        best.retain(|found| !kept_apart.contains(&found.cluster));
    }
    best.truncate(MOST_RELATED);
    let closest: Vec<_> = best.iter().map(|found| found.closest_group).collect();
    let closest = groups::by_ids(db, &closest).await?;
    let described = best.into_iter().filter_map(|found| {
        let group = closest
            .iter()
            .find(|group| group.id == found.closest_group)?;
        let sample = search.sample(group.id);
        Some(Related {
            cluster_id: group.cluster_public_id.clone(),
            score: (found.comparison.score * 1000.0).round() / 1000.0,
            reasons: found.comparison.reasons.clone(),
            group_id: group.public_id.clone(),
            project: sample.project.clone(),
            class: sample.class,
            message: sample.message.clone(),
            culprit: sample.culprit.clone(),
        })
    });
    Ok(described.collect())
}
