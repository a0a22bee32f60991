//! Reports, their crashes and groups, and the counts of those.

pub mod candidates;
pub mod counts;
pub mod crashes;
pub mod groups;
pub mod reports;
pub mod search_words;
pub mod stacks;
