//! Accounts, and what they may do.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};
use utoipa::ToSchema;

use super::UserId;

#[derive(Clone)]
pub struct User {
    pub id: UserId,
    pub public_id: String,
    pub name: String,
    pub password_hash: Option<String>,
    pub is_admin: bool,
}

/// A member's standing in a project. Each role can do all that the earlier ones can.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    sqlx::Type,
)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Viewer,
    Triager,
    Owner,
}

/// What can be done in a project; also the scopes of a token.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    sqlx::Type,
)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Scope)]
pub enum Action {
    Submit,
    Read,
    Triage,
    Manage,
}

impl Action {
    pub fn least_role(self) -> Role {
        match self {
            Self::Read => Role::Viewer,
            Self::Submit | Self::Triage => Role::Triager,
            Self::Manage => Role::Owner,
        }
    }

    /// Whether a token with this scope may do `action`.
    pub fn as_scope_allows(self, action: Self) -> bool {
        self == action || self == Self::Manage || (self == Self::Triage && action == Self::Read)
    }
}

/// What a link that lets someone in is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum LinkKind {
    Setup,
    Invitation,
    Reset,
}
