//! The secrets of sessions, tokens and links.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};

pub type SecretHash = [u8; 32];

/// Secrets are long and random, so a fast hash is enough.
pub fn hash_secret(secret: &str) -> SecretHash {
    let mut hash = SecretHash::default();
    hash.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
    hash
}

pub fn new_secret() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; 30]>())
}
