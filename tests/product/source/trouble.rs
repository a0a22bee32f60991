//! Repositories that cannot be read, and text that must stay text.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{code, parse};
use crate::harness::shop::*;
use crate::harness::{Server, run, scratch_dir, text};

fn git(folder: &Path, arguments: &[&str]) {
    let output = Command::new("git")
        .arg("-C")
        .arg(folder)
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn a_repository_that_cannot_be_read_is_named_and_the_crash_still_is() {
    let (whole, folder) = (repository(&fixed_history()), scratch_dir());
    git(
        &folder,
        &[
            "clone",
            "--depth=1",
            &format!("file://{}", whole.display()),
            "shallow",
        ],
    );
    git(&folder, &["init", "empty"]);
    let mut without_git = parse(&whole, &crash(CART));
    without_git.env("PATH", &folder);
    let on = |name| parse(&folder.join(name), &crash(CART));
    for (mut command, cause) in [
        (on("shallow"), "git fetch --unshallow"),
        (on("empty"), "is empty"),
        (on("missing"), "No such file"),
        (on("."), "not a git repository"),
        (without_git, "not installed"),
    ] {
        let finished = run(command.arg("--json")).await;
        assert!(
            finished.code == Some(2) && finished.stderr.contains(cause),
            "{cause}: {finished:?}"
        );
        let answer: Value = serde_json::from_str(&finished.stdout).unwrap();
        assert_eq!(answer["crashes"][0]["class"], "nil_dereference");
    }
}

#[tokio::test]
async fn a_checkout_is_read_from_any_of_its_folders_and_left_as_it_is() {
    let (origin, folder) = (repository(&fixed_history()), scratch_dir());
    git(&folder, &["clone", &origin.to_string_lossy(), "."]);
    git(&folder, &["checkout", "v1.0.0"]);
    std::fs::write(folder.join("cart/cart.go"), "edited").unwrap();
    let code = code(&folder.join("cart"), &crash(CART)).await;
    assert_eq!(
        json!([code["statement"], code["fix"]["state"]]),
        json!([STATEMENT, "likely_fixed"])
    );
    assert_eq!(
        std::fs::read(folder.join("cart/cart.go")).unwrap(),
        b"edited"
    );
}

#[tokio::test]
async fn a_frames_path_is_only_ever_a_path_in_the_repository() {
    let repository = repository(&history());
    let outside = repository.with_file_name("outside.go");
    std::fs::write(&outside, CART).unwrap();
    for path in [
        "../outside.go",
        &outside.to_string_lossy(),
        "--output=x.go",
        "HEAD:cart.go",
        "cart/*.go",
        ":(glob)**.go",
    ] {
        let text = crash(CART).replace("/build/cart/cart.go", path);
        assert_ne!(
            code(&repository, &text).await["statement"],
            STATEMENT,
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_server_says_why_it_has_no_source_and_goes_on() {
    let server = Server::builder()
        .env("PANICLE_POLL_SECONDS", "1")
        .start()
        .await;
    let (report, folder) = (
        server.submit("shop", &crash(CART)).await,
        scratch_dir().join("late.git"),
    );
    server
        .change_project("shop", json!({"git_url": folder}))
        .await;
    let source = server.source_when_read("shop").await;
    assert!(
        source["state"] == "failed" && text(&source["error"]).contains("No such file"),
        "{source}"
    );
    let page = server
        .admin()
        .page(&format!("/reports/{}", text(&report["id"])))
        .await;
    page.assert_says(200, "The source could not be read.");
    assert_eq!(
        server.submit("shop", &crash(CART)).await["crashes"][0]["verdict"],
        "known"
    );

    history().write(&folder).unwrap();
    crate::harness::eventually("it is tried again", async || {
        server.admin().crash_now(&report).await["code"]["statement"] == STATEMENT
    })
    .await;
}
