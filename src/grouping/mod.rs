//! How alike two crashes are, and why. Pure: no SQL, HTTP or clock.
//!
//! A crash becomes a [`Profile`]. Its keys find stored groups, and [`shortlist`] picks those worth
//! loading. [`Neighbours`] compares it with their clusters, and [`place`] says where it belongs.

mod align;
mod blame;
mod call;
mod clusters;
mod compare;
mod ignored;
mod kinship;
mod lists;
mod memory;
mod neighbours;
mod objections;
mod placement;
mod profile;
mod search;
mod site;
#[cfg(test)]
mod tests;
mod wording;

pub use align::{AlignedRow, align};
pub use clusters::{Candidate, MEMBERS_PER_CLUSTER};
pub use compare::{Comparison, Likeness, compare};
pub use memory::MemoryIndex;
pub use neighbours::Neighbours;
pub use placement::{Member, Placement, Subject, clusters_in_question, own_group, place};
pub use profile::{LibraryFault, Profile};
pub use search::{GROUPS_PER_KEY, KeyHit, Rarity, shortlist};
