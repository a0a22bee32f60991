//! Sessions, API tokens and entry links, each found by the hash of its secret.

use chrono::{DateTime, Utc};

use crate::model::{Action, LinkKind, ProjectId, Role, TokenId, User, UserId, new_public_id};
use crate::store::Db;

pub async fn create_session(
    db: &mut Db,
    hash: &[u8],
    user: UserId,
    expires_at: DateTime<Utc>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO sessions (secret_hash, user_id, expires_at) VALUES ($1, $2, $3)",
        hash,
        user.0,
        expires_at
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn end_session(db: &mut Db, hash: &[u8]) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE secret_hash = $1", hash)
        .execute(db)
        .await?;
    Ok(())
}

/// Ends every way in that a new password should close: sessions and reset links.
pub async fn end_entries_of(db: &mut Db, user: UserId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH links AS (DELETE FROM entry_links WHERE user_id = $1)
         DELETE FROM sessions WHERE user_id = $1",
        user.0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub struct TokenHolder {
    pub user: User,
    pub token_id: TokenId,
    pub scopes: Vec<Action>,
    pub project_id: Option<ProjectId>,
}

pub async fn token_holder(db: &mut Db, hash: &[u8]) -> sqlx::Result<Option<TokenHolder>> {
    sqlx::query!(
        "SELECT u.*, t.id AS token_id, t.scopes, t.project_id
         FROM api_tokens t JOIN users u ON u.id = t.user_id WHERE t.secret_hash = $1",
        hash
    )
    .map(|row| TokenHolder {
        user: User {
            id: row.id,
            public_id: row.public_id,
            name: row.name,
            password_hash: row.password_hash,
            is_admin: row.is_admin,
        },
        token_id: row.token_id,
        scopes: row.scopes,
        project_id: row.project_id,
    })
    .fetch_optional(db)
    .await
}

pub struct Token {
    pub public_id: String,
    pub name: String,
    pub scopes: Vec<Action>,
    pub project_id: Option<ProjectId>,
    pub created_at: DateTime<Utc>,
}

pub async fn create_token(
    db: &mut Db,
    hash: &[u8],
    user: UserId,
    name: &str,
    scopes: &[Action],
    project: Option<ProjectId>,
) -> sqlx::Result<Token> {
    sqlx::query_as!(
        Token,
        "INSERT INTO api_tokens (public_id, secret_hash, user_id, name, scopes, project_id)
         VALUES ($1, $2, $3, $4, $5, $6) RETURNING public_id, name, scopes, project_id, created_at",
        new_public_id(),
        hash,
        user.0,
        name,
        scopes as _,
        project as _
    )
    .fetch_one(db)
    .await
}

pub async fn tokens_of(db: &mut Db, user: UserId) -> sqlx::Result<Vec<Token>> {
    sqlx::query_as!(Token, "SELECT public_id, name, scopes, project_id, created_at FROM api_tokens WHERE user_id = $1 ORDER BY id", user.0)
        .fetch_all(db)
        .await
}

pub async fn revoke_token(db: &mut Db, user: UserId, public_id: &str) -> sqlx::Result<bool> {
    let done = sqlx::query!(
        "DELETE FROM api_tokens WHERE user_id = $1 AND public_id = $2",
        user.0,
        public_id
    )
    .execute(db)
    .await?;
    Ok(done.rows_affected() > 0)
}

pub struct EntryLink {
    pub public_id: String,
    pub kind: LinkKind,
    pub user_id: Option<UserId>,
    pub project_id: Option<ProjectId>,
    pub role: Option<Role>,
    pub created_by: Option<UserId>,
    pub expires_at: DateTime<Utc>,
}

pub async fn create_link(db: &mut Db, hash: &[u8], link: &EntryLink) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO entry_links (secret_hash, public_id, kind, user_id, project_id, role, created_by, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        hash,
        link.public_id,
        link.kind as _,
        link.user_id as _,
        link.project_id as _,
        link.role as _,
        link.created_by as _,
        link.expires_at
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn link(db: &mut Db, hash: &[u8]) -> sqlx::Result<Option<EntryLink>> {
    sqlx::query_as!(
        EntryLink,
        "SELECT public_id, kind, user_id, project_id, role, created_by, expires_at FROM entry_links
         WHERE secret_hash = $1 AND expires_at > now()",
        hash
    )
    .fetch_optional(db)
    .await
}

pub async fn open_invitations(db: &mut Db) -> sqlx::Result<Vec<EntryLink>> {
    sqlx::query_as!(
        EntryLink,
        "SELECT public_id, kind, user_id, project_id, role, created_by, expires_at FROM entry_links
         WHERE kind = 'invitation' AND expires_at > now() ORDER BY expires_at"
    )
    .fetch_all(db)
    .await
}

/// False if someone else used or withdrew it first.
pub async fn remove_link(db: &mut Db, public_id: &str) -> sqlx::Result<bool> {
    let done = sqlx::query!("DELETE FROM entry_links WHERE public_id = $1", public_id)
        .execute(db)
        .await?;
    Ok(done.rows_affected() > 0)
}

pub async fn remove_expired(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH links AS (DELETE FROM entry_links WHERE expires_at < now())
         DELETE FROM sessions WHERE expires_at < now()"
    )
    .execute(db)
    .await?;
    Ok(())
}
