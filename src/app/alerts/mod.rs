//! Tells people of new and regressed clusters.

pub(super) mod announce;
pub(super) mod notify;
pub mod webhooks;

pub use webhooks::{remove_webhook, set_webhook, webhook};
