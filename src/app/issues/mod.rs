//! Keeps reports and statuses in step with a tracker's issues, and answers them. No transaction
//! spans a call to a tracker.

pub mod answer;
pub mod closing;
pub mod comment;
pub mod deliveries;
pub(super) mod files;
pub mod links;
mod listing;
pub mod mirror;
pub mod offline;
pub(super) mod post;
pub(super) mod quotations;
pub(super) mod refresh;
mod regressions;
pub mod requests;
pub(super) mod requeue;
pub mod review;
pub(super) mod session;
pub(super) mod sync;
pub(super) mod texts;
pub mod tracker_access;
pub mod tracker_settings;
pub mod tracker_view;
pub mod verdict;
mod versions;
mod writing;

pub use closing::settle_import;
pub use deliveries::{receive_webhook, webhook_receiver};
pub use links::{file_issue, issue_target, issues_of_cluster, unlink_issue};
pub use mirror::{mirror_comment, mirror_issue};
pub use requests::{issue_draft, link_by_number, link_by_reference, test_connection};
pub use review::{duplicate_issues, likely_fixed_issues, review_of_project};
pub use tracker_access::{delete_vanished, find_tracker, read_tracker_now};
pub use tracker_settings::{change_tracker, connect_tracker, disconnect_tracker, tracker_for_file};
pub use tracker_view::{name_of_managed_project, tracker_comments, tracker_view, tracker_views};
