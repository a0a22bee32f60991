//! What people decide: status, assignee and fixes; merges, splits and undoing them.

pub mod advice;
pub(super) mod decider;
pub mod decisions;
mod legacy_merge;
pub mod merge_preview;
pub(super) mod notes;
pub mod record;
mod releases;
pub mod split;
pub mod status;
pub mod undo;

pub use decisions::{merge, not_same};
pub use split::{sites, split};
pub use status::change_states;
pub use undo::undo;

pub use merge_preview::preview_merge;
pub use notes::delete_note;
pub use releases::set_release;
