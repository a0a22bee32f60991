//! Projects, their settings and their members.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::access::Role;
use super::{Action, Caller, Error, Result, Triage, validate};
use crate::crash::ProjectRules;
use crate::store::projects::{self, Project};
use crate::store::users;

#[derive(Serialize, ToSchema)]
#[schema(as = Project)]
pub struct ProjectView {
    pub id: String,
    pub name: String,
    pub is_public: bool,
    /// Only counts in a public project.
    pub visitors_may_submit: bool,
    pub repository_url: Option<String>,
    pub retention_days: Option<i32>,
    pub rules: ProjectRules,
    /// What the caller may do in it.
    pub rights: Vec<Action>,
}

impl ProjectView {
    fn new(caller: &Caller, project: Project) -> Self {
        Self {
            rights: <Action as strum::IntoEnumIterator>::iter()
                .filter(|&action| caller.may(action, project.id))
                .collect(),
            id: project.public_id,
            name: project.name,
            is_public: project.is_public,
            visitors_may_submit: project.visitors_may_submit,
            repository_url: project.repository_url,
            retention_days: project.retention_days,
            rules: project.rules.0,
        }
    }

    pub fn may_manage(&self) -> bool {
        self.rights.contains(&Action::Manage)
    }
}

/// A part that is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectChange {
    /// Only an administrator can rename, since a refusal would give away another project's name.
    pub name: Option<String>,
    pub is_public: Option<bool>,
    pub visitors_may_submit: Option<bool>,
    /// Empty for none.
    pub repository_url: Option<String>,
    /// 0 for the server's setting.
    pub retention_days: Option<u16>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Member)]
pub struct MemberView {
    pub name: String,
    pub role: Role,
}

impl Triage {
    pub async fn projects(&self, caller: &Caller) -> Result<Vec<ProjectView>> {
        caller.require_scope(Action::Read)?;
        let visible = projects::list(&mut *self.db().await?, &caller.visible()).await?;
        Ok(visible
            .into_iter()
            .map(|project| ProjectView::new(caller, project))
            .collect())
    }

    pub async fn project(&self, caller: &Caller, id: &str) -> Result<ProjectView> {
        Ok(ProjectView::new(
            caller,
            caller
                .project(&mut *self.db().await?, id, Action::Read)
                .await?,
        ))
    }

    /// It starts private.
    pub async fn create_project(&self, caller: &Caller, name: &str) -> Result<ProjectView> {
        caller.require_admin()?;
        let created =
            projects::create(&mut *self.db().await?, &validate::project_name(name)?).await?;
        Ok(ProjectView::new(
            caller,
            created.ok_or_else(|| Error::conflict("That name is taken."))?,
        ))
    }

    pub async fn change_project(
        &self,
        caller: &Caller,
        id: &str,
        change: ProjectChange,
    ) -> Result<ProjectView> {
        let before = caller
            .project(&mut *self.db().await?, id, Action::Manage)
            .await?;
        let mut project = before.clone();
        if let Some(name) = change.name.filter(|name| name.trim() != project.name) {
            caller.require_admin()?;
            project.name = validate::project_name(&name)?;
        }
        if let Some(url) = change.repository_url {
            project.repository_url = validate::optional_web_address("repository URL", Some(&url))?;
        }
        if let Some(days) = change.retention_days {
            project.retention_days = (days > 0).then_some(days.into());
        }
        project.is_public = change.is_public.unwrap_or(project.is_public);
        project.visitors_may_submit = change
            .visitors_may_submit
            .unwrap_or(project.visitors_may_submit);
        let mut db = self.pool.begin().await?;
        if project.is_public {
            super::issues::withdraw_confidential(&mut db, project.id).await?;
        }
        projects::save_settings(&mut db, &project).await?;
        db.commit().await?;
        if project.name != before.name {
            self.show_renamed(&before, &project).await?;
        }
        Ok(ProjectView::new(caller, project))
    }

    pub async fn members(&self, caller: &Caller, project_id: &str) -> Result<Vec<MemberView>> {
        let db = &mut *self.db().await?;
        let project = caller.project(db, project_id, Action::Manage).await?;
        member_views(db, project.id).await
    }

    /// No role removes the member. Gives the members afterwards.
    pub async fn set_member(
        &self,
        caller: &Caller,
        project_id: &str,
        name: &str,
        role: Option<Role>,
    ) -> Result<Vec<MemberView>> {
        let db = &mut *self.db().await?;
        let project = caller.project(db, project_id, Action::Manage).await?;
        let user = users::by_name(db, name.trim()).await?;
        let user = user.ok_or_else(|| {
            Error::invalid(format!(
                "No account is called {name}. Send an invitation instead."
            ))
        })?;
        match role {
            Some(role) => projects::set_member(db, project.id, user.id, role.into()).await?,
            None => projects::remove_member(db, project.id, user.id).await?,
        }
        member_views(db, project.id).await
    }
}

async fn member_views(db: &mut PgConnection, project: i64) -> Result<Vec<MemberView>> {
    let members = projects::members(db, project).await?.into_iter();
    Ok(members
        .filter_map(|member| {
            Some(MemberView {
                role: member.role.parse().ok()?,
                name: member.name,
            })
        })
        .collect())
}
