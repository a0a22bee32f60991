//! Sentry's protocol: an envelope to its event, and an event to a crash.
//!
//! A report's text is the JSON of an [`Event`], so regrouping reads its frames again as frames.

pub mod envelope;
mod event;
mod frames;
mod stored;

pub use event::Event;
pub use stored::{read_stored, redact_stored};
