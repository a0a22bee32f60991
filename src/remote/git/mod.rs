//! Repositories, through the `git` command.

mod command;
mod mirror;
mod reader;

pub use command::IsWanted;
pub use mirror::{Credential, Origin, fetch, is_mirror, parse_address};
pub use reader::GitReader;
