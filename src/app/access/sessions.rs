//! Signing in and out.

use std::net::IpAddr;

use chrono::{TimeDelta, Utc};

use super::passwords;
use super::rates::{Rate, network_of, spend};
use super::secrets::{hash_secret, new_secret};
use crate::app::{App, Error, Result};
use crate::model::{User, UserId};
use crate::store::Db;
use crate::store::access::{credentials, rates, users};

pub const SESSION_LENGTH: TimeDelta = TimeDelta::days(14);

/// The secret for a browser's cookie.
pub struct Session(pub String);

const fn attempts(limit: u32) -> Rate {
    Rate {
        counted: "password attempts",
        limit,
        minutes: 15,
    }
}

/// The tight limit is on a name from one address, so that a stranger cannot easily lock
/// someone out.
pub async fn sign_in(app: &App, name: &str, password: &str, address: IpAddr) -> Result<Session> {
    // People type their password into the name field, so the name is not stored as typed.
    let account = hex::encode(hash_secret(&name.trim().to_lowercase()));
    let network = network_of(address);
    let own_key = format!("sign-in {account} {network}");
    spend(app, format!("sign-in {network}"), &attempts(100)).await?;
    spend(app, own_key.clone(), &attempts(10)).await?;
    spend(app, format!("sign-in {account}"), &attempts(100)).await?;
    let user = users::by_name(&mut app.db().await?, name.trim()).await?;
    let is_right = passwords::verify(
        password,
        user.as_ref().and_then(|user| user.password_hash.as_deref()),
    )
    .await?;
    let user = user
        .filter(|_| is_right)
        .ok_or_else(|| Error::Unauthenticated("The name or the password is wrong.".into()))?;
    let db = &mut app.db().await?;
    rates::forget(db, &own_key).await?;
    start_session(db, user.id).await
}

pub async fn sign_out(app: &App, secret: &str) -> Result<()> {
    Ok(credentials::end_session(&mut app.db().await?, &hash_secret(secret)).await?)
}

pub(in crate::app) async fn confirm_password(app: &App, user: &User, password: &str) -> Result<()> {
    spend(app, format!("confirm {}", user.id.0), &attempts(10)).await?;
    if passwords::verify(password, user.password_hash.as_deref()).await? {
        Ok(())
    } else {
        Err(Error::invalid("The current password is wrong."))
    }
}

pub(super) async fn start_session(db: &mut Db, user: UserId) -> Result<Session> {
    let secret = new_secret();
    credentials::create_session(db, &hash_secret(&secret), user, Utc::now() + SESSION_LENGTH)
        .await?;
    Ok(Session(secret))
}
