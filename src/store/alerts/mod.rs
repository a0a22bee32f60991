//! Where news of crashes is sent.

pub mod project_webhooks;
