//! Credentials that can be told by their shape, wherever they stand.

use std::ops::Range;

use super::finding::{Finding, Kind};
use super::scan::{LOOKAHEAD, looks_random, run_end, starts_word};

/// The start of each prefix in [`SHAPES`].
pub const TRIGGERS: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "panicle_",
    "glrt-",
    "xox",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "GOCSPX-",
    "sk_",
    "rk_live_",
    "sk-",
    "hvs.",
    "npm_",
    "dop_v1_",
    "dckr_pat_",
    "SG.",
    "AGE-SECRET-KEY-",
    "eyJ",
    "LS0tLS1CRUdJTi",
    "hooks.slack.com/",
];
pub const BEARER_TRIGGERS: &[&str] = &["earer "];

struct Shape {
    prefixes: &'static [&'static str],
    /// Besides letters and digits.
    punctuation: &'static str,
    /// The fewest characters after the prefix.
    shortest: usize,
    kind: Kind,
}

const fn shape(
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    shortest: usize,
    kind: Kind,
) -> Shape {
    Shape {
        prefixes,
        punctuation,
        shortest,
        kind,
    }
}

const SHAPES: &[Shape] = &[
    // GitHub, GitLab, Slack
    shape(
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        "_",
        20,
        Kind::Token,
    ),
    shape(&["glpat-", "glrt-"], "_-.", 20, Kind::Token),
    shape(&["panicle_"], "_-", 40, Kind::Token),
    shape(
        &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-"],
        "-",
        10,
        Kind::Token,
    ),
    shape(&["hooks.slack.com/"], "/", 30, Kind::Token),
    // AWS, Google
    shape(&["AKIA", "ASIA"], "", 16, Kind::Key),
    shape(&["AIza"], "_-", 30, Kind::Key),
    shape(&["ya29.", "GOCSPX-"], "_-.", 20, Kind::Token),
    // Stripe, OpenAI and its imitators, SendGrid, age
    shape(&["sk_live_", "sk_test_", "rk_live_"], "", 16, Kind::Key),
    shape(&["sk-"], "_-", 32, Kind::Key),
    shape(&["SG."], "_-.", 60, Kind::Key),
    shape(&["AGE-SECRET-KEY-"], "", 50, Kind::PrivateKey),
    // Vault, Docker Hub, npm, DigitalOcean
    shape(&["hvs.", "dckr_pat_"], "_-", 24, Kind::Token),
    shape(&["npm_", "dop_v1_"], "", 36, Kind::Token),
    // `{"` and `-----BEGIN` in base64
    shape(&["eyJ"], "_-.+/=", 30, Kind::Jwt),
    shape(&["LS0tLS1CRUdJTi"], "+/=", 30, Kind::PemBlock),
];

pub fn find(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    if !starts_word(text, hit.start) {
        return None;
    }
    let (shape, prefix) = SHAPES.iter().find_map(|shape| {
        let mut prefixes = shape.prefixes.iter();
        let prefix = prefixes.find(|prefix| text[hit.start..].starts_with(prefix.as_bytes()))?;
        Some((shape, prefix))
    })?;
    let body = hit.start + prefix.len();
    let end = body_end(text, body, shape.punctuation, shape.shortest, |_| true)?;
    Some(Finding::new(shape.kind, hit.start..end))
}

pub fn find_bearer(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    if !matches!(text[..hit.start].last(), Some(b'B' | b'b')) {
        return None;
    }
    let end = body_end(text, hit.end, "_-.~+/=", 12, looks_random)?;
    Some(Finding::new(Kind::Token, hit.end..end))
}

fn body_end(
    text: &[u8],
    start: usize,
    punctuation: &str,
    shortest: usize,
    is_plausible: fn(&[u8]) -> bool,
) -> Option<usize> {
    let accept = |byte: u8| byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(&byte);
    let head_end = run_end(text, start, LOOKAHEAD, accept);
    let head = &text[start..head_end];
    let after = &text[head_end..];
    let is_code = head.ends_with(b".go") || after.starts_with(b".go") || after.starts_with(b"(");
    // A package or folder whose name starts like a token is followed by more of its path.
    let is_path = matches!(after, [b'/' | b'.', next, ..] if next.is_ascii_alphabetic() || *next == b'(')
        && !head.iter().any(u8::is_ascii_uppercase);
    if head.len() < shortest || is_code || is_path || !is_plausible(head) {
        return None;
    }
    let end = run_end(text, head_end, usize::MAX, accept);
    // A full stop after a token ends the sentence.
    Some(end - usize::from(text[end - 1] == b'.'))
}
