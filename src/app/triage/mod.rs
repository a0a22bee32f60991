//! What people decide: status, assignee and fixes; merges, splits and undoing them.

pub mod advice;
pub mod decisions;
pub mod record;
pub mod split;
pub mod status;
pub(super) mod transitions;
pub mod undo;

pub use decisions::{merge, not_same};
pub use split::{sites, split};
pub use status::change_states;
pub use undo::undo;
