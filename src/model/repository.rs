//! The repository that a project's crashes are read against.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{ProjectId, TrackerId};

pub struct Repository {
    pub project_id: ProjectId,
    pub public_id: String,
    /// An address without credentials, or a path on the server.
    pub git_url: String,
    /// Sealed.
    pub credential: Option<Vec<u8>>,
    /// The tracker that offered it, and lends its token.
    pub tracker_id: Option<TrackerId>,
    pub state: SourceState,
    pub error: Option<String>,
    pub tried_at: Option<DateTime<Utc>>,
    /// As of the last fetch: the default branch's commit, and a hash of all tags.
    pub head: Option<String>,
    pub tags_digest: Option<String>,
}

impl Repository {
    /// One on the server is read where it lies.
    pub fn is_local(&self) -> bool {
        self.git_url.starts_with('/')
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum SourceState {
    /// No repository is attached.
    #[default]
    None,
    /// It has not been fetched yet.
    Fetching,
    Ready,
    /// The last fetch failed. It is tried again.
    Failed,
}
