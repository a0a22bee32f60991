//! Removes secrets from text. Pure: no SQL, HTTP or clock.
//!
//! A pass looks for short trigger strings, and a rule examines the text around each. A rule
//! reads only a bounded stretch that it does not then consume, which keeps the whole linear.

mod assignment;
mod finding;
mod home;
mod key_name;
mod pem;
mod scan;
#[cfg(test)]
mod tests;
mod token;
mod url;
mod value;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use finding::{ANONYMOUS_USER, Finding, Kind, MARK};

/// A pass skips what lies between the parts of a secret, so another follows until one is idle.
const MOST_PASSES: usize = 4;

/// How many secrets of one kind were replaced.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Removal {
    /// A stable name, such as `password` or `private_key`.
    pub kind: String,
    pub count: u32,
}

/// A text without its secrets.
pub struct Redacted<'text> {
    pub text: Cow<'text, str>,
    pub removed: Vec<Removal>,
}

/// Examines the text around a trigger.
type Rule = fn(&[u8], Range<usize>) -> Option<Finding>;

struct Triggers {
    searcher: AhoCorasick,
    rules: Vec<Rule>,
}

/// The searcher uses vector instructions for up to 64 case-sensitive triggers.
static TRIGGERS: LazyLock<Triggers> = LazyLock::new(|| {
    let table: [(&[&str], Rule); 8] = [
        (token::TRIGGERS, token::find),
        (token::BEARER_TRIGGERS, token::find_bearer),
        (key_name::TRIGGERS, assignment::find),
        (pem::TRIGGERS, pem::find),
        (url::TRIGGERS, url::find),
        (url::DSN_TRIGGERS, url::find_in_dsn),
        (url::USER_FLAG_TRIGGERS, url::find_after_user_flag),
        (home::TRIGGERS, home::find),
    ];
    let (words, rules): (Vec<&str>, Vec<Rule>) = table
        .into_iter()
        .flat_map(|(words, rule)| words.iter().map(move |&word| (word, rule)))
        .unzip();
    let searcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(words)
        .expect("the triggers are few and short");
    Triggers { searcher, rules }
});

/// Replaces secrets, keeping every line in its place. Redacting twice changes nothing more.
pub fn redact(text: &str) -> Redacted<'_> {
    let mut text = Cow::Borrowed(text);
    let mut counts = BTreeMap::new();
    for _ in 0..MOST_PASSES {
        let Some(replaced) = replace_findings(&text, &mut counts) else {
            break;
        };
        text = Cow::Owned(replaced);
    }
    let removed = counts.into_iter().map(|(kind, count)| Removal {
        kind: <&str>::from(kind).to_owned(),
        count,
    });
    Redacted {
        text,
        removed: removed.collect(),
    }
}

/// Redacts a text in its own buffer, which is left alone if it holds no secret.
pub fn redact_in_place(text: &mut String) -> Vec<Removal> {
    let redacted = redact(text);
    let removed = redacted.removed;
    if let Cow::Owned(changed) = redacted.text {
        *text = changed;
    }
    removed
}

/// One pass over the text; `None` if it found nothing.
fn replace_findings(source: &str, counts: &mut BTreeMap<Kind, u32>) -> Option<String> {
    let mut output: Option<String> = None;
    let (mut position, mut copied) = (0, 0);
    while let Some(hit) = TRIGGERS.searcher.find(Input::new(source).range(position..)) {
        // Triggers may overlap, as `oken` and `npm_` do.
        position = hit.start() + 1;
        let Some(finding) = TRIGGERS.rules[hit.pattern()](source.as_bytes(), hit.range()) else {
            continue;
        };
        let output = output.get_or_insert_with(|| String::with_capacity(source.len()));
        for part in std::iter::once(finding.first).chain(finding.more) {
            let start = source.floor_char_boundary(part.start).max(copied);
            output.push_str(&source[copied..start]);
            output.push_str(match finding.kind {
                Kind::UserName => ANONYMOUS_USER,
                _ => MARK,
            });
            copied = source.ceil_char_boundary(part.end).max(start);
        }
        *counts.entry(finding.kind).or_default() += 1;
        position = position.max(copied);
    }
    output.map(|output| output + &source[copied..])
}
