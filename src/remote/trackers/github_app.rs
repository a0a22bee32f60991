//! Signs in as a GitHub App.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::Utc;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::remote::failure::{Failure, Result};

/// GitHub's last an hour.
const TOKEN_LIFE: Duration = Duration::from_secs(45 * 60);

/// Installation tokens, by the sealed credential that they were got with.
#[derive(Default)]
pub struct Tokens(Mutex<HashMap<Vec<u8>, (String, Instant)>>);

impl Tokens {
    pub fn get(&self, credential: &[u8]) -> Option<String> {
        let mut tokens = self.0.lock().ok()?;
        tokens.retain(|_, (_, got_at)| got_at.elapsed() < TOKEN_LIFE);
        Some(tokens.get(credential)?.0.clone())
    }

    pub fn forget(&self, credential: &[u8]) {
        if let Ok(mut tokens) = self.0.lock() {
            tokens.remove(credential);
        }
    }

    pub fn keep(&self, credential: &[u8], token: &str) {
        if let Ok(mut tokens) = self.0.lock() {
            tokens.insert(credential.to_vec(), (token.to_owned(), Instant::now()));
        }
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct GithubApp {
    /// The App ID or the client ID.
    pub app_id: String,
    /// In PEM form, as GitHub gives it.
    pub private_key: String,
}

impl GithubApp {
    /// The short-lived JWT that proves who the app is.
    pub fn jwt(&self) -> Result<String> {
        // Dated back, in case our clock is ahead.
        let issued_at = Utc::now().timestamp() - 60;
        let claims = json!({"iss": self.app_id, "iat": issued_at, "exp": issued_at + 540});
        let signed = [json!({"typ": "JWT", "alg": "RS256"}), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature = self.sign(signed.as_bytes()).ok_or_else(|| {
            Failure::Refused("The private key is not an RSA key in PEM form.".into())
        })?;
        Ok(format!(
            "{signed}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(signature)
        ))
    }

    fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        // Not read by lines, since a paste may have indented or joined them.
        let body: String = self
            .private_key
            .split("-----")
            .nth(2)?
            .split_whitespace()
            .collect();
        let der = BASE64_STANDARD.decode(body).ok()?;
        let key = (RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der))).ok()?;
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            message,
            &mut signature,
        )
        .ok()?;
        Some(signature)
    }
}
