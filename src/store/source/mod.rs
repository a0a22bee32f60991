//! Projects' repositories, and what was read from them.

pub mod queue;
pub mod readings;
pub mod repositories;
