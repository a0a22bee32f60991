//! Accounts, their credentials and rate limits.

pub mod credentials;
pub mod rates;
pub mod users;
