//! Crashes read against repositories and a module proxy.

mod dependencies;
mod grouping;
mod histories;
mod rights;
mod server;
mod trouble;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{panicle, run, scratch_dir};

/// `panicle parse` on a text, with a repository.
fn parse(repository: &Path, text: &str) -> Command {
    let (mut command, file) = (panicle(), scratch_dir().join("crash.txt"));
    std::fs::write(&file, text).unwrap();
    command.arg("parse").arg("--repo").arg(repository).arg(file);
    command
}

async fn first_crash(command: &mut Command) -> Value {
    let finished = run(command.arg("--json")).await;
    assert_eq!(finished.code, Some(0), "{finished:?}");
    serde_json::from_str::<Value>(&finished.stdout).unwrap()["crashes"][0].take()
}

async fn code(repository: &Path, text: &str) -> Value {
    first_crash(&mut parse(repository, text)).await["code"].take()
}
