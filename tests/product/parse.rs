//! `panicle parse`, as a person or a script runs it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Finished, panicle, run, scratch_dir};

const CRASH: &str = "panic: assignment to entry in nil map

goroutine 1 [running]:
github.com/acme/shop/cart.(*Cart).Add(0x0)
\tgithub.com/acme/shop@v1.2.3/cart/cart.go:12 +0x1c
";

fn file(text: &str) -> PathBuf {
    let path = scratch_dir().join("input.txt");
    fs::write(&path, text).unwrap();
    path
}

async fn parse(flags: &[&str], text: &str) -> Finished {
    run(panicle()
        .arg("parse")
        .args(flags)
        .stdin(File::open(file(text)).unwrap()))
    .await
}

fn json_lines(finished: &Finished) -> Vec<Value> {
    finished
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[tokio::test]
async fn a_crash_is_shown_in_plain_words_and_coloured_only_on_request() {
    let plain = parse(&["--project", "acme/shop"], CRASH).await;
    assert_eq!(plain.code, Some(0));
    assert!(
        plain
            .stdout
            .starts_with("Write to a nil map in github.com/acme/shop/cart.(*Cart).Add\n")
    );
    assert!(
        plain
            .stdout
            .contains("cart/cart.go:12 (own code github.com/acme/shop v1.2.3)")
    );
    assert!(!plain.stdout.contains('\x1b'));

    let coloured = run(panicle()
        .arg("parse")
        .arg(file(CRASH))
        .env_remove("NO_COLOR")
        .env("CLICOLOR_FORCE", "1"))
    .await;
    assert!(coloured.stdout.contains("\x1b[31m"));
}

#[tokio::test]
async fn the_exit_status_tells_no_crash_from_an_error() {
    let none = parse(&[], "thread 'main' panicked at src/main.rs:4:5:\n").await;
    assert_eq!(none.code, Some(1));
    assert_eq!(
        none.stdout,
        "No Go crash found.\nLine 1: This is a Rust panic, not a Go one.\n"
    );

    let empty = parse(&[], "\n").await;
    assert_eq!(empty.code, Some(2));
    assert_eq!(
        empty.stderr,
        "panicle: cannot read standard input: the input is empty\n"
    );
}

#[tokio::test]
async fn each_input_gets_one_line_of_json_even_when_it_fails() {
    let inputs = [
        file(CRASH),
        PathBuf::from("missing.txt"),
        file("all is well\n"),
    ];
    let finished = run(panicle().args(["parse", "--json"]).args(inputs)).await;
    assert_eq!(finished.code, Some(2));
    assert!(finished.stderr.contains("missing.txt"));
    let lines = json_lines(&finished);
    assert_eq!(lines[0]["crashes"][0]["culprit"]["line"], 12);
    assert!(lines[1]["error"].is_string());
    assert_eq!(lines[2], json!({"crashes": [], "notes": []}));
}

#[tokio::test]
async fn real_output_of_three_go_versions_is_read_as_labelled() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/toolchains");
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let inputs: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "txt"))
        .collect();
    let readings = json_lines(&run(panicle().args(["parse", "--json"]).args(&inputs)).await);
    assert!(inputs.len() > 200 && readings.len() == inputs.len());
    for (input, reading) in inputs.iter().zip(readings) {
        let label: Value =
            serde_json::from_slice(&fs::read(input.with_extension("json")).unwrap()).unwrap();
        let (wanted, found) = (
            label["crashes"].as_array().unwrap(),
            reading["crashes"].as_array().unwrap(),
        );
        assert_eq!(found.len(), wanted.len(), "{input:?}");
        for (wanted, crash) in wanted.iter().zip(found) {
            let found = json!({
                "class": crash["class"],
                "culprit": crash["culprit"]["function"],
                "line": crash["culprit"]["line"],
                "frames": crash["frames"].as_array().unwrap().len(),
            });
            for (key, value) in wanted.as_object().unwrap() {
                assert_eq!(&found[key], value, "{key} of {input:?}");
            }
        }
    }
}
