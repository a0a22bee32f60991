//! One document, written as Markdown or for Slack. Users' text stands only in code, where it can
//! mention nobody and start no quick action.

mod document;
pub mod markdown;
pub mod slack;

pub use document::{Document, Line, details_link, frames_as_text};
