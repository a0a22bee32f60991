//! From a request's credential to a [`Caller`].

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::access::{Identity, TokenGrant};
use super::{Caller, Error, Result, Triage};
use crate::store::{credentials, projects};

pub(super) type SecretHash = [u8; 32];

pub enum Credential {
    Token(String),
    Session(String),
    None,
}

/// Secrets are long and random, so a fast hash is enough.
pub(super) fn hash_secret(secret: &str) -> SecretHash {
    let mut hash = SecretHash::default();
    hash.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
    hash
}

pub(super) fn new_secret() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 30]>())
}

impl Triage {
    /// Identifies the caller and counts the request against the caller's rate limit. Visitors get
    /// in only while some project is public.
    pub async fn authenticate(&self, credential: &Credential, address: IpAddr) -> Result<Caller> {
        self.admit(self.identify(credential, address).await?).await
    }

    /// The same for a submission with a minimal answer, which may go by a moment ago's rights.
    pub async fn authenticate_submitter(
        &self,
        credential: &Credential,
        address: IpAddr,
    ) -> Result<Caller> {
        let identify = self.identify(credential, address);
        let caller = match credential {
            Credential::Token(token) => {
                self.recent_submitters
                    .get_or(hash_secret(token), identify)
                    .await?
            }
            _ => identify.await?,
        };
        self.admit(caller).await
    }

    async fn admit(&self, caller: Caller) -> Result<Caller> {
        if caller.is_visitor() && caller.reach.is_empty() {
            return Err(Error::Unauthenticated(
                "Sign in, or send a token as `Authorization: Bearer TOKEN`.".into(),
            ));
        }
        self.count_request(&caller).await?;
        Ok(caller)
    }

    async fn identify(&self, credential: &Credential, address: IpAddr) -> Result<Caller> {
        if let (Credential::Token(token), Some(admin)) = (credential, &self.admin_token_hash)
            && bool::from(hash_secret(token).ct_eq(admin))
        {
            return Ok(Caller::operator("admin token"));
        }
        let db = &mut *self.db().await?;
        let (identity, token) = match credential {
            Credential::Token(secret) => {
                let holder = credentials::token_holder(db, &hash_secret(secret)).await?;
                let holder = holder.ok_or_else(|| {
                    Error::Unauthenticated("The token is unknown or revoked.".into())
                })?;
                let grant = TokenGrant {
                    id: holder.token_id,
                    scopes: holder
                        .scopes
                        .iter()
                        .flat_map(|scope| scope.parse())
                        .collect(),
                    project: holder.project_id,
                };
                (Identity::User(holder.user), Some(grant))
            }
            Credential::Session(secret) => {
                let user = credentials::session_user(db, &hash_secret(secret)).await?;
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
}
