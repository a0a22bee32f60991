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

/// People type their password into the name field, so the name is not stored as typed.
fn name_key(name: &str) -> String {
    let hash = hash_secret(&name.trim().to_lowercase());
    format!("sign-in {}", hex::encode(hash))
}

fn address_key(address: IpAddr) -> String {
    format!("sign-in {}", network_of(address))
}

fn confirmation_key(user: &User) -> String {
    format!("confirm {}", user.id.0)
}

/// Lifts the limits on attempts for a user who has just reset their password from `address`.
pub(super) async fn forget_attempts(db: &mut Db, user: &User, address: IpAddr) -> Result<()> {
    rates::forget_starting_with(db, &name_key(&user.name)).await?;
    rates::forget(db, &address_key(address)).await?;
    Ok(rates::forget(db, &confirmation_key(user)).await?)
}

/// The tight limit is on a name from one address, so that a stranger cannot easily lock
/// someone out.
pub async fn sign_in(app: &App, name: &str, password: &str, address: IpAddr) -> Result<Session> {
    let own_key = format!("{} {}", name_key(name), network_of(address));
    spend(app, address_key(address), &attempts(100)).await?;
    spend(app, own_key.clone(), &attempts(10)).await?;
    spend(app, name_key(name), &attempts(100)).await?;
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
    spend(app, confirmation_key(user), &attempts(10)).await?;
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
