//! From arguments to texts.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anstream::eprintln;

use super::print::plain;
use crate::formats::decode;
use crate::formats::payload_marker::{self, MarkerKind};

const LARGEST_FILE: usize = 1 << 30;

type Input = (PathBuf, anyhow::Result<String>);

/// Splits `PROJECT=PATH`. A path that exists is taken as it is, whatever signs it holds.
pub fn split_project(argument: &Path) -> (Option<&str>, &Path) {
    match argument.to_str().and_then(|text| text.split_once('=')) {
        Some((project, path)) if !project.is_empty() && !argument.exists() => {
            (Some(project), Path::new(path))
        }
        _ => (None, argument),
    }
}

/// The text of a file, or of every file under a folder in the order of their names.
/// An archive counts as a folder, so its files have paths such as `crash.zip/logs/app.log`.
pub fn read_all(root: &Path) -> impl Iterator<Item = Input> {
    read_files(root).flat_map(|(path, text)| match text {
        Ok(text) => divide(&path, text),
        Err(error) => vec![(path, Err(error))],
    })
}

fn read_files(root: &Path) -> impl Iterator<Item = Input> {
    let mut pending = vec![root.to_owned()];
    std::iter::from_fn(move || {
        loop {
            let path = pending.pop()?;
            if !path.is_dir() {
                let text = read(&path);
                return Some((path, text));
            }
            match children(&path) {
                Ok(children) => pending.extend(children.into_iter().rev()),
                Err(error) => return Some((path, Err(error.into()))),
            }
        }
    })
}

/// Divides the text of `path` into the files that it was made of, and warns of what it lacks.
fn divide(path: &Path, text: String) -> Vec<Input> {
    let warn = |what: &str| eprintln!("panicle: {}: {what}", plain(&path.to_string_lossy()));
    if text.contains(char::REPLACEMENT_CHARACTER) {
        warn("some bytes are not UTF-8, and may be misread");
    }
    if payload_marker::split(&text).nth(1).is_none() {
        return vec![(path.to_owned(), Ok(text))];
    }
    let (mut inputs, mut file) = (Vec::new(), path.to_owned());
    for (lines, marker) in payload_marker::split(&text) {
        let ended = std::mem::replace(&mut file, path.to_owned());
        if !lines.is_empty() {
            inputs.push((ended, Ok(lines.to_owned())));
        }
        let Some(marker) = marker else { break };
        let within = |name: &str| path.join(name.trim_start_matches('/'));
        match marker.kind {
            MarkerKind::File => file = within(marker.text),
            MarkerKind::Skipped => {
                let (name, reason) = marker.name_and_reason();
                inputs.push((within(name), Err(anyhow::anyhow!("skipped: {reason}"))));
            }
            MarkerKind::CutOff => warn(&format!("the end of {} is missing", marker.text)),
        }
    }
    inputs
}

/// Leaves out hidden entries, what would never end (pipes, devices), and links to folders, which
/// can form loops.
fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (entry.file_type()?.is_dir() || entry.path().is_file()) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(LARGEST_FILE as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(decode(bytes, LARGEST_FILE)?)
}
