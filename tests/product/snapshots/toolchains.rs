//! The fingerprints and clusters of what real Go toolchains print.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use reqwest::Method;
use serde_json::Value;

use super::assert_text;
use crate::harness::{Server, json as json_of, panicle, run, text};

const PROJECT: &str = "example/crashlab";

/// Sets of file names.
type Clusters = BTreeSet<BTreeSet<String>>;

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/toolchains")
}

/// The name of each trace's file, and the bug that it shows if it has that label.
fn traces() -> BTreeMap<String, Option<String>> {
    let paths = fs::read_dir(folder()).unwrap().map(|it| it.unwrap().path());
    let labels = paths.filter(|path| path.extension().is_some_and(|it| it == "json"));
    labels
        .map(|path| {
            let label: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            let name = format!("{}.txt", path.file_stem().unwrap().display());
            (name, label["bug"].as_str().map(str::to_owned))
        })
        .collect()
}

/// Puts the files with the same key in one set.
fn by_key(files: impl IntoIterator<Item = (String, String)>) -> Clusters {
    let mut clusters = BTreeMap::<_, BTreeSet<_>>::new();
    for (file, key) in files {
        clusters.entry(key).or_default().insert(file);
    }
    clusters.into_values().collect()
}

async fn clusters_of_the_command(files: &[&String]) -> Clusters {
    let mut command = panicle();
    command
        .current_dir(folder())
        .args(["cluster", "--json", "--project", PROJECT]);
    let outcome: Value = serde_json::from_str(&run(command.args(files)).await.stdout).unwrap();
    let mut placed = Vec::new();
    for cluster in outcome["clusters"].as_array().unwrap() {
        for group in cluster["groups"].as_array().unwrap() {
            for crash in group["crashes"].as_array().unwrap() {
                placed.push((text(&crash["file"]).to_owned(), cluster["id"].to_string()));
            }
        }
    }
    by_key(placed)
}

async fn clusters_of_the_server(files: &[&String]) -> Clusters {
    let server = Server::start().await;
    let mut paths = Vec::new();
    for file in files {
        let request = server
            .request(Method::POST, &format!("/api/v1/reports?project={PROJECT}"))
            .header("prefer", "return=minimal")
            .body(fs::read(folder().join(file)).unwrap());
        let report = json_of(request.send().await.unwrap(), 201).await;
        paths.push(format!("/api/v1/reports/{}", text(&report["id"])));
    }
    // Only now, since a later crash can merge the clusters of earlier ones.
    let mut placed = Vec::new();
    for (&file, path) in files.iter().zip(paths) {
        let report = server.get_json(&path).await;
        let crashes = report["crashes"].as_array().unwrap().iter();
        let clusters = crashes.filter_map(|crash| crash["cluster_id"].as_str());
        placed.extend(clusters.map(|cluster| (file.clone(), cluster.to_owned())));
    }
    by_key(placed)
}

#[track_caller]
fn assert_same(left: &Clusters, right: &Clusters, what: &str) {
    let differences: Vec<_> = left.symmetric_difference(right).collect();
    assert!(differences.is_empty(), "{what} differ in {differences:#?}");
}

#[tokio::test]
async fn the_command_and_the_server_make_one_cluster_of_each_bug() {
    let labelled: BTreeMap<_, _> = (traces().into_iter())
        .filter_map(|(file, bug)| Some((file, bug?)))
        .collect();
    assert_eq!(labelled.len(), 230);
    let files: Vec<_> = labelled.keys().collect();
    let command = clusters_of_the_command(&files).await;
    let server = clusters_of_the_server(&files).await;
    assert_same(&command, &server, "the command and the server");
    assert_same(&command, &by_key(labelled), "the clusters and the labels");
}

/// Users have these stored. Rules that change one need a new version.
#[tokio::test]
async fn fingerprints() {
    let files: Vec<_> = traces().into_keys().collect();
    let mut command = panicle();
    command.current_dir(folder()).args(["parse", "--json"]);
    let parsed = run(command.args(&files)).await;
    assert_eq!(parsed.stdout.lines().count(), files.len(), "{parsed:?}");
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for (file, line) in files.iter().zip(parsed.stdout.lines()) {
        let reading: Value = serde_json::from_str(line).unwrap();
        for crash in reading["crashes"].as_array().unwrap() {
            let fingerprint = text(&crash["fingerprint"]).to_owned();
            let name = file.trim_end_matches(".txt");
            names.entry(fingerprint).or_default().push(name);
        }
    }
    let mut lines: Vec<_> = (names.iter())
        .map(|(fingerprint, names)| format!("{}: {fingerprint}", names.join(" ")))
        .collect();
    lines.sort();
    assert_text("fingerprints", &lines.join("\n"));
}
