//! From arguments to texts.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::formats::decode;

const LARGEST_FILE: usize = 1 << 30;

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
pub fn read_all(root: &Path) -> impl Iterator<Item = (PathBuf, anyhow::Result<String>)> {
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
