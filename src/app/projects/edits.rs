//! Edits to a project that keep what others save at the same time.

use std::collections::HashSet;

use serde::Deserialize;

use crate::app::{App, Error, Result};
use crate::model::Project;
use crate::store::{Locked, projects};

/// An edit to a list, such as of rules or patterns. In JSON it is the whole new list.
#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
pub enum ListEdit {
    Keep,
    Replace(Vec<String>),
    /// Its author saw one list and left the other. Only the lines that differ are added or removed.
    Change {
        seen: Vec<String>,
        wanted: Vec<String>,
    },
}

impl From<Vec<String>> for ListEdit {
    fn from(lines: Vec<String>) -> Self {
        Self::Replace(lines)
    }
}

impl ListEdit {
    pub fn apply(&self, stored: &[String]) -> Vec<String> {
        let (seen, wanted) = match self {
            Self::Keep => return stored.to_vec(),
            Self::Replace(lines) => return lines.clone(),
            Self::Change { seen, wanted } => (seen, wanted),
        };
        let [in_seen, in_wanted, in_stored] =
            [&seen[..], &wanted[..], stored].map(HashSet::<&String>::from_iter);
        let kept =
            (wanted.iter()).filter(|line| in_stored.contains(line) || !in_seen.contains(line));
        let added_by_others =
            (stored.iter()).filter(|line| !in_seen.contains(line) && !in_wanted.contains(line));
        kept.chain(added_by_others).cloned().collect()
    }
}

/// The lock, unless someone has changed `project` since it was read. An edit is prepared without the
/// lock, since that can be slow, so it must then be prepared again.
pub(super) async fn lock_unless_changed(app: &App, project: &Project) -> Result<Option<Locked>> {
    let mut db = app.lock.begin().await?;
    let now = projects::hold(&mut db, project.id).await?;
    let now = now.ok_or(Error::NotFound("project"))?;
    Ok((now == *project).then_some(db))
}
