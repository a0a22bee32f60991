pub mod database;
pub mod embedded;
