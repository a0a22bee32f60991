//! Projects, and sets of them.

use sqlx::types::Json;

use super::ProjectId;
use crate::crash::{Crash, ProjectRules};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Project {
    pub id: ProjectId,
    pub public_id: String,
    pub name: String,
    pub is_public: bool,
    pub visitors_may_submit: bool,
    /// Whether all who may read its reports may read its source.
    pub is_code_public: bool,
    pub repository_url: Option<String>,
    pub retention_days: Option<i32>,
    /// Regular expressions for what its reports must not keep.
    pub redaction_patterns: Vec<String>,
    pub rules: Json<ProjectRules>,
}

impl Project {
    /// A project with no rules and an id that nothing stored has.
    pub fn unsaved(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// A stored crash as this project's rules see it.
    pub fn view(&self, mut crash: Crash) -> Crash {
        self.rules.apply(&self.name, &mut crash);
        crash
    }
}

/// The projects that a query may read: all of them, or those listed.
#[derive(Debug, Clone, PartialEq)]
pub struct ProjectSet(Option<Vec<ProjectId>>);

impl ProjectSet {
    pub const ALL: Self = Self(None);

    pub fn of(projects: impl IntoIterator<Item = ProjectId>) -> Self {
        Self(Some(projects.into_iter().collect()))
    }

    /// None for all. This is the second argument of the SQL function `in_set`.
    pub fn listed(&self) -> Option<&[ProjectId]> {
        self.0.as_deref()
    }

    pub fn is_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn contains(&self, project: ProjectId) -> bool {
        self.listed()
            .is_none_or(|projects| projects.contains(&project))
    }

    pub fn contains_any(&self, projects: &[ProjectId]) -> bool {
        projects.iter().any(|&project| self.contains(project))
    }
}
