//! PostgreSQL itself: starting or reaching the server, migrations, backups, and the secret key that
//! lies beside the data.

pub mod backup;
pub mod database;
pub mod embedded;
pub mod secret_key;
