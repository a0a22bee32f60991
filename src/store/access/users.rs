//! Accounts.

use crate::model::{User, UserId, new_public_id};
use crate::store::Db;

macro_rules! select_users {
    ($rest:literal $($argument:tt)*) => {
        sqlx::query_as!(User, "SELECT id, public_id, name, password_hash, is_admin FROM users " + $rest $($argument)*)
    };
}

pub async fn by_id(db: &mut Db, id: UserId) -> sqlx::Result<User> {
    select_users!("WHERE id = $1", id.0).fetch_one(db).await
}

pub async fn by_name(db: &mut Db, name: &str) -> sqlx::Result<Option<User>> {
    select_users!("WHERE lower(name) = lower($1)", name)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut Db, id: &str) -> sqlx::Result<Option<User>> {
    select_users!("WHERE public_id = $1", id)
        .fetch_optional(db)
        .await
}

/// The user whose session has a secret with this hash.
pub async fn by_session(db: &mut Db, hash: &[u8]) -> sqlx::Result<Option<User>> {
    select_users!(
        "WHERE id = (SELECT user_id FROM sessions WHERE secret_hash = $1 AND expires_at > now())",
        hash
    )
    .fetch_optional(db)
    .await
}

pub async fn list(db: &mut Db) -> sqlx::Result<Vec<User>> {
    select_users!("ORDER BY lower(name)").fetch_all(db).await
}

pub async fn administrators(db: &mut Db) -> sqlx::Result<Vec<User>> {
    select_users!("WHERE is_admin ORDER BY id")
        .fetch_all(db)
        .await
}

pub async fn create(
    db: &mut Db,
    name: &str,
    password_hash: Option<&str>,
    is_admin: bool,
) -> sqlx::Result<User> {
    sqlx::query_as!(
        User,
        "INSERT INTO users (public_id, name, password_hash, is_admin) VALUES ($1, $2, $3, $4)
         RETURNING id, public_id, name, password_hash, is_admin",
        new_public_id(),
        name,
        password_hash,
        is_admin
    )
    .fetch_one(db)
    .await
}

pub async fn set_name(db: &mut Db, id: UserId, name: &str) -> sqlx::Result<()> {
    sqlx::query!("UPDATE users SET name = $2 WHERE id = $1", id.0, name)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_password_hash(db: &mut Db, id: UserId, hash: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE users SET password_hash = $2 WHERE id = $1",
        id.0,
        hash
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A former administrator's open invitations and reset links are withdrawn.
pub async fn set_admin(db: &mut Db, id: UserId, is_admin: bool) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH withdrawn AS (DELETE FROM entry_links WHERE created_by = $1 AND NOT $2)
         UPDATE users SET is_admin = $2 WHERE id = $1",
        id.0,
        is_admin
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut Db, id: UserId) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM users WHERE id = $1", id.0)
        .execute(db)
        .await?;
    Ok(())
}
