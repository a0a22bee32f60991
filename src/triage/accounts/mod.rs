//! Accounts and the ways into them.

pub mod links;
mod passwords;
pub mod sessions;
pub mod tokens;
pub mod users;
