//! The projects that shipped logs have made from the names of their services.

use crate::model::ProjectId;
use crate::store::{Db, Locked};

pub async fn count(db: &mut Db) -> sqlx::Result<i64> {
    sqlx::query_scalar!(r#"SELECT count(*) AS "it!" FROM projects WHERE is_made_by_logs"#)
        .fetch_one(db)
        .await
}

pub async fn add(db: &mut Locked, project: ProjectId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE projects SET is_made_by_logs = true WHERE id = $1",
        project.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
