//! Projects and their members.

use super::{Db, Locked};
use crate::model::{Project, ProjectId, ProjectSet, Role, UserId, new_public_id};

macro_rules! select_projects {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            Project,
            "SELECT id, public_id, name, is_public, visitors_may_submit, repository_url, retention_days, rules,
                 redaction_patterns
             FROM projects " + $rest,
            $($argument)*
        )
    };
}

/// Keeps the project and its trackers' settings as they are until the transaction ends. Call it
/// before changing any of the project's issues or jobs.
pub async fn hold(db: &mut Locked, id: ProjectId) -> sqlx::Result<Option<Project>> {
    select_projects!("WHERE id = $1 FOR SHARE", id.0)
        .fetch_optional(&mut **db)
        .await
}

/// Waits for those who [`hold`] the project, and keeps them out until the transaction ends. Call
/// it before changing its trackers' settings.
pub async fn lock_settings(db: &mut Db, id: ProjectId) -> sqlx::Result<()> {
    sqlx::query!("SELECT FROM projects WHERE id = $1 FOR NO KEY UPDATE", id.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn by_id(db: &mut Db, id: ProjectId) -> sqlx::Result<Option<Project>> {
    select_projects!("WHERE id = $1", id.0)
        .fetch_optional(db)
        .await
}

pub async fn by_name(db: &mut Db, name: &str) -> sqlx::Result<Option<Project>> {
    select_projects!("WHERE name = $1", name)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut Db, id: &str) -> sqlx::Result<Option<Project>> {
    select_projects!("WHERE public_id = $1", id)
        .fetch_optional(db)
        .await
}

pub async fn list(db: &mut Db, projects: &ProjectSet) -> sqlx::Result<Vec<Project>> {
    select_projects!("WHERE in_set(id, $1) ORDER BY name", projects.listed() as _)
        .fetch_all(db)
        .await
}

pub async fn by_ids(db: &mut Db, ids: &[ProjectId]) -> sqlx::Result<Vec<Project>> {
    select_projects!("WHERE id = ANY ($1)", ids as _)
        .fetch_all(db)
        .await
}

/// Creates a private project; `None` if the name is taken.
pub async fn create(db: &mut Db, name: &str) -> sqlx::Result<Option<Project>> {
    sqlx::query_as!(Project, "INSERT INTO projects (public_id, name) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING
         RETURNING id, public_id, name, is_public, visitors_may_submit, repository_url, retention_days, rules,
                 redaction_patterns", new_public_id(), name)
        .fetch_optional(db)
        .await
}

pub async fn save_settings(db: &mut Locked, project: &Project) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE projects SET name = $2, is_public = $3, visitors_may_submit = $4,
             repository_url = $5, retention_days = $6, redaction_patterns = $7
         WHERE id = $1",
        project.id.0,
        project.name,
        project.is_public,
        project.visitors_may_submit,
        project.repository_url,
        project.retention_days,
        &project.redaction_patterns
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub async fn save_rules(db: &mut Locked, project: &Project) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE projects SET rules = $2 WHERE id = $1",
        project.id.0,
        &project.rules as _
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub async fn mark_as_being_deleted(db: &mut Locked, id: ProjectId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE projects SET is_being_deleted = true WHERE id = $1",
        id.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Deletes a project that has no reports left.
pub async fn delete(db: &mut Locked, id: ProjectId) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM projects WHERE id = $1", id.0)
        .execute(&mut **db)
        .await?;
    Ok(())
}

/// A project that is public, or that a user is a member of.
#[derive(Clone)]
pub struct Reach {
    pub project_id: ProjectId,
    pub is_public: bool,
    pub visitors_may_submit: bool,
    pub role: Option<Role>,
}

pub async fn within_reach(db: &mut Db, user: Option<UserId>) -> sqlx::Result<Vec<Reach>> {
    sqlx::query_as!(
        Reach,
        r#"SELECT p.id AS project_id, p.is_public, p.visitors_may_submit, m.role AS "role?"
         FROM projects p LEFT JOIN memberships m ON m.project_id = p.id AND m.user_id = $1
         WHERE p.is_public OR m.role IS NOT NULL"#,
        user as _
    )
    .fetch_all(db)
    .await
}

pub struct Member {
    pub user_id: UserId,
    pub name: String,
    pub role: Role,
}

pub async fn members(db: &mut Db, project: ProjectId) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as!(
        Member,
        "SELECT u.id AS user_id, u.name, m.role
         FROM memberships m JOIN users u ON u.id = m.user_id
         WHERE m.project_id = $1 ORDER BY lower(u.name)",
        project.0
    )
    .fetch_all(db)
    .await
}

/// A former owner's open invitations are withdrawn.
pub async fn set_member(
    db: &mut Db,
    project: ProjectId,
    user: UserId,
    role: Role,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH withdrawn AS (
             DELETE FROM entry_links WHERE project_id = $1 AND created_by = $2 AND $3 <> 'owner'
         )
         INSERT INTO memberships (project_id, user_id, role) VALUES ($1, $2, $3)
         ON CONFLICT (user_id, project_id) DO UPDATE SET role = excluded.role",
        project.0,
        user.0,
        role as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Also withdraws the user's open invitations in the project.
pub async fn remove_member(db: &mut Db, project: ProjectId, user: UserId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH withdrawn AS (
             DELETE FROM entry_links WHERE project_id = $1 AND created_by = $2
         )
         DELETE FROM memberships WHERE project_id = $1 AND user_id = $2",
        project.0,
        user.0
    )
    .execute(db)
    .await?;
    Ok(())
}
