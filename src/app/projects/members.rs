//! A project's members and their roles.

use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Caller, Error, InField, Result};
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

#[derive(Clone, Copy)]
pub enum MemberChange {
    /// Whether they are a member or not.
    Set(Role),
    /// Never lowers a role.
    Add(Role),
    /// Never brings back someone who was removed.
    Change(Role),
    Remove,
}

/// Gives the members afterwards.
pub async fn change_member(
    app: &App,
    caller: &Caller,
    project_id: &str,
    name: &str,
    change: MemberChange,
) -> Result<Vec<MemberView>> {
    let mut db = app.pool.begin().await?;
    let project = caller.project(&mut db, project_id, Action::Manage).await?;
    let Some(user) = users::by_name(&mut db, name.trim()).await? else {
        let why = format!("No account is called {name}. Send an invitation instead.");
        return Err(Error::invalid(why)).in_field("name");
    };
    // Two owners who leave at once must not each count on the other.
    projects::lock_settings(&mut db, project.id).await?;
    let members = projects::members(&mut db, project.id).await?;
    let held = (members.iter().find(|it| it.user_id == user.id)).map(|it| it.role);
    let role = change.role_after(&user.name, held)?;

    let owners = members.iter().filter(|it| it.role == Role::Owner);
    let is_last_owner = owners.map(|it| it.user_id).eq([user.id]);
    let is_self = caller.user().is_some_and(|own| own.id == user.id);
    if is_last_owner && role != Some(Role::Owner) && (is_self || !caller.is_admin()) {
        return Err(Error::conflict(
            "This is the only owner. Make another one first.",
        ));
    }
    match role {
        Some(role) => projects::set_member(&mut db, project.id, user.id, role).await?,
        None => projects::remove_member(&mut db, project.id, user.id).await?,
    }
    db.commit().await?;
    if role.is_none() {
        states::unassign(&mut db, user.id, &ProjectSet::of([project.id])).await?;
    }
    member_views(&mut db, project.id).await
}

impl MemberChange {
    fn role_after(self, name: &str, held: Option<Role>) -> Result<Option<Role>> {
        match (self, held) {
            (Self::Add(role), Some(held)) if held >= role => Err(Error::conflict(format!(
                "{name} is a member already, as {held}. Change the role in the table."
            )))
            .in_field("name"),
            (Self::Change(_), None) => {
                Err(Error::conflict(format!("{name} is no longer a member.")))
            }
            (Self::Set(role) | Self::Add(role) | Self::Change(role), _) => Ok(Some(role)),
            (Self::Remove, _) => Ok(None),
        }
    }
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
