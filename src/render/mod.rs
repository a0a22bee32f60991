//! One document, written as Markdown, for Slack, as HTML or as plain text. Users' text stands only
//! in code, where it can mention nobody and start no quick action.

pub mod code;
mod document;
pub mod html;
pub mod markdown;
pub mod plain;
pub mod slack;

pub use document::{Document, Line, details_link, frames_as_text};
