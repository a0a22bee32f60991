//! Projects and their members.

use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};

use super::{ProjectSet, new_public_id};
use crate::crash::{Crash, ProjectRules};

#[derive(Debug, Clone, Default, FromRow)]
pub struct Project {
    pub id: i64,
    pub public_id: String,
    pub name: String,
    pub is_public: bool,
    pub visitors_may_submit: bool,
    pub repository_url: Option<String>,
    pub retention_days: Option<i32>,
    pub rules: Json<ProjectRules>,
}

impl Project {
    /// A project with no rules and an id that nothing stored has.
    pub fn unsaved(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// A stored crash as this project's rules see it.
    pub fn view(&self, mut crash: Crash) -> Crash {
        self.rules.apply(&self.name, &mut crash);
        crash
    }
}

pub async fn by_id(db: &mut PgConnection, id: i64) -> sqlx::Result<Option<Project>> {
    sqlx::query_as("SELECT * FROM projects WHERE id = $1")
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn by_name(db: &mut PgConnection, name: &str) -> sqlx::Result<Option<Project>> {
    sqlx::query_as("SELECT * FROM projects WHERE name = $1")
        .bind(name)
        .fetch_optional(db)
        .await
}

pub async fn by_public_id(db: &mut PgConnection, id: &str) -> sqlx::Result<Option<Project>> {
    sqlx::query_as("SELECT * FROM projects WHERE public_id = $1")
        .bind(id)
        .fetch_optional(db)
        .await
}

pub async fn list(db: &mut PgConnection, projects: &ProjectSet) -> sqlx::Result<Vec<Project>> {
    sqlx::query_as("SELECT * FROM projects WHERE in_set(id, $1) ORDER BY name")
        .bind(projects)
        .fetch_all(db)
        .await
}

pub async fn by_ids(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<Vec<Project>> {
    sqlx::query_as("SELECT * FROM projects WHERE id = ANY ($1)")
        .bind(ids)
        .fetch_all(db)
        .await
}

/// Creates a private project; `None` if the name is taken.
pub async fn create(db: &mut PgConnection, name: &str) -> sqlx::Result<Option<Project>> {
    sqlx::query_as("INSERT INTO projects (public_id, name) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING RETURNING *")
        .bind(new_public_id())
        .bind(name)
        .fetch_optional(db)
        .await
}

pub async fn save_settings(db: &mut PgConnection, project: &Project) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE projects SET name = $2, is_public = $3, visitors_may_submit = $4,
             repository_url = $5, retention_days = $6
         WHERE id = $1",
    )
    .bind(project.id)
    .bind(&project.name)
    .bind(project.is_public)
    .bind(project.visitors_may_submit)
    .bind(&project.repository_url)
    .bind(project.retention_days)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn save_rules(db: &mut PgConnection, project: &Project) -> sqlx::Result<()> {
    sqlx::query("UPDATE projects SET rules = $2 WHERE id = $1")
        .bind(project.id)
        .bind(&project.rules)
        .execute(db)
        .await?;
    Ok(())
}

/// Deletes a project that has no reports left.
pub async fn delete(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM projects WHERE id = $1")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}

/// A project that is public, or that a user is a member of.
#[derive(Clone, FromRow)]
pub struct Reach {
    pub project_id: i64,
    pub is_public: bool,
    pub visitors_may_submit: bool,
    pub role: Option<String>,
}

pub async fn within_reach(db: &mut PgConnection, user: Option<i64>) -> sqlx::Result<Vec<Reach>> {
    sqlx::query_as(
        "SELECT p.id AS project_id, p.is_public, p.visitors_may_submit, m.role
         FROM projects p LEFT JOIN memberships m ON m.project_id = p.id AND m.user_id = $1
         WHERE p.is_public OR m.role IS NOT NULL",
    )
    .bind(user)
    .fetch_all(db)
    .await
}

#[derive(FromRow)]
pub struct Member {
    pub user_id: i64,
    pub name: String,
    pub role: String,
}

pub async fn members(db: &mut PgConnection, project: i64) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as(
        "SELECT u.id AS user_id, u.name, m.role
         FROM memberships m JOIN users u ON u.id = m.user_id
         WHERE m.project_id = $1 ORDER BY lower(u.name)",
    )
    .bind(project)
    .fetch_all(db)
    .await
}

/// A former owner's open invitations are withdrawn.
pub async fn set_member(
    db: &mut PgConnection,
    project: i64,
    user: i64,
    role: &str,
) -> sqlx::Result<()> {
    sqlx::query(
        "WITH withdrawn AS (
             DELETE FROM entry_links WHERE project_id = $1 AND created_by = $2 AND $3 <> 'owner'
         )
         INSERT INTO memberships (project_id, user_id, role) VALUES ($1, $2, $3)
         ON CONFLICT (user_id, project_id) DO UPDATE SET role = excluded.role",
    )
    .bind(project)
    .bind(user)
    .bind(role)
    .execute(db)
    .await?;
    Ok(())
}

/// Also withdraws the user's assignments and open invitations in the project.
pub async fn remove_member(db: &mut PgConnection, project: i64, user: i64) -> sqlx::Result<()> {
    sqlx::query(
        "WITH unassigned AS (
             UPDATE cluster_projects SET assignee_id = NULL WHERE project_id = $1 AND assignee_id = $2
         ), withdrawn AS (
             DELETE FROM entry_links WHERE project_id = $1 AND created_by = $2
         )
         DELETE FROM memberships WHERE project_id = $1 AND user_id = $2",
    )
    .bind(project)
    .bind(user)
    .execute(db)
    .await?;
    Ok(())
}
