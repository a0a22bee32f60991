//! Lets a form act once, however often and to whichever server it is sent.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use ring::digest::{Context, SHA256};

use super::access::secrets::{SecretHash, hash_secret};
use super::access::sessions::SESSION_LENGTH;
use super::{App, Credential, Error, Result};
use crate::postgres::secret_key::SecretKey;
use crate::store::form_receipts;

/// A receipt is bound to a session, so no repeat can come later than this.
pub const LIFETIME: TimeDelta = SESSION_LENGTH;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Names a stored answer and opens it. Only the same sender, sending the same again, can make it:
/// neither the database nor the server's secret key is enough to read a token in an answer.
pub struct Receipt {
    id: SecretHash,
    key: SecretKey,
}

pub enum Claim {
    /// The caller is to act, and then to `record` or `release`.
    First,
    /// With the first one's answer.
    Repeat(String),
}

impl Receipt {
    /// One of `parts` must be random.
    pub fn new(sender: &Credential, parts: &[&[u8]]) -> Result<Self> {
        let sender = match sender {
            Credential::Token(secret) | Credential::Session(secret) => secret.as_bytes(),
            Credential::None => &[],
        };
        let mut hash = Context::new(&SHA256);
        for part in parts.iter().chain([&sender]) {
            hash.update(&(part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        let secret = hex::encode(hash.finish());
        Ok(Self {
            id: hash_secret(&format!("id {secret}")),
            key: SecretKey::from_text(&secret)?,
        })
    }

    /// Waits while an earlier sending is being acted on.
    pub async fn claim(&self, app: &App) -> Result<Claim> {
        loop {
            let mut db = app.db().await?;
            if form_receipts::claim(&mut db, &self.id, Utc::now() + LIFETIME).await? {
                return Ok(Claim::First);
            }
            if let Some(stored) = form_receipts::by_id(&mut db, &self.id).await? {
                if let Some(sealed) = stored.sealed_answer {
                    return Ok(Claim::Repeat(self.key.open(&sealed)?));
                }
                if stored.age_seconds > app.limits.request_timeout as f64 {
                    return Err(Error::conflict(
                        "This was sent before and cut short, so it may have taken effect. If it has not, send it again.",
                    ));
                }
            }
            drop(db);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub async fn record(&self, app: &App, answer: &str, lifetime: TimeDelta) -> Result<()> {
        let (sealed, expires_at) = (self.key.seal(answer), Utc::now() + lifetime);
        Ok(form_receipts::save_answer(&mut app.db().await?, &self.id, &sealed, expires_at).await?)
    }

    /// For a form that changed nothing, and so may be sent again.
    pub async fn release(&self, app: &App) -> Result<()> {
        Ok(form_receipts::delete(&mut app.db().await?, &self.id).await?)
    }

    pub async fn answer(&self, app: &App) -> Result<Option<String>> {
        let stored = form_receipts::by_id(&mut app.db().await?, &self.id).await?;
        let sealed = stored.and_then(|stored| stored.sealed_answer);
        Ok(sealed.map(|sealed| self.key.open(&sealed)).transpose()?)
    }
}
