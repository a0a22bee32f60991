//! Sessions, API tokens and entry links, each found by the hash of its secret.

use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection};

use super::new_public_id;
use super::users::User;

pub async fn create_session(
    db: &mut PgConnection,
    hash: &[u8],
    user: i64,
    expires_at: DateTime<Utc>,
) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO sessions (secret_hash, user_id, expires_at) VALUES ($1, $2, $3)")
        .bind(hash)
        .bind(user)
        .bind(expires_at)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn session_user(db: &mut PgConnection, hash: &[u8]) -> sqlx::Result<Option<User>> {
    sqlx::query_as(
        "SELECT u.* FROM sessions s JOIN users u ON u.id = s.user_id
         WHERE s.secret_hash = $1 AND s.expires_at > now()",
    )
    .bind(hash)
    .fetch_optional(db)
    .await
}

pub async fn end_session(db: &mut PgConnection, hash: &[u8]) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM sessions WHERE secret_hash = $1")
        .bind(hash)
        .execute(db)
        .await?;
    Ok(())
}

/// Ends every way in that a new password should close: sessions and reset links.
pub async fn end_entries_of(db: &mut PgConnection, user: i64) -> sqlx::Result<()> {
    sqlx::query(
        "WITH links AS (DELETE FROM entry_links WHERE user_id = $1)
         DELETE FROM sessions WHERE user_id = $1",
    )
    .bind(user)
    .execute(db)
    .await?;
    Ok(())
}

#[derive(FromRow)]
pub struct TokenHolder {
    #[sqlx(flatten)]
    pub user: User,
    pub token_id: i64,
    pub scopes: Vec<String>,
    pub project_id: Option<i64>,
}

pub async fn token_holder(db: &mut PgConnection, hash: &[u8]) -> sqlx::Result<Option<TokenHolder>> {
    sqlx::query_as(
        "SELECT u.*, t.id AS token_id, t.scopes, t.project_id
         FROM api_tokens t JOIN users u ON u.id = t.user_id WHERE t.secret_hash = $1",
    )
    .bind(hash)
    .fetch_optional(db)
    .await
}

#[derive(FromRow)]
pub struct Token {
    pub public_id: String,
    pub name: String,
    pub scopes: Vec<String>,
    pub project_id: Option<i64>,
    pub created_at: DateTime<Utc>,
}

pub async fn create_token(
    db: &mut PgConnection,
    hash: &[u8],
    user: i64,
    name: &str,
    scopes: &[&str],
    project: Option<i64>,
) -> sqlx::Result<Token> {
    sqlx::query_as(
        "INSERT INTO api_tokens (public_id, secret_hash, user_id, name, scopes, project_id)
         VALUES ($1, $2, $3, $4, $5, $6) RETURNING *",
    )
    .bind(new_public_id())
    .bind(hash)
    .bind(user)
    .bind(name)
    .bind(scopes)
    .bind(project)
    .fetch_one(db)
    .await
}

pub async fn tokens_of(db: &mut PgConnection, user: i64) -> sqlx::Result<Vec<Token>> {
    sqlx::query_as("SELECT * FROM api_tokens WHERE user_id = $1 ORDER BY id")
        .bind(user)
        .fetch_all(db)
        .await
}

pub async fn revoke_token(db: &mut PgConnection, user: i64, public_id: &str) -> sqlx::Result<bool> {
    let done = sqlx::query("DELETE FROM api_tokens WHERE user_id = $1 AND public_id = $2")
        .bind(user)
        .bind(public_id)
        .execute(db)
        .await?;
    Ok(done.rows_affected() > 0)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum LinkKind {
    Setup,
    Invitation,
    Reset,
}

#[derive(FromRow)]
pub struct EntryLink {
    pub public_id: String,
    pub kind: LinkKind,
    pub user_id: Option<i64>,
    pub project_id: Option<i64>,
    pub role: Option<String>,
    pub created_by: Option<i64>,
    pub expires_at: DateTime<Utc>,
}

pub async fn create_link(db: &mut PgConnection, hash: &[u8], link: &EntryLink) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO entry_links (secret_hash, public_id, kind, user_id, project_id, role, created_by, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
    )
    .bind(hash)
    .bind(&link.public_id)
    .bind(link.kind)
    .bind(link.user_id)
    .bind(link.project_id)
    .bind(&link.role)
    .bind(link.created_by)
    .bind(link.expires_at)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn link(db: &mut PgConnection, hash: &[u8]) -> sqlx::Result<Option<EntryLink>> {
    sqlx::query_as("SELECT * FROM entry_links WHERE secret_hash = $1 AND expires_at > now()")
        .bind(hash)
        .fetch_optional(db)
        .await
}

pub async fn open_invitations(db: &mut PgConnection) -> sqlx::Result<Vec<EntryLink>> {
    sqlx::query_as("SELECT * FROM entry_links WHERE kind = 'invitation' AND expires_at > now() ORDER BY expires_at")
        .fetch_all(db)
        .await
}

/// False if someone else used or withdrew it first.
pub async fn remove_link(db: &mut PgConnection, public_id: &str) -> sqlx::Result<bool> {
    let done = sqlx::query("DELETE FROM entry_links WHERE public_id = $1")
        .bind(public_id)
        .execute(db)
        .await?;
    Ok(done.rows_affected() > 0)
}

pub async fn remove_expired(db: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query(
        "WITH links AS (DELETE FROM entry_links WHERE expires_at < now())
         DELETE FROM sessions WHERE expires_at < now()",
    )
    .execute(db)
    .await?;
    Ok(())
}
