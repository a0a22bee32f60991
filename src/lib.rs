//! Self-hosted triage for Go panics.
//!
//! The stable interfaces are the command line and the HTTP API; this library only starts them.

mod cli;
mod crash;
mod demo;
mod formats;
mod go;
mod grouping;
mod source;
mod store;
mod tls;
mod tracker;
mod triage;
mod web;

pub use cli::run;
