//! Clusters, and what people decide about them.

pub mod clusters;
pub mod events;
pub mod separations;
pub mod states;
