//! What a search asks for. Each search's SQL is put together from it at run time, so the searches
//! are the only queries of panicle's tables that the compiler does not check.
//!
//! They run with `persistent(false)`, so that each is planned for its own projects and words. A
//! kept plan serves all arguments alike, and one made while a table was small reads all of it.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use sqlx::{Postgres, QueryBuilder};

use crate::go::Class;
use crate::model::{GroupId, ProjectSet, Status};

pub(super) type Sql = QueryBuilder<Postgres>;

/// A cluster must meet every part. Within a list, any one value will do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub words: Vec<String>,
    /// The search fills this in, if any of `words` is in a message other than its group's sample.
    pub later_words: Option<LaterWords>,
    pub classes: Vec<Class>,
    pub modules: Vec<String>,
    pub releases: Vec<String>,
    /// The values allowed for a label's key, such as `environment` or `tag.region`.
    pub labels: BTreeMap<String, Vec<String>>,
    pub function: Option<String>,
    pub file: Option<String>,
    pub statuses: Vec<Status>,
    pub needs_look: bool,
    /// Unresolved, or in need of a look.
    pub is_to_do: bool,
    pub assignee: Option<String>,
    pub is_assigned: Option<bool>,
    pub is_shared: bool,
    /// Likely fixed in one of these projects, which are those whose source the caller may read.
    pub likely_fixed_in: Option<ProjectSet>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<NaiveDate>,
    pub new_since: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LaterWords {
    /// The words that few such messages have, or none.
    pub(super) rare: Vec<String>,
    /// The groups of those few.
    pub(super) groups: Vec<GroupId>,
}

/// Adds the condition that the column `project` is one of `projects`.
pub(super) fn within(sql: &mut Sql, project: &str, projects: &ProjectSet) {
    sql.push(format_args!(" AND in_set({project}, "))
        .push_bind(projects.listed())
        .push(")");
}
