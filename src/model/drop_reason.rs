//! Why something that a service sent has become no crash in a cluster.

use serde::Serialize;
use utoipa::ToSchema;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    ToSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DropReason {
    NoService,
    NoProject,
    ProjectLimit,
    CrashLimit,
    NotAPanic,
    NotGo,
    NotAnEvent,
    NoStack,
}

impl DropReason {
    /// What is counted.
    pub fn unit(self) -> &'static str {
        match self {
            Self::NoService | Self::NoProject | Self::ProjectLimit => "line",
            Self::CrashLimit => "trace",
            Self::NotAPanic | Self::NotGo | Self::NoStack => "event",
            Self::NotAnEvent => "item",
        }
    }

    /// The cause, and its remedy if there is one.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoService => {
                "The log names no service. Add a field `service` to its records, or `?project=NAME` to the address."
            }
            Self::NoProject => {
                "No project that the token may submit to has the service's name. Create one, or give the token's user a role in it."
            }
            Self::ProjectLimit => {
                "Shipped logs have made as many projects as they may (`PANICLE_MAX_SERVICE_PROJECTS`). Create this one yourself, or raise the limit."
            }
            Self::CrashLimit => {
                "One batch held more distinct crashes than a report may (`PANICLE_MAX_CRASHES`). Send smaller batches."
            }
            Self::NotAPanic => {
                "The event is a captured error or message, and only panics become crashes."
            }
            Self::NotGo => "The event is not from a Go program.",
            Self::NotAnEvent => "Transactions, sessions, logs and attachments are not kept.",
            Self::NoStack => {
                "The panic came without a stack, so it is kept as a report but is in no cluster. Set `AttachStacktrace: true` in `sentry.ClientOptions`."
            }
        }
    }
}
