//! Signs in as a GitHub App.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use chrono::Utc;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::json;

use crate::triage::trackers::settings::GithubApp;
use crate::triage::{Error, Result};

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

    pub fn keep(&self, credential: &[u8], token: &str) {
        if let Ok(mut tokens) = self.0.lock() {
            tokens.insert(credential.to_vec(), (token.to_owned(), Instant::now()));
        }
    }
}

/// The short-lived JWT that proves who the app is.
pub fn jwt(app: &GithubApp) -> Result<String> {
    let unusable = || Error::invalid("The private key is not an RSA key in PEM form.");
    // The third piece lies between the armour lines, even if a form has run the lines together.
    let encoded: String = app
        .private_key
        .split("-----")
        .nth(2)
        .ok_or_else(unusable)?
        .split_whitespace()
        .collect();
    let der = STANDARD.decode(encoded).map_err(|_| unusable())?;
    let key = (RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der)))
        .map_err(|_| unusable())?;
    // Dated back, in case our clock is ahead.
    let issued_at = Utc::now().timestamp() - 60;
    let parts = [
        json!({"alg": "RS256", "typ": "JWT"}),
        json!({"iss": app.app_id, "iat": issued_at, "exp": issued_at + 540}),
    ];
    let signed = parts
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(
        &RSA_PKCS1_SHA256,
        &SystemRandom::new(),
        signed.as_bytes(),
        &mut signature,
    )
    .map_err(|_| unusable())?;
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
