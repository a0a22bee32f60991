//! Self-hosted triage for Go panics.
//!
//! The stable interfaces are the command line and the HTTP API; this library only starts them.

// The standard macros panic on a closed pipe. Those of `anstream` do not.
#![cfg_attr(not(test), warn(clippy::print_stdout, clippy::print_stderr))]

mod app;
mod cli;
mod crash;
mod formats;
mod go;
mod grouping;
mod model;
mod postgres;
mod remote;
mod render;
mod source;
mod store;
mod web;

pub use cli::run;
