//! Password hashes.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use crate::app::{Error, Result};

const SHORTEST: usize = 10;
const LONGEST: usize = 1000;

/// Limits how many hashes run at once, since each takes 19 MiB and a core.
static HASHERS: Semaphore = Semaphore::const_new(2);

pub async fn hash(password: &str) -> Result<String> {
    if !(SHORTEST..=LONGEST).contains(&password.chars().count()) {
        return Err(Error::invalid(format!(
            "A password has {SHORTEST} to {LONGEST} characters."
        )));
    }
    let password = password.to_owned();
    let hash = with_permit(move || {
        Argon2::default()
            .hash_password(password.as_bytes())
            .map(|hash| hash.to_string())
    });
    Ok(hash
        .await?
        .map_err(|error| anyhow::anyhow!("cannot hash a password: {error}"))?)
}

/// Takes as long with no hash, so that timing does not tell which accounts exist.
pub async fn verify(password: &str, hash: Option<&str>) -> Result<bool> {
    let password = password.to_owned();
    let hash = hash.and_then(|hash| PasswordHash::new(hash).ok());
    with_permit(move || match hash {
        Some(hash) => Argon2::default()
            .verify_password(password.as_bytes(), &hash)
            .is_ok(),
        None => {
            let _ = std::hint::black_box(Argon2::default().hash_password(password.as_bytes()));
            false
        }
    })
    .await
}

async fn with_permit<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let permit = HASHERS.acquire().await;
    let done = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    Ok(done.await?)
}
