//! Other programs and servers: trackers, git, the module proxy and the receivers of webhooks.
//! Nothing here touches the database.

pub mod failure;
pub mod git;
pub mod http;
pub mod mail;
pub mod module_proxy;
pub mod tls;
pub mod trackers;
