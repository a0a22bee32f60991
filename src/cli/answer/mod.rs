//! `panicle answer` and `panicle action`: the comment for one issue, with no server or database.

pub mod action;
mod command;
mod engine;
mod index;

pub use command::{AnswerArgs, run};
