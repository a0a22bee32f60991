//! Connected repositories, and how far each has been read.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{ProjectId, TrackerId};

#[derive(
    Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum TrackerKind {
    Github,
    Gitlab,
    /// Also Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

impl TrackerKind {
    /// The name becomes part of a path, so it must have nothing that could lead elsewhere.
    pub fn is_repository_name(self, name: &str) -> bool {
        let is_plain = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        let has_right_depth = self == Self::Gitlab || name.split('/').count() == 2;
        name.len() <= 300 && has_right_depth && name.split('/').all(is_plain)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Github => "GitHub",
            Self::Gitlab => "GitLab",
            Self::Gitea => "Gitea",
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = TrackerMode)]
pub enum Mode {
    /// Only reads.
    Read,
    /// Also shows what it would post.
    #[default]
    DryRun,
    /// Posts.
    Comment,
}

impl Mode {
    pub fn title(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::DryRun => "dry run",
            Self::Comment => "comment",
        }
    }
}

/// One walk through a tracker's listings.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    pub kind: PassKind,
    pub started_at: DateTime<Utc>,
    pub stage: Stage,
    /// The query of the stage's next page.
    pub cursor: Option<String>,
    /// Issues to fetch one by one, with their comments, before the stage goes on.
    pub threads: Vec<i64>,
    pub issues_read: u64,
    pub comments_read: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    /// Everything, answering nothing.
    Import,
    /// What changed lately.
    Poll,
    /// Everything, to find what was deleted.
    Audit,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Issues,
    Comments,
    Missing,
    End,
}

/// One repository on an issue tracker. `credential` and `webhook_secret` are sealed.
#[derive(Clone)]
pub struct Tracker {
    pub id: TrackerId,
    pub public_id: String,
    pub project_id: ProjectId,
    pub kind: TrackerKind,
    pub api_url: String,
    pub repository: String,
    pub is_connected: bool,
    pub credential: Option<Vec<u8>>,
    pub webhook_secret: Option<Vec<u8>>,
    pub mode: Mode,
    pub duplicate_label: Option<String>,
    pub regression_label: Option<String>,
    pub posts_per_hour: i32,
    pub answers_from: DateTime<Utc>,
    pub remote_id: Option<i64>,
    pub remote_name: Option<String>,
    pub web_url: Option<String>,
    pub pass: Option<Json<Pass>>,
    pub import_wanted: bool,
    pub imported_at: Option<DateTime<Utc>>,
    pub polled_at: Option<DateTime<Utc>>,
    pub listed_at: Option<DateTime<Utc>>,
    pub webhook_seen_at: Option<DateTime<Utc>>,
    pub paused_until: Option<DateTime<Utc>>,
    pub hour_ends_at: DateTime<Utc>,
    pub hour_posts: i32,
}

impl Tracker {
    /// The repository's present name.
    pub fn name(&self) -> &str {
        self.remote_name.as_deref().unwrap_or(&self.repository)
    }

    /// Where its code is cloned from. It is made from the API's address, which the token belongs
    /// to, and not from anything that the server says.
    pub fn git_url(&self) -> String {
        let mut endings = ["/api/v1", "/api/v3", "/api/v4"].into_iter();
        let site = match endings.find_map(|ending| self.api_url.strip_suffix(ending)) {
            Some(site) => site.to_owned(),
            None if self.kind == TrackerKind::Github => self.api_url.replacen("://api.", "://", 1),
            None => self.api_url.clone(),
        };
        format!("{site}/{}.git", self.name())
    }

    pub fn import_under_way(&self) -> Option<&Pass> {
        (self.pass.as_deref()).filter(|pass| pass.kind == PassKind::Import)
    }
}
