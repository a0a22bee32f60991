//! Reads the output of `gh issue list --json` from a file or from standard input.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

use crate::remote::trackers::gh_export::{self, Export};

pub fn read_export(file: &Path) -> anyhow::Result<Export> {
    let mut json = Vec::new();
    if file == Path::new("-") {
        std::io::stdin()
            .read_to_end(&mut json)
            .context("cannot read standard input")?;
    } else {
        json = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let export = gh_export::read(&json)?;
    ensure!(!export.threads.is_empty(), "the list holds no issue");
    Ok(export)
}
