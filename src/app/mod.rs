//! The use cases, by subject. Every door (pages, API, command line, jobs) comes through here, with
//! the caller's rights.

pub mod access;
pub mod alerts;
pub mod browse;
mod context;
mod error;
pub mod ingest;
pub mod issues;
pub mod jobs;
mod limits;
pub mod projects;
pub mod receipts;
pub mod regroup;
pub mod services;
pub mod source;
pub mod triage;
pub mod validate;

pub use access::authenticate::Credential;
pub use access::caller::Caller;
pub use context::{App, Settings};
pub use error::{Error, InField, Result};
pub use limits::{Limits, Polling};
