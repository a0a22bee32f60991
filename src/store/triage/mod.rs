//! Clusters, and what people decide about them.

pub mod clusters;
pub mod decisions;
pub mod events;
pub mod ignores;
pub mod separations;
pub mod settle;
pub mod sightings;
pub mod states;
