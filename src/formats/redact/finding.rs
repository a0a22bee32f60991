//! What a rule reports, and what takes its place.

use std::ops::Range;

pub const MARK: &str = "[REDACTED]";
pub const ANONYMOUS_USER: &str = "user";

/// The names are stored and served, so kinds are only ever added.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Password,
    Token,
    Key,
    Secret,
    Jwt,
    Cookie,
    PrivateKey,
    PemBlock,
    UserName,
    /// A match of one of the project's own patterns.
    Custom,
}

/// One secret. It has several parts when it spans lines.
pub struct Finding {
    pub kind: Kind,
    pub first: Range<usize>,
    pub more: Vec<Range<usize>>,
}

impl Finding {
    pub fn new(kind: Kind, range: Range<usize>) -> Self {
        Self {
            kind,
            first: range,
            more: Vec::new(),
        }
    }

    pub fn in_parts(kind: Kind, parts: impl IntoIterator<Item = Range<usize>>) -> Option<Self> {
        let mut parts = parts.into_iter();
        Some(Self {
            kind,
            first: parts.next()?,
            more: parts.collect(),
        })
    }

    /// Where its last part ends.
    pub fn end(&self) -> usize {
        self.more.last().unwrap_or(&self.first).end
    }
}
