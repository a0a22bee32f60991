//! Triage: a cluster's status in each project, and the kinds of entry in its history.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{ClusterId, DependencyFix, Fix, ProjectId, Share, UserId};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    Resolved,
    Ignored,
    Regressed,
}

impl Status {
    pub fn is_unresolved(&self) -> bool {
        matches!(self, Self::Open | Self::Regressed)
    }

    /// A rank in which the most pressing status comes first.
    pub fn urgency(self) -> u8 {
        match self {
            Self::Regressed => 0,
            Self::Open => 1,
            Self::Resolved => 2,
            Self::Ignored => 3,
        }
    }
}

/// How one project stands in a cluster: what `work_out` gave when its inputs last changed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    pub cluster_id: ClusterId,
    pub project_id: ProjectId,
    /// Whether any of its groups has a decision.
    pub is_decided: bool,
    pub status: Status,
    pub status_changed_at: Option<DateTime<Utc>>,
    /// Set while a decision to resolve stands, also through a regression.
    pub resolved_at: Option<DateTime<Utc>>,
    /// Set where that decision confirms an earlier one's fix: the time of that one.
    pub fix_claimed_at: Option<DateTime<Utc>>,
    pub fixed_in: Vec<String>,
    pub is_fixed_in_next_release: bool,
    /// The release that disproved the fix.
    pub came_back_in: Option<String>,
    /// A crash came that puts a fix in doubt, but does not disprove it.
    pub needs_look: bool,
    pub assignee_id: Option<UserId>,
    pub dependency_fixes: Json<Vec<DependencyFix>>,
}

impl State {
    pub fn share(&self) -> Share {
        Share {
            cluster_id: self.cluster_id,
            project_id: self.project_id,
        }
    }

    /// The fix of a cluster that is resolved or has regressed.
    pub fn fix(&self) -> Option<Fix<'_>> {
        Some(Fix {
            at: (self.fix_claimed_at.or(self.resolved_at))
                .filter(|_| matches!(self.status, Status::Resolved | Status::Regressed))?,
            releases: &self.fixed_in,
            is_in_next_release: self.is_fixed_in_next_release,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum EventKind {
    Note,
    Status,
    Regression,
    Assignment,
    DependencyFix,
    Merge,
    Split,
    NotSame,
    Undo,
}
