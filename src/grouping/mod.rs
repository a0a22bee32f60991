//! How alike two crashes are, and why. Pure: no SQL, HTTP or clock.
//!
//! A crash becomes a [`Profile`]. Its keys find stored groups, [`shortlist`] picks those worth
//! loading, [`rank`] compares it with their clusters, and [`homes`] says where it belongs.

mod align;
mod blame;
mod call;
mod clusters;
mod compare;
mod kinship;
mod lists;
mod memory;
mod objections;
mod profile;
mod search;
mod site;
#[cfg(test)]
mod tests;
mod wording;

pub use align::{AlignedRow, align};
pub use clusters::{Candidate, ClusterMatch, MEMBERS_PER_CLUSTER, homes, rank};
pub use compare::{Comparison, Likeness, compare};
pub use memory::MemoryIndex;
pub use profile::{LibraryFault, Profile};
pub use search::{GROUPS_PER_KEY, KeyHit, Rarity, shortlist};
