//! The adapter for each kind of tracker.

use super::adapter::Adapter;
use super::{gitea, github, gitlab};
use crate::model::TrackerKind;

pub fn adapter_of(kind: TrackerKind) -> &'static dyn Adapter {
    match kind {
        TrackerKind::Github => &github::Github,
        TrackerKind::Gitlab => &gitlab::Gitlab,
        TrackerKind::Gitea => &gitea::Gitea,
    }
}
