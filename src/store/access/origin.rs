//! Where the server that started last is reached.

use crate::store::Db;

pub async fn set(db: &mut Db, origin: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO server_origin (origin) VALUES ($1)
         ON CONFLICT (is_only_row) DO UPDATE SET origin = $1",
        origin
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn get(db: &mut Db) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!("SELECT origin FROM server_origin")
        .fetch_optional(db)
        .await
}
