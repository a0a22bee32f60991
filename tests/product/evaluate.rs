//! `panicle evaluate` on labelled folders.

use std::fs;

use serde_json::json;

use crate::harness::traces::{nil_dereference, nil_dereference_via};
use crate::harness::{panicle, run, scratch_dir};

#[tokio::test]
async fn it_prints_the_figures_and_the_pairs_that_a_rule_or_a_change_decides() {
    let folder = scratch_dir();
    let write = |name: &str, bug: &str, release: Option<&str>, trace: &str| {
        let label = json!({"bug": bug, "project": "shop", "release": release});
        fs::write(folder.join(format!("{name}.json")), label.to_string()).unwrap();
        fs::write(folder.join(format!("{name}.txt")), trace).unwrap();
    };
    let evaluate = async |flags: &[&str]| {
        let finished = run(panicle()
            .current_dir(&folder)
            .args(["evaluate", "."])
            .args(flags))
        .await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
        finished.stdout
    };
    let other_line = nil_dereference("total").replace(":42", ":57");
    write("a", "total", Some("v1"), &nil_dereference("total"));
    write(
        "b",
        "total",
        Some("v1"),
        &nil_dereference_via("total", "retry"),
    );
    write("c", "tax", Some("v1"), &other_line);

    let printed = evaluate(&["--each-rule", "--save", "pairs"]).await;
    for expected in [
        "Order 3: precision 1.000 (1/1), recall 1.000 (1/1), twin found 1.000 (2/2), bugs that are exactly one cluster 2/2",
        "Without other-class: no change",
        "Without two-lines: precision 0.333 (1/3)",
        "  false merge: a / c (two-lines)",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
    write("b", "total", None, &nil_dereference("shipping"));
    let printed = evaluate(&["--against", "pairs"]).await;
    assert!(
        printed.ends_with("Since pairs:\n  missed: a / b (no rule)\n"),
        "{printed}"
    );
}

#[tokio::test]
async fn a_folder_without_labels_is_an_error() {
    let finished = run(panicle().arg("evaluate").arg(scratch_dir())).await;
    assert_eq!(finished.code, Some(2));
    assert!(finished.stderr.contains("has a \"bug\""), "{finished:?}");
}

#[tokio::test]
async fn each_crash_of_the_test_program_is_one_cluster_under_every_go_version() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/toolchains");
    let printed = run(panicle().args(["evaluate", folder])).await.stdout;
    let is_perfect =
        |line: &&str| line.contains("precision 1.000") && line.contains("recall 1.000");
    assert_eq!(printed.lines().filter(is_perfect).count(), 3, "{printed}");
}
