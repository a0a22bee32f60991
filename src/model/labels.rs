//! Where a program runs: its environment, host and tags.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The keys under which labels are counted and searched.
pub const ENVIRONMENT: &str = "environment";
pub const HOST: &str = "host";
/// Its values are `died` and `recovered`.
pub const PROCESS: &str = "process";
/// Starts the key of each tag.
pub const TAG: &str = "tag.";

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    pub environment: Option<String>,
    pub host: Option<String>,
    pub tags: BTreeMap<String, String>,
}

impl Labels {
    pub const MOST_TAGS: usize = 20;
    pub const LONGEST_KEY: usize = 50;
    pub const LONGEST_VALUE: usize = 200;

    /// Whether a tag may have this name. A search must be able to spell it.
    pub fn is_key(key: &str) -> bool {
        (1..=Self::LONGEST_KEY).contains(&key.len())
            && key
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"_.-/".contains(&it))
    }

    /// A field's value as a label, if it can be one.
    pub fn value(value: &str) -> Option<String> {
        let value = value.trim();
        let fits = (1..=Self::LONGEST_VALUE).contains(&value.chars().count());
        (fits && !value.contains(char::is_control)).then(|| value.to_owned())
    }

    /// Adds a tag that a log or an event gives, unless it has that tag or this one is past a limit.
    pub fn add_tag(&mut self, key: &str, value: &str) {
        if self.tags.len() < Self::MOST_TAGS
            && Self::is_key(key)
            && let Some(value) = Self::value(value)
        {
            self.tags.entry(key.to_owned()).or_insert(value);
        }
    }

    /// Takes from `others` what these leave open.
    pub fn or(mut self, others: &Self) -> Self {
        self.environment = self.environment.or_else(|| others.environment.clone());
        self.host = self.host.or_else(|| others.host.clone());
        for (key, value) in &others.tags {
            self.add_tag(key, value);
        }
        self
    }

    /// Each label under its key.
    pub fn facets(&self) -> impl Iterator<Item = (String, &str)> {
        let named = [(ENVIRONMENT, &self.environment), (HOST, &self.host)].into_iter();
        let tags = (self.tags.iter()).map(|(key, value)| (format!("{TAG}{key}"), value.as_str()));
        (named.filter_map(|(key, value)| Some((key.to_owned(), value.as_deref()?)))).chain(tags)
    }
}
