//! Whether two crashes are one bug, and why. Pure: no SQL, HTTP or clock.
//!
//! A crash becomes a [`Profile`]. Its keys find stored groups, and [`shortlist`] picks those worth
//! loading. Each pair gives `Evidence`, and the first of the [`RULES`] that fits it decides.
//! [`Neighbours`] holds the clusters' votes, and [`place`] says where the crash belongs.

mod align;
mod blame;
mod call;
mod clusters;
mod compare;
mod evidence;
mod ignored;
mod kinship;
mod lists;
mod memory;
mod placement;
mod profile;
mod proximity;
mod rules;
mod search;
#[cfg(test)]
mod tests;
mod twins;
mod wording;

pub use align::{AlignedRow, align};
pub use clusters::{Candidate, MEMBERS_PER_CLUSTER, Neighbours};
pub use compare::{Comparison, Likeness, compare};
pub use memory::MemoryIndex;
pub use placement::{Member, Placement, Subject, clusters_in_question, place};
pub use profile::{LibraryFault, Profile};
pub use rules::RULES;
pub use search::{GROUPS_PER_KEY, KeyHit, Rarity, shortlist};
pub use twins::{choose_twin, needs_line};
