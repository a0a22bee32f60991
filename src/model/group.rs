//! Groups and clusters.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{ClusterId, GroupId, ProjectId};

/// The groups that are one bug.
#[derive(Debug, Clone)]
pub struct Cluster {
    pub id: ClusterId,
    pub public_id: String,
}

/// One project's part of a cluster, which has its own counts and status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    pub cluster_id: ClusterId,
    pub project_id: ProjectId,
}

/// One project's crashes with one fingerprint, or those of them at one [`Site`].
#[derive(Debug, Clone)]
pub struct Group {
    pub id: GroupId,
    pub public_id: String,
    pub project_id: ProjectId,
    pub cluster_id: ClusterId,
    pub cluster_public_id: String,
    pub fingerprint: String,
    pub site: Option<Json<Site>>,
    /// A person chose its cluster, so no rule moves it.
    pub pinned: bool,
    /// Whether any project has recorded a fix of its cluster. Most have none, which saves a query.
    pub has_fix: bool,
}

impl Group {
    pub fn share(&self) -> Share {
        Share {
            cluster_id: self.cluster_id,
            project_id: self.project_id,
        }
    }
}

/// The part of a fingerprint's crashes that a person split off.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Site {
    /// The culprit's line in one release, or in crashes with no known release.
    Line { release: Option<String>, line: i32 },
    /// The function that called the culprit.
    Caller { caller: String },
    /// Crashes that a person placed before newer rules gave them another group's fingerprint.
    /// It takes no new crash.
    EarlierFingerprint { fingerprint: String },
}

/// Where a crash's culprit was, which tells the [`Site`] that it belongs to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CulpritLocation {
    pub release: Option<String>,
    pub line: Option<i32>,
    pub caller: Option<String>,
}

impl Site {
    pub fn holds(&self, location: &CulpritLocation) -> bool {
        match self {
            Self::Line { release, line } => {
                *release == location.release && Some(*line) == location.line
            }
            Self::Caller { caller } => Some(caller) == location.caller.as_ref(),
            Self::EarlierFingerprint { .. } => false,
        }
    }
}

/// Which projects held a crash's cluster, and related ones, when it arrived.
#[derive(Debug, Clone, Default)]
pub struct Arrival {
    pub known_in: Vec<ProjectId>,
    pub similar_in: Vec<ProjectId>,
}

/// What people have decided about a cluster. No rule overrides it.
#[derive(Debug, Clone)]
pub struct Decisions {
    pub cluster: ClusterId,
    /// A person has placed one of its groups, or triaged it in some project.
    pub is_worked_on: bool,
    /// The clusters that people have said are not the same.
    pub kept_apart_from: Vec<ClusterId>,
    /// The project of the group under review has triaged this cluster and that group's differently.
    pub is_triaged_differently: bool,
}
