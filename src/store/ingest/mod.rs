//! Reports, their crashes and groups, and the counts of those.

pub mod candidates;
pub mod counts;
pub mod crashes;
mod delta;
mod dependencies;
pub mod facets;
pub mod groups;
pub mod lines;
pub mod marks;
pub mod messages;
mod releases;
pub mod reports;
pub mod samples;
pub mod search_index;
pub mod search_words;
pub mod stacks;
pub mod stated;
