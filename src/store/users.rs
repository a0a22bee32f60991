//! Accounts.

use sqlx::{FromRow, PgConnection};

use super::new_public_id;

#[derive(Clone, FromRow)]
pub struct User {
    pub id: i64,
    pub public_id: String,
    pub name: String,
    pub password_hash: Option<String>,
    pub is_admin: bool,
}

pub async fn by_id(db: &mut PgConnection, id: i64) -> sqlx::Result<User> {
    sqlx::query_as("SELECT * FROM users WHERE id = $1")
        .bind(id)
        .fetch_one(db)
        .await
}

pub async fn by_name(db: &mut PgConnection, name: &str) -> sqlx::Result<Option<User>> {
    sqlx::query_as("SELECT * FROM users WHERE lower(name) = lower($1)")
        .bind(name)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut PgConnection, id: &str) -> sqlx::Result<Option<User>> {
    sqlx::query_as("SELECT * FROM users WHERE public_id = $1")
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn list(db: &mut PgConnection) -> sqlx::Result<Vec<User>> {
    sqlx::query_as("SELECT * FROM users ORDER BY lower(name)")
        .fetch_all(db)
        .await
}

pub async fn administrators(db: &mut PgConnection) -> sqlx::Result<Vec<User>> {
    sqlx::query_as("SELECT * FROM users WHERE is_admin ORDER BY id")
        .fetch_all(db)
        .await
}

pub async fn create(
    db: &mut PgConnection,
    name: &str,
    password_hash: Option<&str>,
    is_admin: bool,
) -> sqlx::Result<User> {
    sqlx::query_as("INSERT INTO users (public_id, name, password_hash, is_admin) VALUES ($1, $2, $3, $4) RETURNING *")
        .bind(new_public_id())
        .bind(name)
        .bind(password_hash)
        .bind(is_admin)
        .fetch_one(db)
        .await
}

pub async fn set_name(db: &mut PgConnection, id: i64, name: &str) -> sqlx::Result<()> {
    sqlx::query("UPDATE users SET name = $2 WHERE id = $1")
        .bind(id)
        .bind(name)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_password_hash(db: &mut PgConnection, id: i64, hash: &str) -> sqlx::Result<()> {
    sqlx::query("UPDATE users SET password_hash = $2 WHERE id = $1")
        .bind(id)
        .bind(hash)
        .execute(db)
        .await?;
    Ok(())
}

/// A former administrator's open invitations and reset links are withdrawn.
pub async fn set_admin(db: &mut PgConnection, id: i64, is_admin: bool) -> sqlx::Result<()> {
    sqlx::query(
        "WITH withdrawn AS (DELETE FROM entry_links WHERE created_by = $1 AND NOT $2)
         UPDATE users SET is_admin = $2 WHERE id = $1",
    )
    .bind(id)
    .bind(is_admin)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM users WHERE id = $1")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}
