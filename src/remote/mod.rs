//! Other servers: trackers and the receivers of webhooks. Nothing here touches the database.

pub mod failure;
pub mod http;
pub mod tls;
pub mod trackers;
