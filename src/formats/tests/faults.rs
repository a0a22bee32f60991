//! The labelled cases in `tests/fixtures/faults`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::survives_retention;
use crate::formats::read;

/// Each case's path, text and labelled crashes.
pub fn cases(folder: &str) -> Vec<(PathBuf, String, Vec<Value>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(folder);
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let case = |path: PathBuf| {
        let label: Value =
            serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text, label["crashes"].as_array().unwrap().clone())
    };
    let cases: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|end| end == "txt"))
        .map(case)
        .collect();
    assert!(!cases.is_empty());
    cases
}

#[test]
fn each_kind_of_misreading_is_read_right() {
    for (path, text, labels) in cases("faults") {
        let crashes = read(&text).crashes;
        assert_eq!(crashes.len(), labels.len(), "{path:?}");
        for (crash, label) in crashes.iter().zip(labels) {
            let culprit = crash.culprit.as_ref();
            let found = json!({
                "class": crash.class,
                "message": crash.message,
                "culprit": culprit.map(|frame| &frame.function),
                "line": culprit.map(|frame| frame.line),
                "frames": crash.frames.len(),
            });
            for (key, wanted) in label.as_object().unwrap() {
                assert_eq!(&found[key], wanted, "{key} of {path:?}");
            }
            assert!(
                survives_retention(&text, crash),
                "the source lines of {path:?}"
            );
        }
    }
}
