//! Which events go to which channel.

use crate::model::ProjectId;
use crate::model::alert::Rule;
use crate::store::Db;

/// A project's own and the defaults, or just the latter.
pub async fn with_defaults(db: &mut Db, project: Option<ProjectId>) -> sqlx::Result<Vec<Rule>> {
    sqlx::query_as!(
        Rule,
        "SELECT public_id, project_id, channel_id, events, environments, is_once, assignee_id
         FROM alert_rules WHERE project_id IS NULL OR project_id = $1 ORDER BY id",
        project as _
    )
    .fetch_all(db)
    .await
}

pub async fn in_force(db: &mut Db, project: ProjectId) -> sqlx::Result<Vec<Rule>> {
    let (mut rules, has_defaults) = (
        with_defaults(db, Some(project)).await?,
        uses_defaults(db, project).await?,
    );
    rules.retain(|rule| rule.project_id.is_some() || has_defaults);
    Ok(rules)
}

/// The outer `None` is for a rule that does not exist.
pub async fn project_of(db: &mut Db, public_id: &str) -> sqlx::Result<Option<Option<ProjectId>>> {
    sqlx::query_scalar!(
        "SELECT project_id FROM alert_rules WHERE public_id = $1",
        public_id
    )
    .fetch_optional(db)
    .await
}

pub async fn insert(db: &mut Db, rule: &Rule) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO alert_rules (public_id, project_id, channel_id, events, environments, is_once, assignee_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
        rule.public_id,
        rule.project_id as _,
        rule.channel_id.0,
        rule.events as _,
        &rule.environments,
        rule.is_once,
        rule.assignee_id as _
    )
    .execute(db).await?;
    Ok(())
}

pub async fn delete(db: &mut Db, public_id: &str) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM alert_rules WHERE public_id = $1", public_id)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn uses_defaults(db: &mut Db, project: ProjectId) -> sqlx::Result<bool> {
    let opt_out = sqlx::query_scalar!(
        "SELECT project_id FROM alert_opt_outs WHERE project_id = $1",
        project.0
    );
    Ok(opt_out.fetch_optional(db).await?.is_none())
}

pub async fn set_uses_defaults(db: &mut Db, project: ProjectId, is_on: bool) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH back_on AS (DELETE FROM alert_opt_outs WHERE project_id = $1 AND $2)
         INSERT INTO alert_opt_outs SELECT $1 WHERE NOT $2 ON CONFLICT DO NOTHING",
        project.0,
        is_on
    )
    .execute(db)
    .await?;
    Ok(())
}
