//! The environment, host and tags in a submission's query.

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::IntoParams;

use crate::model::Labels;
use crate::model::labels::TAG;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GivenLabels {
    /// Such as `production`. Tags are further parameters, each `tag.KEY=VALUE`.
    environment: Option<String>,
    /// The machine or pod.
    host: Option<String>,
    #[serde(flatten)]
    #[param(ignore)]
    others: BTreeMap<String, String>,
}

impl From<GivenLabels> for Labels {
    fn from(given: GivenLabels) -> Self {
        let tag =
            |(name, value): (String, String)| Some((name.strip_prefix(TAG)?.to_owned(), value));
        Self {
            environment: given.environment,
            host: given.host,
            tags: given.others.into_iter().filter_map(tag).collect(),
        }
    }
}
