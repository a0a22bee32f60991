//! One's own account, and an administrator's view of all.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::passwords;
use super::sessions::{Session, confirm_password, start_session};
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::{ProjectSet, User, UserId};
use crate::store::access::{credentials, users};
use crate::store::triage::states;
use crate::store::{Db, lock_accounts};

/// The names that history gives to callers with no account.
const RESERVED_NAMES: [&str; 3] = ["panicle", "admin token", "visitor"];

#[derive(Serialize, ToSchema)]
#[schema(as = User)]
pub struct UserView {
    pub id: String,
    pub name: String,
    pub is_admin: bool,
}

impl From<&User> for UserView {
    fn from(user: &User) -> Self {
        Self {
            id: user.public_id.clone(),
            name: user.name.clone(),
            is_admin: user.is_admin,
        }
    }
}

/// A part that is left out or empty stays as it is.
#[derive(Deserialize, ToSchema)]
pub struct AccountChange {
    pub name: Option<String>,
    pub new_password: Option<String>,
    /// Needed with a new password, unless the account has none yet.
    pub current_password: Option<String>,
}

/// A new password ends every session, so a fresh one comes back with it.
pub async fn change_account(
    app: &App,
    caller: &Caller,
    change: AccountChange,
) -> Result<(UserView, Option<Session>)> {
    let mut user = caller.require_account()?.clone();
    let new_name = change.name.filter(|name| !name.is_empty());
    if let Some(name) = &new_name {
        user.name = valid_name(name).in_field("name")?;
    }
    let new_password = change.new_password.filter(|password| !password.is_empty());
    if let Some(password) = &new_password {
        if user.password_hash.is_some() {
            confirm_password(
                app,
                &user,
                change.current_password.as_deref().unwrap_or_default(),
            )
            .await
            .in_field("current_password")?;
        }
        user.password_hash = Some(passwords::hash(password).await.in_field("new_password")?);
    }
    let mut db = app.pool.begin().await?;
    if new_name.is_some() {
        users::set_name(&mut db, user.id, &user.name)
            .await
            .in_field("name")?;
    }
    let session = match user
        .password_hash
        .as_deref()
        .filter(|_| new_password.is_some())
    {
        Some(hash) => Some(set_password(&mut db, user.id, hash).await?),
        None => None,
    };
    db.commit().await?;
    Ok((UserView::from(&user), session))
}

pub async fn users(app: &App, caller: &Caller) -> Result<Vec<UserView>> {
    caller.require_admin()?;
    Ok(users::list(&mut app.db().await?)
        .await?
        .iter()
        .map(UserView::from)
        .collect())
}

pub async fn set_admin(
    app: &App,
    caller: &Caller,
    user_id: &str,
    is_admin: bool,
) -> Result<UserView> {
    caller.require_admin()?;
    let mut db = lock_accounts(&app.pool).await?;
    let user = users::by_public_id(&mut db, user_id)
        .await?
        .ok_or(Error::NotFound("user"))?;
    if !is_admin {
        require_another_admin(&mut db, &user).await?;
    }
    users::set_admin(&mut db, user.id, is_admin).await?;
    db.commit().await?;
    Ok(UserView::from(&User { is_admin, ..user }))
}

/// Their sessions, tokens and invitations go too; history keeps their name.
pub async fn delete_user(app: &App, caller: &Caller, user_id: &str) -> Result<()> {
    caller.require_admin()?;
    let mut db = app.db().await?;
    let user = users::by_public_id(&mut db, user_id)
        .await?
        .ok_or(Error::NotFound("user"))?;
    // Checked here so that a refusal keeps their assignments, and again under the lock.
    require_another_admin(&mut db, &user).await?;
    states::unassign(&mut db, user.id, &ProjectSet::ALL).await?;
    drop(db);

    let mut db = lock_accounts(&app.pool).await?;
    require_another_admin(&mut db, &user).await?;
    users::delete(&mut db, user.id).await?;
    Ok(db.commit().await?)
}

pub(super) async fn set_password(db: &mut Db, user: UserId, hash: &str) -> Result<Session> {
    users::set_password_hash(db, user, hash).await?;
    credentials::end_entries_of(db, user).await?;
    start_session(db, user).await
}

pub(super) fn valid_name(name: &str) -> Result<String> {
    let name = validate::line("name", name, 64)?;
    if RESERVED_NAMES.contains(&name.to_lowercase().as_str()) {
        return Err(Error::conflict("That name is taken."));
    }
    Ok(name)
}

async fn require_another_admin(db: &mut Db, leaving: &User) -> Result<()> {
    if users::administrators(db)
        .await?
        .iter()
        .map(|admin| admin.id)
        .eq([leaving.id])
    {
        return Err(Error::conflict(
            "This is the only administrator. Make another one first.",
        ));
    }
    Ok(())
}
