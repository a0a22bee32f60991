//! Keeps reports and statuses in step with a tracker's issues, and answers them. No transaction
//! spans a call to a tracker.

mod answer;
pub mod closing;
mod comment;
pub mod deliveries;
pub mod links;
pub mod mirror;
pub(super) mod post;
pub(super) mod quotations;
pub(super) mod refresh;
pub mod requests;
pub mod review;
pub(super) mod session;
pub(super) mod sync;
pub(super) mod texts;
pub mod tracker_access;
pub mod tracker_settings;
pub mod tracker_view;

pub use closing::settle_import;
pub use deliveries::{receive_webhook, webhook_receiver};
pub use links::{file_issue, issue_target, issues_of_cluster, unlink_issue};
pub use mirror::{mirror_comment, mirror_issue};
pub use requests::{issue_draft, link_by_number, test_connection};
pub use review::{duplicate_issues, likely_fixed_issues};
pub use tracker_access::{find_tracker, read_tracker_now};
pub use tracker_settings::{change_tracker, connect_tracker, disconnect_tracker, tracker_for_file};
pub use tracker_view::{name_of_managed_project, tracker_comments, tracker_view, tracker_views};
