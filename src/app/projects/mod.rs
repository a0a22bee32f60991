//! Projects: their settings, members and rules, and deleting them.

pub mod deletion;
pub mod edits;
pub mod first_steps;
pub mod members;
pub mod rules;
pub mod settings;

pub use deletion::delete_project;
pub use members::{change_member, members};
pub use rules::set_rules;
pub use settings::{change_project, create_project, project, projects};
