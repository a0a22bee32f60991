//! Connected repositories, and how far each has been read.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{ProjectId, TrackerId};

#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum TrackerKind {
    #[default]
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

    /// What the API's address ends in, on a server of one's own.
    pub fn api_path(self) -> &'static str {
        match self {
            Self::Github => "/api/v3",
            Self::Gitlab => "/api/v4",
            Self::Gitea => "/api/v1",
        }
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
    /// How far back a poll looks.
    pub since: Option<DateTime<Utc>>,
    /// What the next poll may reuse, for as long as this one has found no change.
    pub idle: Option<Idle>,
    #[serde(default)]
    pub paging: Paging,
    /// How many times in a row the present page or issue has failed.
    #[serde(default)]
    pub failures: u32,
    /// When the repository's name was last seen to belong to its id.
    pub confirmed_at: Option<DateTime<Utc>>,
    /// Set while what is left of the rate limit is kept for polls and answers.
    pub rests_until: Option<DateTime<Utc>>,
}

impl Pass {
    pub fn new(kind: PassKind, started_at: DateTime<Utc>) -> Self {
        Self {
            kind,
            started_at,
            stage: Stage::Issues,
            cursor: None,
            threads: Vec::new(),
            issues_read: 0,
            comments_read: 0,
            since: None,
            idle: None,
            paging: Paging::default(),
            failures: 0,
            confirmed_at: None,
            rests_until: None,
        }
    }
}

/// The page sizes of one stage of a pass.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Paging {
    /// The longest page so far. A server may give less than it is asked for.
    pub longest: u64,
    /// The size to go back to, while pages are made smaller to get past a failure.
    pub full_size: Option<u64>,
}

/// While nothing changes, polls repeat one pair of requests, which the server can answer with 304.
#[derive(Clone, Serialize, Deserialize)]
pub struct Idle {
    pub since: DateTime<Utc>,
    pub issues_etag: Option<String>,
    pub comments_etag: Option<String>,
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
#[derive(Clone, Default)]
#[expect(
    dead_code,
    reason = "it is a whole row, and only SQL reads the last three columns"
)]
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
    pub says_likely_fixed: bool,
    pub asks_for_trace: bool,
    pub is_private: bool,
    pub identity_etag: Option<String>,
    pub poll: Option<Json<Pass>>,
    pub poll_due_at: DateTime<Utc>,
    pub idle: Option<Json<Idle>>,
    pub vanished: Vec<i64>,
    pub skipped_count: i32,
    pub budget_key: Option<Vec<u8>>,
    pub limit_strikes: i32,
    pub label_claimed_until: Option<DateTime<Utc>>,
}

impl Tracker {
    /// The repository's present name.
    pub fn name(&self) -> &str {
        self.remote_name.as_deref().unwrap_or(&self.repository)
    }

    /// The server's own pages. It is made from the API's address, which the token belongs to, and
    /// not from anything that the server says.
    pub fn site_url(&self) -> String {
        let mut endings = ["/api/v1", "/api/v3", "/api/v4"].into_iter();
        match endings.find_map(|ending| self.api_url.strip_suffix(ending)) {
            Some(site) => site.to_owned(),
            None if self.kind == TrackerKind::Github => self.api_url.replacen("://api.", "://", 1),
            None => self.api_url.clone(),
        }
    }

    /// Where its code is cloned from.
    pub fn git_url(&self) -> String {
        format!("{}/{}.git", self.site_url(), self.name())
    }

    /// GitLab gives comments only to a token, even those of a public project.
    pub fn can_read_comments(&self) -> bool {
        self.kind != TrackerKind::Gitlab || self.credential.is_some()
    }

    pub fn import_under_way(&self) -> Option<&Pass> {
        (self.pass.as_deref()).filter(|pass| pass.kind == PassKind::Import)
    }
}
