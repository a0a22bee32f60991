//! Self-hosted triage for Go panics.
//!
//! The stable interfaces are the command line and the HTTP API; this library only starts them.

mod cli;
mod demo;
mod explain;
mod fingerprint;
mod redact;
mod release;
mod similarity;
mod source_link;
mod store;
mod tls;
mod trace;
mod tracker;
mod triage;
mod web;

pub use cli::run;
