//! A stack against its source code and that code's history. Pure: it reads through the traits
//! `Repository` and `Modules`, and knows no process, network or clock.
//!
//! `read` leads: `locate` finds the frames' files, `fit` the revisions, `changes` what became of
//! the functions, and `fix` ranks those commits by their `evidence`.

mod changes;
mod checkout;
mod commit_message;
mod dependency;
mod diff;
mod edits;
mod evidence;
mod excerpt;
mod fault;
mod fit;
mod fix;
mod go_mod;
mod guards;
mod hazards;
mod history;
pub mod hosting;
mod judge;
pub mod links;
mod locate;
mod objects;
mod owners;
mod read;
mod releases;
pub mod repository;
mod statement;
mod syntax;

pub use checkout::Checkout;
pub use dependency::{Modules, read_dependency};
pub use objects::changed_files;
pub use read::{Question, read_code};
