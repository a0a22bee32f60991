//! The repository of each project that has one.

use crate::model::{ProjectId, Repository, Share, TrackerId, new_public_id};
use crate::store::{Db, Locked};

pub async fn of_project(db: &mut Db, project: ProjectId) -> sqlx::Result<Option<Repository>> {
    sqlx::query_as!(
        Repository,
        "SELECT * FROM repositories WHERE project_id = $1",
        project.0
    )
    .fetch_optional(db)
    .await
}

pub async fn public_ids(db: &mut Db) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!("SELECT public_id FROM repositories")
        .fetch_all(db)
        .await
}

/// Adds a repository or, if the project has one, changes how it signs in.
pub async fn attach(
    db: &mut Locked,
    project: ProjectId,
    git_url: &str,
    credential: Option<&[u8]>,
    tracker: Option<TrackerId>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO repositories AS r (project_id, public_id, git_url, credential, tracker_id)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (project_id) DO UPDATE SET credential = coalesce($4, r.credential), tracker_id = $5,
             state = 'fetching', error = NULL, tried_at = NULL",
        project.0,
        new_public_id(),
        git_url,
        credential,
        tracker as _
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Forgets the repository, if there is one, and all that was read for the project.
pub async fn detach(db: &mut Locked, project: ProjectId) -> sqlx::Result<()> {
    let resolved = sqlx::query_as!(
        Share,
        "WITH repository AS (DELETE FROM repositories WHERE project_id = $1),
              readings AS (DELETE FROM source_readings WHERE project_id = $1)
         SELECT cluster_id, project_id FROM cluster_projects WHERE project_id = $1 AND resolved_at IS NOT NULL",
        project.0
    )
    .fetch_all(&mut **db)
    .await?;
    db.unsettled.extend(resolved);
    Ok(())
}

/// Notes where branch and tags stand after a fetch. False if the repository was replaced meanwhile.
pub async fn note_fetch(
    db: &mut Locked,
    public_id: &str,
    head: &str,
    tags_digest: &str,
) -> sqlx::Result<bool> {
    let noted = sqlx::query!(
        "UPDATE repositories SET state = 'ready', error = NULL, tried_at = now(), head = $2, tags_digest = $3
         WHERE public_id = $1",
        public_id,
        head,
        tags_digest
    )
    .execute(&mut **db)
    .await?;
    Ok(noted.rows_affected() == 1)
}

pub async fn note_failure(db: &mut Db, public_id: &str, error: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE repositories SET state = 'failed', error = $2, tried_at = now() WHERE public_id = $1",
        public_id,
        error
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn fetch_soon(db: &mut Db, public_id: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE repositories SET tried_at = NULL WHERE public_id = $1",
        public_id
    )
    .execute(db)
    .await?;
    Ok(())
}
