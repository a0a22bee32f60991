//! Groups and clusters.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::code::Lineage;
use super::{ClusterId, GroupId, ProjectId};

/// Raise it when the rules join what they left apart before. Clusters that older rules made are
/// then merged by `panicle regroup` alone.
pub const GROUPING_VERSION: i16 = 2;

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

/// The part of a fingerprint's crashes that a person or a rule split off.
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
    /// A second bug that the rules found under the fingerprint, and where it was first seen. It
    /// takes later crashes wherever its line has moved.
    SecondBug { release: Option<String>, line: i32 },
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
            Self::EarlierFingerprint { .. } | Self::SecondBug { .. } => false,
        }
    }

    pub fn is_by_rule(&self) -> bool {
        matches!(self, Self::SecondBug { .. })
    }
}

/// A culprit's line in one build. It tells two bugs under one fingerprint apart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct CulpritLine {
    pub number: Option<i32>,
    pub release: Option<String>,
    /// The version of the culprit's module, where its path shows one.
    pub module_version: Option<String>,
    /// Known once the crash has been read against its project's repository.
    pub statement: Option<Lineage>,
}

impl CulpritLine {
    /// The version of the code that the line is in, as stored; empty where there is none.
    pub fn version(&self) -> &str {
        (self.module_version.as_deref().or(self.release.as_deref())).unwrap_or_default()
    }

    /// That version, if it names one state of the code.
    pub fn known_version(&self) -> Option<&str> {
        exact(self.version())
    }

    /// The program's release, if it names one state of the code.
    pub fn known_release(&self) -> Option<&str> {
        exact(self.release.as_deref()?)
    }

    /// Whether a release in common, or the source of both, can tell if they are one statement.
    pub fn is_comparable_to(&self, other: &Self) -> bool {
        (self.statement.is_some() && other.statement.is_some())
            || (self.known_version()).is_some_and(|it| Some(it) == other.known_version())
    }

    /// 0 for this very line or its statement, 1 for its number in another build, and more the
    /// further apart the numbers are.
    pub fn remoteness(&self, other: &Self) -> u32 {
        let statements = self.statement.as_ref().zip(other.statement.as_ref());
        match (statements, self.number.zip(other.number)) {
            (Some((a, b)), _) if a.statement_id == b.statement_id => 0,
            (None, Some((a, b))) if a == b && self.version() == other.version() => 0,
            (_, Some((a, b))) => a.abs_diff(b).saturating_add(1),
            _ => u32::MAX,
        }
    }
}

/// Many builds share a name such as `latest`, `0.0.0` or `1.4-dev`.
fn exact(version: &str) -> Option<&str> {
    const MOVING: [&str; 7] = [
        "dev", "devel", "dirty", "snapshot", "nightly", "latest", "x",
    ];
    let last = version.rsplit(['-', '+', '.', '_']).next()?;
    let is_moving = MOVING.iter().any(|word| last.eq_ignore_ascii_case(word));
    let has_number = version.contains(|letter| matches!(letter, '1'..='9'));
    (has_number && !is_moving).then(|| version.trim_start_matches('v'))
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
