//! Tells from a name, such as `DB_PASSWORD` or `apiKey`, whether its value is a secret.

use super::finding::Kind;

/// Without their first letter where they can be, to match it in either case.
pub const TRIGGERS: &[&str] = &[
    "pass",
    "Pass",
    "PASS",
    "pwd",
    "Pwd",
    "PWD",
    "ecret",
    "ECRET",
    "oken",
    "OKEN",
    "key",
    "Key",
    "KEY",
    "redential",
    "auth",
    "Auth",
    "AUTH",
    "ookie",
    "ignature=",
    "sig=",
];

/// Endings that leave the meaning of the name before them as it is.
const NEUTRAL_ENDINGS: [&str; 6] = ["confirmation", "hash", "data", "base", "value", "string"];
/// A bare `key` is far more often a map's. These words make it a credential.
const KEY_QUALIFIERS: [&str; 17] = [
    "api",
    "access",
    "secret",
    "private",
    "account",
    "encryption",
    "signing",
    "license",
    "client",
    "master",
    "auth",
    "session",
    "app",
    "ssh",
    "tls",
    "shared",
    "subscription",
];

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Secret(Kind),
    /// The name also has harmless uses, so the value must look generated.
    SecretIfRandom(Kind),
    /// A scheme, such as `Basic`, may come before the secret.
    Authorization,
    Cookies,
}

pub fn meaning(name: &[u8], is_query_parameter: bool) -> Option<Meaning> {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
    let letters: String = letters
        .map(|byte| byte.to_ascii_lowercase() as char)
        .collect();
    let stem = NEUTRAL_ENDINGS
        .iter()
        .find_map(|ending| letters.strip_suffix(ending))
        .unwrap_or(&letters);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));

    if ends_in(&["password", "passwd", "passphrase", "pwd"])
        || (ends_in(&["pass"]) && !ends_in(&["bypass", "compass", "surpass"]))
    {
        // `PASS: TestName` is `go test` speaking.
        return (name != b"PASS").then_some(Meaning::Secret(Kind::Password));
    }
    if ends_in(&["secret", "secretid"]) {
        return Some(Meaning::Secret(Kind::Secret));
    }
    if ends_in(&["token"]) {
        return Some(Meaning::Secret(Kind::Token));
    }
    if ends_in(&["authorization"]) {
        return Some(Meaning::Authorization);
    }
    if ends_in(&["cookie"]) {
        return Some(Meaning::Cookies);
    }
    if ends_in(&["auth", "credential", "credentials"]) {
        return Some(Meaning::SecretIfRandom(Kind::Secret));
    }
    if let Some(qualifier) = stem.strip_suffix("key")
        && KEY_QUALIFIERS.iter().any(|word| qualifier.ends_with(word))
    {
        return Some(Meaning::Secret(Kind::Key));
    }
    (is_query_parameter && (matches!(stem, "key" | "sig") || ends_in(&["signature"])))
        .then_some(Meaning::SecretIfRandom(Kind::Key))
}
