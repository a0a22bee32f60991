//! Accounts, their credentials and rate limits.

pub mod credentials;
pub mod origin;
pub mod rates;
pub mod users;
