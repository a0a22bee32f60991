//! Tells from a name, such as `DB_PASSWORD` or `apiKey`, whether its value is a secret.

use super::finding::Kind;
use super::scan::run_start;

/// Parts of the words that mark a secret. `oken` matches both `token` and `Token`.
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
    "REDENTIAL",
    "auth",
    "Auth",
    "AUTH",
    "ookie",
    "ignature=",
    "sig=",
];

/// Endings that leave the meaning of the name before them as it is.
const NEUTRAL_ENDINGS: [&str; 7] = [
    "confirmation",
    "hash",
    "data",
    "base",
    "value",
    "string",
    "prod",
];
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

/// Words that say which of several secrets is meant, as in `apiTokenProd`.
const INSTANCE_WORDS: &str = "admin backup ci current default dev development encoded encrypted \
    fallback live local main new next old plain prev previous primary prod production qa raw ro rw \
    sandbox secondary stage staging test v";
/// Words that make a name one of a fact about a secret, as in `password_file` or `TOKEN_TTL`.
const PROPERTY_WORDS: &str = "accessor addr address age alg algorithm arn at audience bucket bytes \
    cache changed check cmd command count created days dir disabled duration enabled encoding \
    endpoint env err error exists exp expiration expire expired expires expiry failed field file \
    filename files fingerprint format found header host id ids in index interval invalid issuer \
    kind label len length lifetime limit location manager max method min missing mode name names \
    namespace num offset param path period policy port pos position prefix prompt provider rate \
    ref region required reset review rotation scope scopes seconds selector server set \
    size source state status stdin store time timeout total ttl type uid uri url usage used \
    username valid var version volume";
/// How many words may follow the one that marks a secret, as `PROD` does in `DB_PASSWORD_PROD`.
const MOST_LATER_WORDS: usize = 4;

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

/// Judges a name by its last word such as `password` or `token`, and by the words that follow that.
pub fn meaning(name: &[u8], is_query_parameter: bool) -> Option<Meaning> {
    if let Some(meaning) = meaning_of_ending(name, is_query_parameter) {
        return Some(meaning);
    }
    let (mut stem, mut names_instance) = (name, true);
    for _ in 0..MOST_LATER_WORDS {
        let word;
        (stem, word) = split_last_word(stem)?;
        if is_listed(word, PROPERTY_WORDS) {
            return None;
        }
        names_instance &= is_listed(word, INSTANCE_WORDS);
        let Some(meaning) = meaning_of_ending(stem, false) else {
            continue;
        };
        // Dots, dashes and capitals also make the names of files, hosts and types: `token.yaml`,
        // `token-broker`, `TokenKind`. `pass` is also an everyday word.
        let is_pass = split_last_word(stem)?.1 == b"pass";
        return match (meaning, stem.last()?) {
            _ if names_instance => Some(meaning),
            _ if name[stem.len() - 1..].contains(&b'.') => None,
            (Meaning::Secret(_), b'_') if !is_pass => Some(meaning),
            (Meaning::Secret(Kind::Password), _) if has_password(stem) => Some(meaning),
            (Meaning::Secret(kind), _) => Some(Meaning::SecretIfRandom(kind)),
            _ => None,
        };
    }
    None
}

fn has_password(name: &[u8]) -> bool {
    (name.windows(5)).any(|letters| letters.eq_ignore_ascii_case(b"passw"))
}

fn is_listed(word: &[u8], list: &str) -> bool {
    (list.split(' ')).any(|listed| listed.as_bytes().eq_ignore_ascii_case(word))
}

/// What comes before the last word of a name, and that word's letters: `API_` and `V` for `API_V2`.
fn split_last_word(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = name.iter().rposition(u8::is_ascii_alphabetic)? + 1;
    let lower = run_start(name, end, end, |byte| byte.is_ascii_lowercase());
    let capitals = if lower == end { end } else { 1 };
    let start = run_start(name, lower, capitals, |byte| byte.is_ascii_uppercase());
    Some((&name[..start], &name[start..end]))
}

fn meaning_of_ending(name: &[u8], is_query_parameter: bool) -> Option<Meaning> {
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
        return Some(Meaning::Secret(Kind::Password));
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
