//! Which project a name leads to: its own, in any letter case, or one that it had before.

use super::{Db, Locked};
use crate::model::{Project, ProjectId};

/// A name that equals a wanted one but for letter case.
pub struct NameMatch {
    pub project_id: ProjectId,
    pub name: String,
    pub is_former: bool,
}

/// Done here, since what PostgreSQL's `lower` covers depends on the database's locale. It keeps the
/// number of characters.
pub(super) fn fold(name: &str) -> String {
    let fold = |letter: char| match letter {
        'ς' => 'σ',
        _ => letter.to_lowercase().next().unwrap_or(letter),
    };
    name.chars().map(fold).collect()
}

/// Best first: the exact spelling, then a present name, then the older project.
pub async fn matches(db: &mut Db, name: &str) -> sqlx::Result<Vec<NameMatch>> {
    let mut found = sqlx::query_as!(
        NameMatch,
        r#"SELECT id AS "project_id!: ProjectId", name AS "name!", is_former AS "is_former!"
           FROM (SELECT id, name, false AS is_former FROM projects
                 UNION ALL SELECT project_id, name, true FROM former_project_names) names
           WHERE char_length(name) = char_length($1) ORDER BY name <> $1, is_former, id"#,
        name
    )
    .fetch_all(db)
    .await?;
    let wanted = fold(name);
    found.retain(|other| fold(&other.name) == wanted);
    Ok(found)
}

/// Ends this name, in any letter case, as a former name of any project.
pub(super) async fn end_former(db: &mut Db, name: &str) -> sqlx::Result<()> {
    let found = matches(db, name).await?.into_iter();
    let spellings: Vec<_> = found.map(|other| other.name).collect();
    sqlx::query!(
        "DELETE FROM former_project_names WHERE name = ANY ($1)",
        &spellings
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The present name of `project` goes on leading to it.
pub async fn rename(db: &mut Locked, project: &Project, name: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH renamed AS (UPDATE projects SET name = $3, folded_name = $4 WHERE id = $1)
         INSERT INTO former_project_names (project_id, name) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET project_id = $1",
        project.id.0,
        project.name,
        name,
        fold(name)
    )
    .execute(&mut **db)
    .await?;
    end_former(db, name).await
}
