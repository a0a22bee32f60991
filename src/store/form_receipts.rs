//! Forms that were sent, and their sealed answers.

use chrono::{DateTime, Utc};

use super::Db;

pub struct StoredReceipt {
    /// None while the form is being acted on.
    pub sealed_answer: Option<Vec<u8>>,
    pub age_seconds: f64,
}

/// False if someone else has the claim.
pub async fn claim(db: &mut Db, id: &[u8], expires_at: DateTime<Utc>) -> sqlx::Result<bool> {
    let done = sqlx::query!(
        "INSERT INTO form_receipts (id, expires_at) VALUES ($1, $2)
         ON CONFLICT (id) DO UPDATE SET sealed_answer = NULL, claimed_at = now(), expires_at = $2
         WHERE form_receipts.expires_at <= now()",
        id,
        expires_at
    )
    .execute(db)
    .await?;
    Ok(done.rows_affected() > 0)
}

pub async fn by_id(db: &mut Db, id: &[u8]) -> sqlx::Result<Option<StoredReceipt>> {
    sqlx::query_as!(
        StoredReceipt,
        r#"SELECT sealed_answer, extract(epoch FROM now() - claimed_at)::float8 AS "age_seconds!"
           FROM form_receipts WHERE id = $1 AND expires_at > now()"#,
        id
    )
    .fetch_optional(db)
    .await
}

pub async fn save_answer(
    db: &mut Db,
    id: &[u8],
    sealed_answer: &[u8],
    expires_at: DateTime<Utc>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO form_receipts (id, sealed_answer, expires_at) VALUES ($1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET sealed_answer = $2, expires_at = $3",
        id,
        sealed_answer,
        expires_at
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: &mut Db, id: &[u8]) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM form_receipts WHERE id = $1", id)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn remove_expired(db: &mut Db) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM form_receipts WHERE expires_at < now()")
        .execute(db)
        .await?;
    Ok(())
}
