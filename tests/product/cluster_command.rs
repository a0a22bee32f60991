//! `panicle cluster` on files and folders.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Finished, panicle, run, scratch_dir};

fn library_crash(version: &str, caller: &str) -> String {
    format!(
        "panic: runtime error: index out of range [3] with length 2

goroutine 1 [running]:
github.com/tools/lib.(*lexer).next(...)
\t/go/pkg/mod/github.com/tools/lib@{version}/lex.go:9
github.com/tools/lib.Parse(...)
\t/go/pkg/mod/github.com/tools/lib@{version}/lib.go:40
main.{caller}()
\t/app/main.go:7 +0x1d
"
    )
}

const OWN_CRASH: &str = "panic: ledger and \u{1b}]0;basket disagree today

goroutine 1 [running]:
main.main()
\t/app/main.go:7 +0x1d
";

fn folder(files: &[(&str, &str)]) -> PathBuf {
    let root = scratch_dir();
    for (name, text) in files {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

async fn cluster(root: &Path, arguments: &[&str]) -> Finished {
    run(panicle().current_dir(root).arg("cluster").args(arguments)).await
}

fn json(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}

#[tokio::test]
async fn projects_share_a_library_bug_but_not_their_main() {
    let root = folder(&[
        ("shop/a.log", &library_crash("v1.0.0", "pay")),
        ("shop/old/b.log", OWN_CRASH),
        ("blog/c.log", &library_crash("v1.1.0", "render")),
        ("blog/d.log", OWN_CRASH),
    ]);
    let named = json(&cluster(&root, &["--json", "acme/shop=shop", "acme/blog=blog"]).await);
    let clusters = named["clusters"].as_array().unwrap();
    assert_eq!(clusters.len(), 3);
    let groups = &clusters[0]["groups"];
    assert_eq!(groups[0]["crashes"][0]["file"], "shop/a.log");
    assert_eq!(groups[1]["project"], "acme/blog");
    assert_eq!(groups[1]["library"]["version"], "v1.1.0");

    let one_project = json(&cluster(&root, &["--json", "."]).await);
    assert_eq!(one_project["clusters"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn the_readable_output_explains_and_cannot_steer_the_terminal() {
    let root = folder(&[
        ("a.log", &library_crash("v1.0.0", "pay")),
        ("b=c.log", &library_crash("v1.1.0", "render")),
        ("d.log", OWN_CRASH),
    ]);
    let finished = cluster(&root, &["a.log", "b=c.log", "d.log"]).await;
    assert_eq!(finished.code, Some(0));
    for expected in [
        "#1 Index out of range in github.com/tools/lib.(*lexer).next (2 crashes)",
        "A bug in the library github.com/tools/lib v1.0.0, v1.1.0",
        "b=c.log:1",
        "Both fail in lib.lexer.next.",
        "2 clusters in 3 files.",
    ] {
        assert!(finished.stdout.contains(expected), "{}", finished.stdout);
    }
    assert!(!finished.stdout.contains('\u{1b}'));
}

#[tokio::test]
async fn a_bare_message_is_listed_with_its_related_cluster() {
    let message = "panic: the ledger and the basket disagree\n";
    let full = format!("{message}\ngoroutine 1 [running]:\nmain.pay()\n\t/app/main.go:7 +0x1d\n");
    let root = folder(&[("bare.log", message), ("full.log", &full)]);
    let outcome = json(&cluster(&root, &["--json", "."]).await);
    assert_eq!(outcome["unplaced"][0]["related"][0]["cluster_id"], 1);
}

#[tokio::test]
async fn the_exit_status_tells_no_crash_from_an_unreadable_path() {
    let root = folder(&[
        ("logs/quiet.log", "all is well\n"),
        ("logs/empty.log", ""),
        ("a.log", OWN_CRASH),
    ]);
    let quiet = cluster(&root, &["logs"]).await;
    assert_eq!(
        (quiet.code, quiet.stdout.as_str()),
        (Some(1), "No Go crash in 1 file.\n")
    );
    assert!(quiet.stderr.contains("empty.log"), "{quiet:?}");

    let missing = cluster(&root, &["--json", "missing.log", "a.log"]).await;
    assert_eq!(missing.code, Some(2));
    assert!(
        missing.stderr.contains("missing.log: No such file"),
        "{missing:?}"
    );
    assert_eq!(json(&missing)["clusters"][0]["count"], 1);
}
