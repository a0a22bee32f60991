//! All SQL. A function that answers a caller takes the [`ProjectSet`] that the caller may see.

pub mod backup;
pub mod cluster_facts;
pub mod cluster_search;
pub mod clusters;
pub mod counts;
pub mod crashes;
pub mod credentials;
pub mod database;
pub mod embedded;
pub mod events;
mod group_search;
pub mod groups;
mod ids;
pub mod issue_links;
pub mod issue_texts;
pub mod issues;
pub mod jobs;
pub mod lock;
pub mod project_webhooks;
pub mod projects;
pub mod rates;
pub mod regroup;
pub mod repeats;
pub mod report_search;
pub mod reports;
pub mod search_words;
pub mod secret_key;
pub mod stacks;
pub mod states;
pub mod totals;
pub mod trackers;
pub mod users;

pub use ids::{ProjectSet, new_public_id};

/// One field of every row, to bind as an array.
fn column<'a, Row, Field>(rows: &'a [Row], field: impl Fn(&'a Row) -> Field) -> Vec<Field> {
    rows.iter().map(field).collect()
}

pub fn from_json<T: serde::de::DeserializeOwned>(stored: &str) -> sqlx::Result<T> {
    serde_json::from_str(stored).map_err(|error| sqlx::Error::Decode(error.into()))
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys only")
}
