//! Triage: a cluster's status in each project, and the kinds of entry in its history.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ClusterId, ProjectId, UserId};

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

/// How one project has triaged a cluster. Merges store it as JSON, to be undone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub cluster_id: ClusterId,
    pub project_id: ProjectId,
    pub status: Status,
    pub status_changed_at: Option<DateTime<Utc>>,
    pub resolved_at: Option<DateTime<Utc>>,
    pub fixed_in: Vec<String>,
    pub needs_look: bool,
    pub assignee_id: Option<UserId>,
    pub fixed_module: Option<String>,
    pub fixed_module_in: Vec<String>,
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
