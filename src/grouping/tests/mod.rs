//! Made-up traces, read by the real parser.

mod across_projects;
mod clustering;
mod fingerprints;
mod guards;
mod nil_receivers;
mod one_project;
mod rules;
mod twins;

use super::{Comparison, Likeness, Profile, Rarity, compare};
use crate::crash::{Crash, ProjectRules};

const NIL: &str = "panic: runtime error: invalid memory address or nil pointer dereference";
const INDEX: &str = "panic: runtime error: index out of range [3] with length 2";
const MAP_RACE: &str = "fatal error: concurrent map writes";

/// Each frame is `FUNCTION FILE:LINE`. `~` stands for the program `github.com/acme/shop`, and
/// `lib` for a dependency; a bare file name gets the folder of its package. A function may have
/// its arguments, without spaces.
fn text(message: &str, frames: &[&str]) -> String {
    let mut text = format!("{message}\n\ngoroutine 1 [running]:\n");
    for frame in frames {
        let (function, file) = frame.rsplit_once(' ').unwrap();
        let (creator, function) = function
            .strip_prefix("created by ")
            .map_or(("", function), |name| ("created by ", name));
        let function = match function.strip_prefix("lib.") {
            Some(symbol) => format!("github.com/tools/lib.{symbol}"),
            None => function.replace('~', "github.com/acme/shop"),
        };
        let last_element = function.rfind('/').unwrap_or(0);
        let package = &function[..last_element + function[last_element..].find('.').unwrap_or(0)];
        let folder = match package {
            _ if file.contains('/') => String::new(),
            "main" => "/app/".to_owned(),
            _ if package.starts_with("github.com/tools/") => {
                format!("/go/pkg/mod/{package}@v1.2.0/")
            }
            _ if package.contains('.') => format!("/build/{package}/"),
            _ => format!("/usr/local/go/src/{package}/"),
        };
        let arguments = if creator.is_empty() && !function.ends_with(')') {
            "(0xc000012345?)"
        } else {
            ""
        };
        text += &format!("{creator}{function}{arguments}\n\t{folder}{file} +0x1d\n");
    }
    text
}

/// What gin prints with no source on disk: a file and a line for each frame.
fn nameless(message: &str, places: &[&str]) -> String {
    let mut text = format!(
        "2026/01/02 03:04:05 [Recovery] 2026/01/02 - 03:04:05 panic recovered:\n{message}\n"
    );
    for place in places {
        text += &format!("github.com/acme/shop/{place} (0x67871c)\n");
    }
    text + "net/http/server.go:2073 (0x61514f)\n"
}

fn released(mut profile: Profile, release: &str) -> Profile {
    profile.line.release = Some(release.to_owned());
    profile
}

/// The profile as it is once the repository has shown its statement.
fn with_source(mut profile: Profile, id: &str, written_at: i64, fixed_at: Option<i64>) -> Profile {
    profile.line.statement = Some(crate::model::code::Lineage {
        statement_id: id.to_owned(),
        function_id: "total".to_owned(),
        written_at: Some(written_at),
        fixed_at,
    });
    profile
}

fn crash(text: &str) -> Crash {
    crate::formats::read(text).crashes.remove(0)
}

fn profile(project: &str, text: &str) -> Profile {
    let (mut crash, rules) = (crash(text), ProjectRules::default());
    rules.apply(project, &mut crash);
    Profile::new(&crash, project, &rules)
}

/// Compares both ways round, which must give one answer.
#[track_caller]
fn assert_profiles(expected: Likeness, a: &Profile, b: &Profile) -> Comparison {
    let forward = compare(a, b, &Rarity::default());
    let backward = compare(b, a, &Rarity::default());
    assert_eq!(
        (forward.likeness, backward.likeness),
        (expected, expected),
        "{forward:?} {backward:?}"
    );
    assert_eq!(forward.reasons.is_empty(), expected == Likeness::Unrelated);
    forward
}

#[track_caller]
fn assert_within(expected: Likeness, a: &str, b: &str) -> Comparison {
    assert_profiles(expected, &profile("acme/shop", a), &profile("acme/shop", b))
}

#[track_caller]
fn assert_across(expected: Likeness, a: &str, b: &str) -> Comparison {
    assert_profiles(
        expected,
        &profile("acme/shop", a),
        &profile("other/blog", b),
    )
}

#[track_caller]
fn assert_says(comparison: &Comparison, words: &str) {
    assert!(
        comparison
            .reasons
            .iter()
            .any(|reason| reason.contains(words)),
        "{comparison:?}"
    );
}
