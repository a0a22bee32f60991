//! Projects and their members.

use super::source::queue;
use super::{Db, Locked, project_names};
use crate::model::{Project, ProjectId, ProjectSet, Role, UserId, new_public_id};

macro_rules! select_projects {
    ($rest:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            Project,
            "SELECT id, public_id, name, is_public, visitors_may_submit, repository_url, retention_days, rules,
                 redaction_patterns, is_code_public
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
/// it before changing its members or its trackers' settings.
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

/// Also finds it by a former name, and in any letter case.
pub async fn by_name(db: &mut Db, name: &str) -> sqlx::Result<Option<Project>> {
    let exact = select_projects!("WHERE name = $1", name);
    if let Some(project) = exact.fetch_optional(&mut *db).await? {
        return Ok(Some(project));
    }
    match project_names::matches(db, name).await?.first() {
        Some(best) => by_id(db, best.project_id).await,
        None => Ok(None),
    }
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

/// Creates a private project; `None` if one has the name, in any letter case. As a former name, it
/// stops leading to its project.
pub async fn create(db: &mut Db, name: &str) -> sqlx::Result<Option<Project>> {
    let similar = project_names::matches(db, name).await?;
    if similar.iter().any(|other| !other.is_former) {
        return Ok(None);
    }
    let created = sqlx::query_scalar!(
        "INSERT INTO projects (public_id, name, folded_name) VALUES ($1, $2, $3)
         ON CONFLICT DO NOTHING RETURNING id",
        new_public_id(),
        name,
        project_names::fold(name)
    );
    let Some(id) = created.fetch_optional(&mut *db).await? else {
        return Ok(None);
    };
    project_names::end_former(db, name).await?;
    by_id(db, id).await
}

/// The project that the name leads to, or else a new one.
pub async fn find_or_create(db: &mut Db, name: &str) -> sqlx::Result<Option<Project>> {
    if by_name(db, name).await?.is_none() {
        create(db, name).await?;
    }
    by_name(db, name).await
}

/// All but its name and its rules.
pub async fn save_settings(db: &mut Locked, project: &Project) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE projects SET is_public = $2, visitors_may_submit = $3, repository_url = $4,
             retention_days = $5, redaction_patterns = $6, is_code_public = $7
         WHERE id = $1",
        project.id.0,
        project.is_public,
        project.visitors_may_submit,
        project.repository_url,
        project.retention_days,
        &project.redaction_patterns,
        project.is_code_public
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
    // Rules say which frame is the culprit.
    queue::renew_all(db, project.id).await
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
    pub is_code_public: bool,
    pub role: Option<Role>,
}

pub async fn within_reach(db: &mut Db, user: Option<UserId>) -> sqlx::Result<Vec<Reach>> {
    sqlx::query_as!(
        Reach,
        r#"SELECT p.id AS project_id, p.is_public, p.visitors_may_submit, p.is_code_public, m.role AS "role?"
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

/// A former owner's open invitations are withdrawn, unless they are an administrator.
pub async fn set_member(
    db: &mut Db,
    project: ProjectId,
    user: UserId,
    role: Role,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH withdrawn AS (
             DELETE FROM entry_links WHERE project_id = $1 AND created_by = $2 AND $3 <> 'owner'
                 AND NOT (SELECT is_admin FROM users WHERE id = $2)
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

/// Also withdraws the user's open invitations in the project, unless they are an administrator.
pub async fn remove_member(db: &mut Db, project: ProjectId, user: UserId) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH withdrawn AS (
             DELETE FROM entry_links WHERE project_id = $1 AND created_by = $2
                 AND NOT (SELECT is_admin FROM users WHERE id = $2)
         )
         DELETE FROM memberships WHERE project_id = $1 AND user_id = $2",
        project.0,
        user.0
    )
    .execute(db)
    .await?;
    Ok(())
}
