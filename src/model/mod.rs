//! What panicle keeps: ids, projects, groups, statuses and issues. It reads and writes nothing.

mod access;
mod address;
pub mod alert;
pub mod code;
mod decision;
mod drop_reason;
mod fix;
mod group;
mod headline;
mod ids;
mod issue;
mod job;
pub mod labels;
mod project;
mod repository;
mod status;
mod tally;
mod tracker;
mod work_out;

pub use access::{Action, LinkKind, Role, User};
pub use address::web_address;
pub use decision::{Decided, DecisionKind, LoggedDecision};
pub use drop_reason::DropReason;
pub use fix::{DependencyFix, Fix, Revisions, Sighting, Sightings, sort_versions};
pub use group::{
    Arrival, Cluster, CulpritLine, CulpritLocation, Decisions, GROUPING_VERSION, Group, Share, Site,
};
pub use headline::Headline;
pub use ids::*;
pub use issue::{FileLink, IssueFacts, IssueState, IssueVersions, LinkedIssue, StoredIssue};
pub use job::JobKind;
pub use labels::Labels;
pub use project::{Project, ProjectSet};
pub use repository::{Repository, SourceState};
pub use status::{EventKind, State, Status};
pub use tally::Tally;
pub use tracker::{Idle, Mode, Paging, Pass, PassKind, Stage, Tracker, TrackerKind};

pub use work_out::{Outcome, work_out};
