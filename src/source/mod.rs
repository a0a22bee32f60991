//! A stack against its source code.

pub mod links;
