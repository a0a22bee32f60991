//! Where news of crashes is sent, and what it is found from.

pub mod backlog;
pub mod channels;
pub mod history;
pub mod rules;
