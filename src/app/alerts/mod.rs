//! Tells people what has happened to a cluster.
//!
//! `announce` notes arriving crashes, `detect` finds the events in them, `dispatch` holds each event
//! against the rules, and `notify` sends the `message`.

pub(super) mod announce;
pub mod channels;
mod deliver;
pub(super) mod detect;
pub(super) mod dispatch;
pub(super) mod ignores;
mod message;
pub(super) mod notify;
pub mod rules;
mod scope;
pub mod view;
pub mod webhooks;

pub use webhooks::{remove_webhook, set_webhook, webhook};
