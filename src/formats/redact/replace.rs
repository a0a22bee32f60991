//! Gathers what the rules and a project's patterns find, and replaces it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::finding::{ANONYMOUS_USER, Finding, Kind, MARK};
use super::patterns::{Patterns, Reach};
use super::{rules, unescape};
use crate::formats::payload_marker;

/// A pass skips what lies between the parts of a secret, and a replacement can uncover another
/// secret, so passes follow until one is idle.
const MOST_PASSES: usize = 6;
/// Layers of escapes that are undone: `\u0026#61;` has two.
const MOST_LAYERS: usize = 3;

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

/// Replaces secrets, keeping every line in its place. Redacting twice changes nothing more.
pub fn redact(text: &str) -> Redacted<'_> {
    redact_with(text, &Patterns::default())
}

/// Redacts a text where it is. One that holds no secret is not copied.
pub fn redact_in_place(text: &mut String) -> Vec<Removal> {
    redact_in_place_with(text, &Patterns::default())
}

/// As [`redact_in_place`], with a project's own patterns besides the built-in rules.
pub fn redact_in_place_with(text: &mut String, patterns: &Patterns) -> Vec<Removal> {
    let redacted = redact_with(text, patterns);
    let removed = redacted.removed;
    if let Cow::Owned(changed) = redacted.text {
        *text = changed;
    }
    removed
}

fn redact_with<'text>(text: &'text str, patterns: &Patterns) -> Redacted<'text> {
    let mut text = Cow::Borrowed(text);
    let mut counts = BTreeMap::new();
    for pass in 1..=MOST_PASSES {
        // A pattern such as `^.{20}` matches again after each replacement, until its line is gone.
        let reach = match pass {
            MOST_PASSES => Reach::Line,
            _ => Reach::Match,
        };
        let findings = find(text.as_bytes(), patterns, reach, MOST_LAYERS);
        let edits = edits(&text, findings);
        if edits.is_empty() {
            break;
        }
        for edit in edits.iter().filter(|edit| edit.starts_secret) {
            *counts.entry(edit.kind).or_default() += 1;
        }
        text = Cow::Owned(apply(&text, &edits));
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

/// Finds secrets in the text as it stands, and under up to `layers` of escapes.
fn find(text: &[u8], patterns: &Patterns, reach: Reach, layers: usize) -> Vec<Finding> {
    let mut findings = rules::find(text);
    patterns.find(text, reach, &mut findings);
    if layers == 0 {
        return findings;
    }
    for passage in unescape::passages(text) {
        let layers = if passage.may_hold_escapes {
            layers - 1
        } else {
            0
        };
        for mut finding in find(&passage.text, patterns, reach, layers) {
            let length = finding.first.len();
            for part in std::iter::once(&mut finding.first).chain(&mut finding.more) {
                *part = passage.in_source(part);
            }
            // In `C:\Users\ann\_work` the backslash is no escape, and the name ends before it.
            if finding.kind != Kind::UserName || finding.first.len() == length {
                findings.push(finding);
            }
        }
    }
    findings
}

struct Edit {
    range: Range<usize>,
    kind: Kind,
    /// False for the later parts of a secret, which are not counted.
    starts_secret: bool,
}

/// The stretches to replace, in order. Findings that overlap become one, of the first one's kind.
fn edits(text: &str, findings: Vec<Finding>) -> Vec<Edit> {
    let mut edits = Vec::with_capacity(findings.len());
    for Finding { kind, first, more } in findings {
        let ranges = std::iter::once(first)
            .chain(more)
            .map(|part| text.floor_char_boundary(part.start)..text.ceil_char_boundary(part.end))
            .map(|range| before_marker_end(text, range))
            .filter(|range| !range.is_empty() && text[range.clone()] != *MARK);
        edits.extend(ranges.enumerate().map(|(index, range)| Edit {
            range,
            kind,
            starts_secret: index == 0,
        }));
    }
    edits.sort_by_key(|edit| edit.range.start);
    edits.dedup_by(|next, edit| {
        let overlaps = next.range.start < edit.range.end;
        if overlaps {
            edit.range.end = edit.range.end.max(next.range.end);
            if edit.kind == Kind::UserName {
                edit.kind = next.kind;
            }
        }
        overlaps
    });
    edits
}

/// In `==> file: password: <==` the value is the end of a marker line, which must stay.
fn before_marker_end(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[..range.end].strip_suffix(payload_marker::END);
    range.start..rest.map_or(range.end, str::len)
}

fn apply(text: &str, edits: &[Edit]) -> String {
    let mut output = String::with_capacity(text.len());
    let mut copied = 0;
    for edit in edits {
        output.push_str(&text[copied..edit.range.start]);
        output.push_str(match edit.kind {
            Kind::UserName => ANONYMOUS_USER,
            _ => MARK,
        });
        copied = edit.range.end;
    }
    output + &text[copied..]
}
