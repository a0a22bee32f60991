//! Links that let someone in: the first start's, invitations and password resets.

use std::net::IpAddr;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::accounts::{set_password, valid_name};
use super::passwords;
use super::secrets::{hash_secret, new_secret};
use super::sessions::{Session, forget_attempts, start_session};
use crate::app::{App, Caller, Error, InField, Result};
use crate::model::{Action, LinkKind, Role, User, UserId, new_public_id};
use crate::store::access::credentials::{self, EntryLink};
use crate::store::access::users;
use crate::store::{Db, lock_accounts, projects};

const FIRST_ADMINISTRATOR: &str = "admin";

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    /// Without it, an administrator invites to an account with no project.
    pub project_id: Option<String>,
    /// `viewer` if not given.
    pub role: Option<Role>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
pub struct LinkView {
    pub id: String,
    pub project_id: Option<String>,
    pub role: Option<String>,
    pub expires_at: DateTime<Utc>,
    /// To be opened on this server. Given once, when the link is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// What opening a link leads to.
pub enum Welcome {
    SignedIn(Session),
    Invitation {
        project: Option<String>,
        role: Option<String>,
    },
    Reset {
        name: String,
    },
}

/// A link that signs in as the first administrator, until some administrator has a password.
pub async fn setup_link(app: &App) -> Result<Option<LinkView>> {
    let db = &mut app.db().await?;
    if is_set_up(&users::administrators(db).await?) {
        return Ok(None);
    }
    store_link(db, blank_link(LinkKind::Setup, TimeDelta::days(1)))
        .await
        .map(Some)
}

pub async fn reset_link(app: &App, caller: &Caller, user_id: &str) -> Result<LinkView> {
    caller.require_admin()?;
    let db = &mut app.db().await?;
    let user = users::by_public_id(db, user_id)
        .await?
        .ok_or(Error::NotFound("user"))?;
    let created_by = caller.user().map(|user| user.id);
    store_link(
        db,
        EntryLink {
            user_id: Some(user.id),
            created_by,
            ..blank_link(LinkKind::Reset, TimeDelta::days(1))
        },
    )
    .await
}

pub async fn invite(app: &App, caller: &Caller, new: NewInvitation) -> Result<LinkView> {
    let db = &mut app.db().await?;
    let mut link = EntryLink {
        created_by: caller.user().map(|user| user.id),
        ..blank_link(LinkKind::Invitation, TimeDelta::days(7))
    };
    match &new.project_id {
        Some(id) => {
            link.project_id = Some(caller.project(db, id, Action::Manage).await?.id);
            link.role = Some(new.role.unwrap_or(Role::Viewer));
        }
        None => caller.require_admin()?,
    }
    Ok(LinkView {
        project_id: new.project_id,
        ..store_link(db, link).await?
    })
}

/// The open invitations that the caller could withdraw.
pub async fn invitations(app: &App, caller: &Caller) -> Result<Vec<LinkView>> {
    caller.require_scope(Action::Manage)?;
    let db = &mut app.db().await?;
    let own = projects::list(db, &caller.projects_for(Action::Manage)).await?;
    let views = credentials::open_invitations(db)
        .await?
        .into_iter()
        .filter_map(|link| {
            let project_id = match link.project_id {
                Some(id) => Some(
                    own.iter()
                        .find(|project| project.id == id)?
                        .public_id
                        .clone(),
                ),
                None if caller.is_admin() => None,
                None => return None,
            };
            Some(LinkView {
                id: link.public_id,
                project_id,
                role: link.role.map(|role| role.to_string()),
                expires_at: link.expires_at,
                path: None,
            })
        });
    Ok(views.collect())
}

pub async fn withdraw_invitation(app: &App, caller: &Caller, id: &str) -> Result<()> {
    if !invitations(app, caller)
        .await?
        .iter()
        .any(|link| link.id == id)
    {
        return Err(Error::NotFound("invitation"));
    }
    credentials::remove_link(&mut app.db().await?, id).await?;
    Ok(())
}

/// Says what a link is for, or signs in with a setup link. The link stays valid, since chat programs
/// open links to preview them.
pub async fn open_link(app: &App, secret: &str) -> Result<Welcome> {
    let link = live_link(&mut app.db().await?, secret).await?;
    if link.kind == LinkKind::Setup {
        return sign_in_first_administrator(app)
            .await
            .map(Welcome::SignedIn);
    }
    let db = &mut app.db().await?;
    Ok(match (link.user_id, link.project_id) {
        (Some(user), _) => Welcome::Reset {
            name: users::by_id(db, user).await?.name,
        },
        (None, Some(project)) => Welcome::Invitation {
            project: projects::by_id(db, project)
                .await?
                .map(|project| project.name),
            role: link.role.map(|role| role.to_string()),
        },
        (None, None) => Welcome::Invitation {
            project: None,
            role: None,
        },
    })
}

/// Makes the invited account, or sets the forgotten password.
pub async fn accept_link(
    app: &App,
    secret: &str,
    name: &str,
    password: &str,
    address: IpAddr,
) -> Result<Session> {
    // Checked first, so that a dead link costs no password hash.
    live_link(&mut app.db().await?, secret).await?;
    let hash = passwords::hash(password).await.in_field("password")?;
    let mut db = app.pool.begin().await?;
    let link = use_up(&mut db, secret).await?;
    let session = match (link.kind, link.user_id) {
        (LinkKind::Reset, Some(user)) => {
            let user = users::by_id(&mut db, user).await?;
            forget_attempts(&mut db, &user, address).await?;
            set_password(&mut db, user.id, &hash).await?
        }
        (LinkKind::Invitation, _) => {
            let name = valid_name(name).in_field("name")?;
            let user = users::create(&mut db, &name, Some(&hash), false)
                .await
                .in_field("name")?;
            grant_role(&mut db, &link, user.id).await?;
            start_session(&mut db, user.id).await?
        }
        _ => return Err(dead_link()),
    };
    db.commit().await?;
    Ok(session)
}

/// Accepts an invitation with the account that the caller has.
pub async fn join(app: &App, caller: &Caller, secret: &str) -> Result<()> {
    let user = caller.require_account()?;
    let mut db = app.pool.begin().await?;
    let link = use_up(&mut db, secret).await?;
    if link.kind != LinkKind::Invitation {
        return Err(dead_link());
    }
    grant_role(&mut db, &link, user.id).await?;
    Ok(db.commit().await?)
}

async fn sign_in_first_administrator(app: &App) -> Result<Session> {
    let mut db = lock_accounts(&app.pool).await?;
    let administrators = users::administrators(&mut db).await?;
    if is_set_up(&administrators) {
        return Err(dead_link());
    }
    let id = match administrators.first() {
        Some(first) => first.id,
        None => {
            let is_taken = users::by_name(&mut db, FIRST_ADMINISTRATOR)
                .await?
                .is_some();
            let name = if is_taken {
                format!("{FIRST_ADMINISTRATOR}-{}", &new_public_id()[..6])
            } else {
                FIRST_ADMINISTRATOR.to_owned()
            };
            users::create(&mut db, &name, None, true).await?.id
        }
    };
    let session = start_session(&mut db, id).await?;
    db.commit().await?;
    Ok(session)
}

fn is_set_up(administrators: &[User]) -> bool {
    administrators
        .iter()
        .any(|user| user.password_hash.is_some())
}

fn blank_link(kind: LinkKind, lifetime: TimeDelta) -> EntryLink {
    EntryLink {
        public_id: new_public_id(),
        kind,
        user_id: None,
        project_id: None,
        role: None,
        created_by: None,
        expires_at: Utc::now() + lifetime,
    }
}

async fn store_link(db: &mut Db, link: EntryLink) -> Result<LinkView> {
    let secret = new_secret();
    credentials::create_link(db, &hash_secret(&secret), &link).await?;
    Ok(LinkView {
        id: link.public_id,
        project_id: None,
        role: link.role.map(|role| role.to_string()),
        expires_at: link.expires_at,
        path: Some(format!("/welcome/{secret}")),
    })
}

async fn live_link(db: &mut Db, secret: &str) -> Result<EntryLink> {
    credentials::link(db, &hash_secret(secret))
        .await?
        .ok_or_else(dead_link)
}

async fn use_up(db: &mut Db, secret: &str) -> Result<EntryLink> {
    let link = live_link(db, secret).await?;
    if credentials::remove_link(db, &link.public_id).await? {
        Ok(link)
    } else {
        Err(dead_link())
    }
}

/// Gives the user the invitation's role in its project, unless they hold a higher one.
async fn grant_role(db: &mut Db, link: &EntryLink, user: UserId) -> Result<()> {
    let (Some(project), Some(role)) = (link.project_id, link.role) else {
        return Ok(());
    };
    let members = projects::members(db, project).await?;
    let held = members
        .iter()
        .find(|member| member.user_id == user)
        .map(|member| member.role);
    if held < Some(role) {
        projects::set_member(db, project, user, role).await?;
    }
    Ok(())
}

fn dead_link() -> Error {
    Error::Unauthenticated(
        "This link has been used, withdrawn or has expired. Sign in, or ask for a new one.".into(),
    )
}
