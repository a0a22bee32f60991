//! A stored crash gets the fingerprint that its text now gets.

use std::path::Path;

use serde::Deserialize;

use super::faults::cases;
use crate::crash::{Crash, ProjectRules, reread};
use crate::formats::read;
use crate::go::Class;

#[test]
fn a_crash_of_the_first_rules_is_blamed_again() {
    #[derive(Deserialize)]
    struct Stored {
        case: String,
        crash: Crash,
    }
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let stored = std::fs::read_to_string(fixtures.join("faults/stored-by-rules-v1.jsonl")).unwrap();
    for line in stored.lines() {
        let Stored { case, crash } = serde_json::from_str(line).unwrap();
        let today = read(&std::fs::read_to_string(fixtures.join(&case)).unwrap())
            .crashes
            .remove(0);
        let again = reread(&crash);
        assert_eq!(
            (again.class, again.culprit, again.fingerprint),
            (today.class, today.culprit, today.fingerprint),
            "{case}"
        );
    }
}

#[test]
fn a_crash_of_todays_rules_stays_as_it_is() {
    for (path, text, _) in cases("toolchains").into_iter().chain(cases("faults")) {
        for crash in read(&text).crashes {
            assert_eq!(reread(&crash), crash, "{path:?}");
            let mut as_project_sees_it = crash.clone();
            let rules = ProjectRules {
                helper_frames: vec!["*".to_owned()],
                ..ProjectRules::default()
            };
            rules.apply("acme/shop", &mut as_project_sees_it);
            assert_eq!(
                reread(&as_project_sees_it).fingerprint,
                crash.fingerprint,
                "{path:?}"
            );
        }
    }
}

#[test]
fn a_nil_panic_has_one_fingerprint_in_every_wording() {
    let crash = |message: &str| {
        let text = format!(
            "panic: {message}\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:9 +0x25\n"
        );
        read(&text).crashes.remove(0)
    };
    let newest = crash("runtime error: panic called with nil argument");
    let stored = Crash {
        class: Class::RuntimeOther,
        ..newest.clone()
    };
    for other in [
        crash("nil"),
        crash("panic called with nil argument"),
        reread(&stored),
    ] {
        assert_eq!(other.fingerprint, newest.fingerprint);
    }
}

#[test]
fn both_unicode_spellings_have_one_fingerprint() {
    let crash = |o: &str| {
        let text = format!(
            "panic: zu gr{o}ß\n\ngoroutine 1 [running]:\nmain.Gr{o}ße()\n\t/src/gr{o}ße.go:9 +0x25\n"
        );
        read(&text).crashes.remove(0)
    };
    assert_eq!(crash("\u{f6}").fingerprint, crash("o\u{308}").fingerprint);
}
