//! Work that goes on in the background, from a queue in PostgreSQL that all servers share.

mod failures;
pub mod overview;
mod perform;
pub(super) mod task;
pub mod upkeep;
pub(super) mod waiting;
pub mod worker;

pub use overview::{jobs, retry_job};
pub use upkeep::run_upkeep;
pub use worker::{step_import, step_source, work};
