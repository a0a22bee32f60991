//! Signing in and out.

use std::net::IpAddr;

use chrono::{TimeDelta, Utc};
use sqlx::PgConnection;

use super::passwords;
use crate::store::{credentials, rates, users};
use crate::triage::authenticate::{hash_secret, new_secret};
use crate::triage::rates::{Rate, network_of};
use crate::triage::{Error, Result, Triage};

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

impl Triage {
    /// The tight limit is on a name from one address, so that a stranger cannot easily lock
    /// someone out.
    pub async fn sign_in(&self, name: &str, password: &str, address: IpAddr) -> Result<Session> {
        // People type their password into the name field, so the name is not stored as typed.
        let account = hex::encode(hash_secret(&name.trim().to_lowercase()));
        let network = network_of(address);
        let own_key = format!("sign-in {account} {network}");
        self.spend(format!("sign-in {network}"), &attempts(100))
            .await?;
        self.spend(own_key.clone(), &attempts(10)).await?;
        self.spend(format!("sign-in {account}"), &attempts(100))
            .await?;
        let user = users::by_name(&mut *self.db().await?, name.trim()).await?;
        let is_right = passwords::verify(
            password,
            user.as_ref().and_then(|user| user.password_hash.as_deref()),
        )
        .await?;
        let user = user
            .filter(|_| is_right)
            .ok_or_else(|| Error::Unauthenticated("The name or the password is wrong.".into()))?;
        let db = &mut *self.db().await?;
        rates::forget(db, &own_key).await?;
        start_session(db, user.id).await
    }

    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        Ok(credentials::end_session(&mut *self.db().await?, &hash_secret(secret)).await?)
    }

    pub(super) async fn confirm_password(&self, user: &users::User, password: &str) -> Result<()> {
        self.spend(format!("confirm {}", user.id), &attempts(10))
            .await?;
        if passwords::verify(password, user.password_hash.as_deref()).await? {
            Ok(())
        } else {
            Err(Error::invalid("The current password is wrong."))
        }
    }
}

pub(super) async fn start_session(db: &mut PgConnection, user: i64) -> Result<Session> {
    let secret = new_secret();
    credentials::create_session(db, &hash_secret(&secret), user, Utc::now() + SESSION_LENGTH)
        .await?;
    Ok(Session(secret))
}
