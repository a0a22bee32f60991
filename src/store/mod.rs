pub mod database;
pub mod embedded;
pub mod secret_key;
