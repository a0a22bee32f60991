//! From a request's credential to a [`Caller`].

use std::net::IpAddr;

use subtle::ConstantTimeEq;

use super::caller::{Identity, TokenGrant};
use super::rates::count_request;
use super::secrets::hash_secret;
use crate::app::{App, Caller, Error, Result};
use crate::store::access::{credentials, users};
use crate::store::projects;

pub enum Credential {
    Token(String),
    Session(String),
    None,
}

/// Identifies the caller and counts the request against the caller's rate limit. Visitors get
/// in only while some project is public.
pub async fn authenticate(app: &App, credential: &Credential, address: IpAddr) -> Result<Caller> {
    admit(app, identify(app, credential, address).await?).await
}

/// Like [`authenticate`], for a submission that asks for a minimal answer. A token's rights come from
/// a cache, and may be a second old.
pub async fn authenticate_submitter(
    app: &App,
    credential: &Credential,
    address: IpAddr,
) -> Result<Caller> {
    let identify = identify(app, credential, address);
    let caller = match credential {
        Credential::Token(token) => {
            app.recent_submitters
                .get_or(hash_secret(token), identify)
                .await?
        }
        _ => identify.await?,
    };
    admit(app, caller).await
}

async fn admit(app: &App, caller: Caller) -> Result<Caller> {
    if caller.is_visitor() && caller.reach.is_empty() {
        return Err(Error::Unauthenticated(
            "Sign in, or send a token as `Authorization: Bearer TOKEN`.".into(),
        ));
    }
    count_request(app, &caller).await?;
    Ok(caller)
}

/// Only says who it is: nobody is refused entry, and nothing is counted.
pub async fn identify(app: &App, credential: &Credential, address: IpAddr) -> Result<Caller> {
    if let (Credential::Token(token), Some(admin)) = (credential, &app.admin_token_hash)
        && bool::from(hash_secret(token).ct_eq(admin))
    {
        return Ok(Caller::operator("admin token"));
    }
    let db = &mut app.db().await?;
    let (identity, token) = match credential {
        Credential::Token(secret) => {
            let holder = credentials::token_holder(db, &hash_secret(secret)).await?;
            let holder = holder
                .ok_or_else(|| Error::Unauthenticated("The token is unknown or revoked.".into()))?;
            let grant = TokenGrant {
                id: holder.token_id,
                scopes: holder.scopes,
                project: holder.project_id,
            };
            (Identity::User(holder.user), Some(grant))
        }
        Credential::Session(secret) => {
            let user = users::by_session(db, &hash_secret(secret)).await?;
            (
                user.map_or(Identity::Visitor(address), Identity::User),
                None,
            )
        }
        Credential::None => (Identity::Visitor(address), None),
    };
    let mut caller = Caller {
        identity,
        token,
        reach: Vec::new(),
    };
    if !caller.has_every_role() {
        caller.reach = projects::within_reach(db, caller.user().map(|user| user.id)).await?;
    }
    Ok(caller)
}
