//! Passwords written as `user:password`: in URLs, in MySQL addresses and after `curl -u`.

use std::ops::Range;

use super::finding::{Finding, Kind, MARK};
use super::scan::{LOOKAHEAD, looks_random, names_go_file, run_end, run_start, word_end};
use super::value::Quote;

pub const TRIGGERS: &[&str] = &["://"];
pub const USER_FLAG_TRIGGERS: &[&str] = &[" -u ", "--user "];

/// What follows the `@` in a MySQL address. With `/`, the address is left to its default.
const DSN_ADDRESSES: [&[u8]; 8] = [
    b"/",
    b"(",
    b"tcp(",
    b"tcp4(",
    b"tcp6(",
    b"tcp/",
    b"unix(",
    b"cloudsql(",
];
/// Some services take a token, often a long one, as the password.
const LONGEST_CREDENTIALS: usize = 4096;
/// A generated user name of this length is a token.
const SHORTEST_TOKEN: usize = 20;

pub fn find(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    let start = hit.end;
    // Most URLs have no credentials, and so no `@`.
    let near = &text[start..text.len().min(start + LOOKAHEAD + LONGEST_CREDENTIALS)];
    memchr::memchr3(b'@', b'\n', b' ', near).filter(|&at| near[at] == b'@')?;
    let user_end = run_end(text, start, LOOKAHEAD, |byte| {
        byte > b' ' && !b":/\\?#[\"'<>,".contains(&byte)
    });
    let user = &text[start..user_end];
    let is_token =
        |name: &[u8]| name.len() >= SHORTEST_TOKEN && looks_random(name) && !name.contains(&b'@');
    if text.get(user_end) == Some(&b':')
        && let Some(password) = password_before_host(text, user_end + 1)
    {
        return if is_token(user) {
            Some(Finding::new(Kind::Token, start..password.end))
        } else {
            password_finding(text, password)
        };
    }
    let name = &user[..user.iter().position(|&byte| byte == b'@')?];
    is_token(name).then(|| Finding::new(Kind::Token, start..start + name.len()))
}

/// People leave `/`, `#` and `@` unescaped in passwords, and that is when a program quotes the
/// URL in its error.
fn password_before_host(text: &[u8], start: usize) -> Option<Range<usize>> {
    let digits_end = run_end(text, start, 5, |byte| byte.is_ascii_digit());
    let is_port_or_drive = (text.get(digits_end)).is_none_or(|byte| b"/\\?,;)".contains(byte));
    if is_port_or_drive {
        return None;
    }
    let mut at_sign = None;
    for at in start..text.len().min(start + LONGEST_CREDENTIALS) {
        let is_past_host = at_sign.is_some() && b"/?,".contains(&text[at]);
        let starts_next_url = text[at] == b':' && matches!(text.get(at + 1), Some(b'/' | b'\\'));
        if is_past_host || starts_next_url || word_end(text, at, 1) == at {
            break;
        }
        if text[at] == b'@' {
            at_sign = Some(at);
        }
    }
    // In `image:tag@sha256:…` a digest follows, not a host.
    at_sign
        .filter(|&at| !text[at..].starts_with(b"@sha256:"))
        .map(|at| start..at)
}

pub fn find_in_dsn(text: &[u8], at_sign: usize) -> Option<Finding> {
    let after = &text[at_sign + 1..];
    // Most are in a module's path, before its version.
    if after.starts_with(b"v") || !DSN_ADDRESSES.iter().any(|start| after.starts_with(start)) {
        return None;
    }
    let start = run_start(text, at_sign, LOOKAHEAD, |byte| {
        byte > b' ' && !b"\"'`\\".contains(&byte)
    });
    let colon = (start..at_sign).find(|&at| text[at] == b':' && !text[at..].starts_with(b"://"))?;
    password_finding(text, colon + 1..at_sign)
}

pub fn find_after_user_flag(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    let start = hit.end + Quote::at(text, hit.end).map_or(0, Quote::width);
    let end = word_end(text, start, LOOKAHEAD);
    let colon = start + text[start..end].iter().position(|&byte| byte == b':')?;
    let (user, password) = (&text[start..colon], &text[colon + 1..end]);
    // `docker run -u 1000:1000` and `-u app:app` name a group.
    let is_group = user == password || password.iter().all(u8::is_ascii_digit);
    if is_group || password.starts_with(b"/") {
        return None;
    }
    password_finding(text, colon + 1..end)
}

fn password_finding(text: &[u8], range: Range<usize>) -> Option<Finding> {
    let password = &text[range.clone()];
    let is_hidden = password.iter().all(|&byte| byte == b'*')
        || (password.len() >= 3 && password.iter().all(|&byte| byte == b'x'))
        || password
            .windows(MARK.len())
            .any(|part| part == MARK.as_bytes());
    (!is_hidden && !names_go_file(password)).then(|| Finding::new(Kind::Password, range))
}
