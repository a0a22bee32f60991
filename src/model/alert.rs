//! Alerts: what can happen to a cluster, the rules that pick from that, and the channels that hear of it.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ChannelId, ProjectId, UserId};

#[derive(
    Debug,
    Clone,
    Copy,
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
pub enum AlertEvent {
    /// The cluster's first crash in an environment.
    New,
    /// Its first crash in an environment from a release that should have the fix.
    Regressed,
    Spike,
    Assigned,
    /// It was ignored until something that has now happened.
    Reopened,
}

impl AlertEvent {
    pub fn title(self) -> &'static str {
        match self {
            Self::New => "New crash",
            Self::Regressed => "Regression",
            Self::Spike => "Spike",
            Self::Assigned => "Assigned",
            Self::Reopened => "No longer ignored",
        }
    }

    /// Whether it happens in one environment, and not to the cluster as a whole.
    fn has_environment(self) -> bool {
        matches!(self, Self::New | Self::Regressed | Self::Spike)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum ChannelKind {
    Webhook,
    Slack,
    Email,
}

impl ChannelKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Webhook => "Webhook",
            Self::Slack => "Slack",
            Self::Email => "E-mail",
        }
    }
}

pub struct Channel {
    pub id: ChannelId,
    pub public_id: String,
    /// `None` for one that every project may use.
    pub project_id: Option<ProjectId>,
    pub name: String,
    pub kind: ChannelKind,
    /// Sealed, as `secret` is.
    pub address: Vec<u8>,
    pub secret: Vec<u8>,
    pub destination: String,
    pub is_project_webhook: bool,
    pub tried_at: Option<DateTime<Utc>>,
    pub error: Option<String>,
}

pub struct Rule {
    pub public_id: String,
    /// `None` for a default, which holds in every project that has not turned those off.
    pub project_id: Option<ProjectId>,
    pub channel_id: ChannelId,
    pub events: Vec<AlertEvent>,
    /// Empty for every environment.
    pub environments: Vec<String>,
    pub is_once: bool,
    pub assignee_id: Option<UserId>,
}

/// What a rule looks at.
pub struct Happening<'a> {
    pub event: AlertEvent,
    pub environment: Option<&'a str>,
    /// Whether it has not happened in another environment before.
    pub is_first_anywhere: bool,
    pub assignee_id: Option<UserId>,
}

impl Rule {
    pub fn matches(&self, it: &Happening<'_>) -> bool {
        let is_chosen = |name: &String| {
            it.environment
                .is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        self.events.contains(&it.event)
            && (self.environments.is_empty()
                || !it.event.has_environment()
                || self.environments.iter().any(is_chosen))
            && (it.is_first_anywhere || !self.is_once)
            && (self.assignee_id.is_none() || self.assignee_id == it.assignee_id)
    }
}

/// What ends the status `ignored`: whichever comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IgnoreUntil {
    pub time: Option<DateTime<Utc>>,
    /// So many more occurrences.
    pub occurrences: Option<i64>,
    pub spike: bool,
}

impl std::fmt::Display for IgnoreUntil {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ends = [
            self.time.map(|time| time.format("%F %R UTC").to_string()),
            self.occurrences.map(|count| match count {
                1 => "its next occurrence".to_owned(),
                _ => format!("{count} more occurrences"),
            }),
            self.spike.then(|| "a spike".to_owned()),
        ];
        out.write_str(&Vec::from_iter(ends.into_iter().flatten()).join(" or "))
    }
}

/// One hour of a cluster in one environment, beside its past there.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub this_hour: i64,
    /// Of the hours in `Pace::PAST` before it.
    pub busiest_hour: i64,
}

impl Pace {
    pub const PAST: TimeDelta = TimeDelta::days(7);
    /// A younger cluster has no past to measure by. After a spike or a regression, no spike is told for as long.
    pub const SETTLING: TimeDelta = TimeDelta::hours(6);
    pub const LEAST_SPIKE: i64 = 10;
    const FACTOR: i64 = 3;

    pub fn is_spike(self) -> bool {
        self.this_hour >= Self::LEAST_SPIKE.max(Self::FACTOR * self.busiest_hour)
    }
}
