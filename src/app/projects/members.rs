//! A project's members and their roles.

use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Caller, Error, Result};
use crate::model::{Action, ProjectId, ProjectSet, Role};
use crate::store::access::users;
use crate::store::triage::states;
use crate::store::{Db, projects};

#[derive(Serialize, ToSchema)]
#[schema(as = Member)]
pub struct MemberView {
    pub name: String,
    pub role: Role,
}

pub async fn members(app: &App, caller: &Caller, project_id: &str) -> Result<Vec<MemberView>> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project_id, Action::Manage).await?;
    member_views(db, project.id).await
}

/// No role removes the member. Gives the members afterwards.
pub async fn set_member(
    app: &App,
    caller: &Caller,
    project_id: &str,
    name: &str,
    role: Option<Role>,
) -> Result<Vec<MemberView>> {
    let db = &mut app.db().await?;
    let project = caller.project(db, project_id, Action::Manage).await?;
    let user = users::by_name(db, name.trim()).await?;
    let user = user.ok_or_else(|| {
        Error::invalid(format!(
            "No account is called {name}. Send an invitation instead."
        ))
    })?;
    match role {
        Some(role) => projects::set_member(db, project.id, user.id, role).await?,
        None => {
            projects::remove_member(db, project.id, user.id).await?;
            states::unassign(db, user.id, &ProjectSet::of([project.id])).await?;
        }
    }
    member_views(db, project.id).await
}

async fn member_views(db: &mut Db, project: ProjectId) -> Result<Vec<MemberView>> {
    let members = projects::members(db, project).await?.into_iter();
    Ok(members
        .map(|member| MemberView {
            name: member.name,
            role: member.role,
        })
        .collect())
}
