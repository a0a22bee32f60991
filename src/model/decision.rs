//! What people and trackers have decided about a project's part of a cluster.

use chrono::{DateTime, Utc};

use super::{DecisionId, Status, UserId};

#[derive(Debug, Clone, PartialEq)]
pub enum Decided {
    Status {
        status: Status,
        /// With the status `resolved`: the releases that have the fix.
        fixed_in: Vec<String>,
        is_in_next_release: bool,
        /// Set where this only confirms an earlier decision's fix: the time of that one.
        claimed_at: Option<DateTime<Utc>>,
    },
    Assignment(Option<UserId>),
    /// No versions withdraws the fix.
    DependencyFix {
        module: String,
        versions: Vec<String>,
    },
}

impl Decided {
    /// A status with no fix.
    pub fn plainly(status: Status) -> Self {
        Self::Status {
            status,
            fixed_in: Vec::new(),
            is_in_next_release: false,
            claimed_at: None,
        }
    }

    /// Whether this decision takes the place of `earlier`.
    pub fn replaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::DependencyFix { module, .. }, Self::DependencyFix { module: other, .. }) => {
                module == other
            }
            _ => self.kind() == earlier.kind(),
        }
    }

    pub fn kind(&self) -> DecisionKind {
        match self {
            Self::Status { .. } => DecisionKind::Status,
            Self::Assignment(_) => DecisionKind::Assignment,
            Self::DependencyFix { .. } => DecisionKind::DependencyFix,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum DecisionKind {
    Status,
    Assignment,
    DependencyFix,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LoggedDecision {
    /// Later decisions have higher ids.
    pub id: DecisionId,
    /// When it took effect. Only later crashes can tell against a fix.
    pub at: DateTime<Utc>,
    pub decided: Decided,
}
