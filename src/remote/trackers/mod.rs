//! Issue trackers. An adapter knows one tracker's paths and JSON, and `client` makes the calls.

pub mod adapter;
pub mod client;
mod file_links;
pub mod files;
pub mod gh_export;
mod gitea;
mod github;
pub mod github_app;
mod gitlab;
pub mod issue;
mod kinds;
pub mod paging;

pub use github::{GITHUB_API, hosted_github_api};
pub use kinds::adapter_of;
