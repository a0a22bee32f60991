//! The kinds of background work.

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum JobKind {
    Sync,
    Event,
    Refresh,
    ReadFiles,
    Answer,
    FileIssue,
    Notify,
    CheckAlerts,
    ApplyRules,
    DeleteProject,
    ReadSource,
}
