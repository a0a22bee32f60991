//! All SQL, in the same subjects as `app`.
//!
//! A function that answers a caller takes the `ProjectSet` that the caller may see. One that
//! changes crashes, groups, clusters or their triage takes [`Locked`]. `sqlx.toml` gives columns
//! their Rust types. A planner hint, such as `+ 0` or `OFFSET 0`, has its reason beside it.
//! `plans` tests what the queries read.

pub mod access;
pub mod alerts;
pub mod browse;
mod columns;
mod connection;
pub mod form_receipts;
pub mod ingest;
pub mod issues;
pub mod jobs;
mod liveness;
mod lock;
#[cfg(test)]
mod plans;
pub mod project_names;
pub mod projects;
pub mod regroup;
pub mod services;
pub mod source;
pub mod triage;

use columns::column;
pub use columns::{from_json, to_json};
pub use connection::{Db, Pool};
pub use liveness::Connections;
pub use lock::{Lock, Locked, lock_accounts};
