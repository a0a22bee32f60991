//! The running server's address, for commands that print a link to it.

use crate::app::{App, Result};
use crate::store::access::origin;

pub async fn record_origin(app: &App, address: &str) -> Result<()> {
    Ok(origin::set(&mut app.db().await?, address).await?)
}

/// That of the server that started last.
pub async fn recorded_origin(app: &App) -> Result<Option<String>> {
    Ok(origin::get(&mut app.db().await?).await?)
}
