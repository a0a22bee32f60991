//! Upgrading from a released panicle loses nothing. `tests/fixtures/README.md` describes its data.

mod data;
mod fixture;
mod grouping;
mod interface;
mod jobs;
mod search;
