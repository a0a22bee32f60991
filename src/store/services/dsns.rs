//! Sentry DSNs. Only a hash of each key is kept.

use chrono::{DateTime, Utc};

use crate::model::{ProjectId, new_public_id};
use crate::store::Db;

pub struct Dsn {
    pub number: i64,
    pub public_id: String,
    pub project_id: ProjectId,
    pub created_at: DateTime<Utc>,
}

pub async fn create(db: &mut Db, project: ProjectId, key_hash: &[u8]) -> sqlx::Result<Dsn> {
    sqlx::query_as!(
        Dsn,
        "INSERT INTO dsns (public_id, project_id, key_hash) VALUES ($1, $2, $3) RETURNING number, public_id, project_id, created_at",
        new_public_id(),
        project.0,
        key_hash
    )
    .fetch_one(db)
    .await
}

pub async fn by_key(db: &mut Db, key_hash: &[u8]) -> sqlx::Result<Option<Dsn>> {
    sqlx::query_as!(
        Dsn,
        "SELECT number, public_id, project_id, created_at FROM dsns WHERE key_hash = $1",
        key_hash
    )
    .fetch_optional(db)
    .await
}

pub async fn of_project(db: &mut Db, project: ProjectId) -> sqlx::Result<Vec<Dsn>> {
    sqlx::query_as!(Dsn, "SELECT number, public_id, project_id, created_at FROM dsns WHERE project_id = $1 ORDER BY number", project.0)
        .fetch_all(db)
        .await
}

/// False if the project has no such DSN.
pub async fn delete(db: &mut Db, project: ProjectId, id: &str) -> sqlx::Result<bool> {
    let deleted = sqlx::query!(
        "DELETE FROM dsns WHERE project_id = $1 AND public_id = $2",
        project.0,
        id
    );
    Ok(deleted.execute(db).await?.rows_affected() == 1)
}
