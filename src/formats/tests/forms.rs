//! The cases in `tests/fixtures/forms`.
//!
//! A case starts with `=== name`. Each `--- ` line after that is a crash that it must give, as
//! `class ["message"] | culprit:line | N frames [| N copies] [| release V] [| repaired]`, or else
//! `note KIND` or `nothing`. The rest is the input.

use super::survives_retention;
use crate::crash::Crash;
use crate::formats::read;

fn describe(crash: &Crash, wanted: &str) -> String {
    let mut head = crash.class.to_string();
    if wanted.contains('"') {
        head += &format!(" {:?}", crash.message.as_deref().unwrap_or_default());
    }
    let culprit = crash.culprit.as_ref().map_or("-".to_owned(), |frame| {
        let line = frame.line.map_or("-".to_owned(), |line| line.to_string());
        format!("{}:{line}", frame.function.as_deref().unwrap_or("-"))
    });
    let mut parts = vec![head, culprit, format!("{} frames", crash.frames.len())];
    parts.extend((crash.copies > 1).then(|| format!("{} copies", crash.copies)));
    parts.extend(
        crash
            .release_hint
            .iter()
            .map(|hint| format!("release {}", hint.version)),
    );
    if wanted.ends_with("repaired") && crash.frames.iter().any(|frame| frame.repaired) {
        parts.push("repaired".to_owned());
    }
    parts.join(" | ")
}

fn check(cases: &str) {
    let mut failures = Vec::new();
    for case in cases.split("\n=== ").skip(1) {
        let (name, mut text) = case.split_once('\n').unwrap();
        let mut wanted = Vec::new();
        while let Some((line, rest)) = text
            .strip_prefix("--- ")
            .and_then(|text| text.split_once('\n'))
        {
            wanted.push(line);
            text = rest;
        }
        let reading = read(text);
        let crashes = reading
            .crashes
            .iter()
            .enumerate()
            .map(|(at, crash)| describe(crash, wanted.get(at).unwrap_or(&"\"")));
        let mut found: Vec<_> = crashes
            .chain(
                reading
                    .notes
                    .iter()
                    .map(|note| format!("note {}", note.kind)),
            )
            .collect();
        if found.is_empty() {
            found.push("nothing".to_owned());
        }
        if found != wanted {
            failures.push(format!(
                "{name}\n  wanted {}\n  found  {}",
                wanted.join("; "),
                found.join("; ")
            ));
        } else if !reading
            .crashes
            .iter()
            .all(|crash| survives_retention(text, crash))
        {
            failures.push(format!(
                "{name}\n  its source lines alone give another crash"
            ));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn wrappers() {
    check(include_str!("../../../tests/fixtures/forms/wrappers.txt"));
}

#[test]
fn damage() {
    check(include_str!("../../../tests/fixtures/forms/damage.txt"));
}

#[test]
fn layouts() {
    check(include_str!("../../../tests/fixtures/forms/layouts.txt"));
}

#[test]
fn not_crashes() {
    check(include_str!(
        "../../../tests/fixtures/forms/not_crashes.txt"
    ));
}

#[test]
fn neighbours() {
    check(include_str!("../../../tests/fixtures/forms/neighbours.txt"));
}

#[test]
fn blame() {
    check(include_str!("../../../tests/fixtures/forms/blame.txt"));
}
