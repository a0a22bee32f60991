//! Reads a labelled folder: `NAME.txt` is a report, and `NAME.json` says which bug it is.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use serde::Deserialize;

use super::grade::Case;
use crate::app::source::reader::{Shelf, Subject};
use crate::crash::ProjectRules;
use crate::formats::redact::redact;
use crate::formats::{decode, read_redacted};
use crate::grouping::Profile;

const LARGEST_FILE: usize = 1 << 30;

#[derive(Deserialize)]
struct Label {
    /// Equal on reports of one root cause. A report without it is left out.
    bug: Option<String>,
    project: Option<String>,
    /// As a submitter would give it.
    release: Option<String>,
}

/// In the order of their names.
pub fn read(folder: &Path, repositories: Option<&Path>) -> anyhow::Result<Vec<Case>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "json"));
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        cases.extend(read_case(&path, repositories).with_context(|| path.display().to_string())?);
    }
    Ok(cases)
}

fn read_case(path: &Path, repositories: Option<&Path>) -> anyhow::Result<Option<Case>> {
    let label: Label = serde_json::from_slice(&fs::read(path)?)?;
    let Some(bug) = label.bug else {
        return Ok(None);
    };
    let bytes = fs::read(path.with_extension("txt")).context("its .txt cannot be read")?;
    let text = redact(&decode(bytes, LARGEST_FILE)?).text.to_string();
    let (project, rules) = (
        label.project.as_deref().unwrap_or("local"),
        ProjectRules::default(),
    );
    let repository = repositories.map(|folder| folder.join(project.replace('/', "+")));
    let shelf = Shelf {
        repository: repository.filter(|folder| folder.is_dir()),
        ..Shelf::default()
    };
    let mut crashes = Vec::new();
    for mut crash in read_redacted(&text).crashes {
        rules.apply(project, &mut crash);
        let mut profile = Profile::new(&crash, project, &rules);
        profile.line.release = label.release.clone().or(profile.line.release);
        let subject = Subject::new(&crash, profile.line.release.as_deref());
        let found = shelf.open(Arc::new(|| true), |reader| reader.read(subject));
        profile.line.statement = found.map_err(|why| anyhow!(why.0))?.lineage;
        crashes.push(profile);
    }
    let name = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Some(Case { name, bug, crashes }))
}
